#include "runtime/cases/program/syntax_ops.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "dsl/structure.hpp"
#include "runtime/io/dtype_names.hpp"
#include "runtime/io/json.hpp"

namespace tilery::detail {
namespace {

using nlohmann::json;
using Results = std::vector<TracedValue>;

const json& required(const json& args, std::string_view name) { return json_member(args, name, "args"); }

std::vector<std::int64_t> dropped_dims(const json& args, const Extents& shape, const ExprPool& exprs) {
  const json* given = json_optional(args, "dropped");
  const std::vector<std::int64_t> dims =
      given != nullptr ? json_integers(*given, "dropped") : std::vector<std::int64_t>();
  for (std::size_t i = 0; i < dims.size(); ++i) {
    if (dims[i] <= (i == 0 ? -1 : dims[i - 1]) || dims[i] >= std::ssize(shape) || !exprs.is(shape[dims[i]].valid, 1)) {
      throw Error("dropped is {}, but must list dims of extent 1 in rising order", dims);
    }
  }
  return dims;
}

std::vector<std::int64_t> steps_of(const json& args, std::size_t rank) {
  const json* given = json_optional(args, "steps");
  if (given == nullptr) return {};
  std::vector<std::int64_t> steps = json_integers(*given, "steps");
  const auto is_valid = [](std::int64_t step) { return step >= 1 && step <= max_slice_step; };
  if (!steps.empty() && (steps.size() != rank || !std::ranges::all_of(steps, is_valid))) {
    throw Error("steps is {}, but must have an entry from 1 to {} for each of {} dims", steps, max_slice_step, rank);
  }
  return steps;
}

/// The compiler assumes that a box lies inside its tensor. A saved kernel has checks to that end, but a file may not.
void keep_inside(const Window& window, std::string_view op, Builder& builder) {
  ExprPool& exprs = builder.exprs;
  const Extents whole = builder.graph[window.base].extents;
  Expr is_empty = exprs.constant(0);
  for (const Extent& size : window.box.extents)
    is_empty = exprs.max(is_empty, exprs.equal(size.valid, exprs.constant(0)));
  for (std::size_t dim = 0; dim < whole.size(); ++dim) {
    const Expr offset = window.box.offsets[dim], size = window.box.extents[dim].valid;
    const Expr end = exprs.add(offset, window.box.span(exprs, dim));
    const Expr fits = exprs.min(exprs.non_negative(offset), exprs.less_equal(end, whole[dim].valid));
    builder.require(exprs.min(exprs.non_negative(size), exprs.max(fits, is_empty)), window.where,
                    message("{}: {} elements at offset {} do not fit extent {}, in dim {} of {}", op, "{}", "{}", "{}",
                            dim, builder.graph.describe(window.base)),
                    {size, offset, whole[dim].valid});
  }
}

Binding read_box(const ArgumentReader& reader, const json& args, std::string_view op) {
  Builder& builder = reader.trace.builder;
  const ValueId base = reader.trace.window(reader.tensor_reference(required(args, "x")).binding(), reader.where).base;
  Box box{valid_extents(reader.extents(required(args, "offsets"))), reader.extents(required(args, "shape"))};
  const std::size_t rank = builder.graph[base].extents.size();
  if (box.offsets.size() != rank || box.extents.size() != rank) {
    throw Error("offsets has {} entries and shape {}, but {} has rank {}", box.offsets.size(), box.extents.size(),
                builder.graph.describe(base), rank);
  }
  box.dropped = dropped_dims(args, box.extents, builder.exprs);
  box.steps = steps_of(args, rank);
  const Window window{base, std::move(box), reader.where};
  keep_inside(window, op, builder);
  return reader.trace.bind(window);
}

Results trace_window(const ArgumentReader& reader, const json& args) {
  check_json_keys(args, {"x", "offsets", "shape", "dropped", "steps"}, "args");
  return {clone({Tensor(read_box(reader, args, "window")), reader.where})};
}

Results trace_store(const ArgumentReader& reader, const json& args) {
  check_json_keys(args, {"x", "offsets", "shape", "dropped", "steps", "value"}, "args");
  const Binding target = read_box(reader, args, "store");
  reader.trace.store(target, reader.operand(required(args, "value")), reader.where);
  return {};
}

Results trace_empty(const ArgumentReader& reader, const json& args) {
  check_json_keys(args, {"shape", "dtype"}, "args");
  const DType dtype = parse_dtype_name(json_string(required(args, "dtype"), "dtype"));
  const ValueId memory = reader.trace.builder.empty(reader.extents(required(args, "shape")), dtype, reader.where);
  return {reader.trace.wrap(memory, reader.where)};
}

Results trace_item(const ArgumentReader& reader, const json& args) {
  check_json_keys(args, {"x"}, "args");
  return {reader.tensor_reference(required(args, "x")).item(reader.where)};
}

Results trace_valid_shape(const ArgumentReader& reader, const json& args) {
  check_json_keys(args, {"x", "dim"}, "args");
  const std::int64_t dim = json_integer(required(args, "dim"), "dim");
  return {reader.tensor_reference(required(args, "x")).valid_shape(dim, reader.where)};
}

Results trace_let(const ArgumentReader& reader, const json& args) {
  check_json_keys(args, {"value"}, "args");
  return {reader.integer(required(args, "value"))};
}

Results trace_check(const ArgumentReader& reader, const json& args) {
  check_json_keys(args, {"condition", "message", "values"}, "args");
  const Expr condition = reader.truth(required(args, "condition"));
  const json* values = json_optional(args, "values");
  reader.trace.builder.require(condition, reader.where, json_string(required(args, "message"), "message"),
                               valid_extents(values != nullptr ? reader.extents(*values) : Extents()));
  return {};
}

}  // namespace

SyntaxOp find_syntax_op(std::string_view name) {
  constexpr std::pair<std::string_view, SyntaxOp> ops[] = {{window_op.name, trace_window},
                                                           {store_op.name, trace_store},
                                                           {empty_op.name, trace_empty},
                                                           {item_op.name, trace_item},
                                                           {check_op.name, trace_check},
                                                           {"valid_shape", trace_valid_shape},
                                                           {"let", trace_let}};
  const auto* found = std::find_if(std::begin(ops), std::end(ops), [&](const auto& op) { return op.first == name; });
  return found == std::end(ops) ? nullptr : found->second;
}

}  // namespace tilery::detail
