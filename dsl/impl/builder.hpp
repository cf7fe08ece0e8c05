#pragma once

#include <algorithm>

#include "../builder.hpp"
#include "../elementwise.hpp"
#include "../indexing.hpp"
#include "../inference.hpp"
#include "../structure.hpp"
#include "linkage.hpp"

namespace tilery::detail {

inline Extents without_bounds(const std::vector<Expr>& exprs) {
  Extents extents;
  for (const Expr e : exprs) extents.push_back({e});
  return extents;
}

TILERY_INLINE bool Box::keeps(std::size_t dim) const {
  return std::find(dropped.begin(), dropped.end(), static_cast<std::int64_t>(dim)) == dropped.end();
}

TILERY_INLINE Extents Box::kept_extents() const {
  Extents kept;
  for (std::size_t dim = 0; dim < extents.size(); ++dim) {
    if (keeps(dim)) kept.push_back(extents[dim]);
  }
  return kept;
}

TILERY_INLINE Expr Box::span(ExprPool& exprs, std::size_t dim) const {
  if (step(dim) == 1) return extents[dim].valid;
  return exprs.sub(exprs.mul(extents[dim].valid, exprs.constant(step(dim))), exprs.constant(step(dim) - 1));
}

TILERY_INLINE Box box_of(const Node& node) {
  return {valid_extents(node.get<Extents>("offsets")), node.get<Extents>("shape"),
          node.get<std::vector<std::int64_t>>("dropped"), node.get<std::vector<std::int64_t>>("steps")};
}

TILERY_INLINE void Builder::open_block(bool may_not_run) {
  open_.push_back({.may_not_run = may_not_run || (!open_.empty() && open_.back().may_not_run)});
}

TILERY_INLINE Block Builder::close_block() {
  Block closed = std::move(block());
  open_.pop_back();
  return closed;
}

TILERY_INLINE void Builder::append(Node node) {
  if (graph.contexts.back() != context) graph.contexts.push_back(context);
  node.context = static_cast<int>(graph.contexts.size()) - 1;
  if (!callee.empty()) node.where = call_site;
  block().nodes.push_back(std::move(node));
}

TILERY_INLINE std::vector<ValueId> Builder::apply(const OpSignature& op, std::vector<Argument> args, Location where) {
  for (const Begun& outer : begun_) {
    if (op.effect == nullptr || !outer.node.is(loop_op) || !outer.node.get<bool>("parallel")) continue;
    fail(where,
         message("{} must run in the order of the program, but the loop at {} is parallel", op.name, outer.node.where));
  }
  Node node{.op = &op, .args = std::move(args), .where = where};
  Inference call(*this, node);
  located(where, [&] { op.infer(call); });
  std::vector<ValueId> results = node.results;
  append(std::move(node));
  return results;
}

TILERY_INLINE Box Builder::whole(ValueId x) {
  return {.offsets = std::vector(graph[x].extents.size(), exprs.constant(0)), .extents = graph[x].extents};
}

TILERY_INLINE ValueId Builder::empty(Extents shape, DType dtype, Location where) {
  Node node{.op = &empty_op, .args = {shape, dtype}, .where = where};
  Inference call(*this, node);
  call.result(dtype, call.sizes("shape"));
  const ValueId memory = node.results[0];
  graph[memory].is_memory = true;
  append(std::move(node));
  return memory;
}

TILERY_INLINE ValueId Builder::window(ValueId x, const Box& box, Location where) {
  const ValueId result = graph.add({.dtype = graph[x].dtype, .extents = box.kept_extents(), .name = graph[x].name});
  append({.op = &window_op,
          .args = {x, without_bounds(box.offsets), box.extents, box.dropped, box.steps},
          .results = {result},
          .where = where});
  return result;
}

TILERY_INLINE ValueId Builder::read(const Window& source, Location where) {
  const Value& base = graph[source.base];
  const auto is_zero = [&](Expr offset) { return exprs.is(offset, 0); };
  const bool is_whole = source.box.dropped.empty() && source.box.extents == base.extents &&
                        std::all_of(source.box.offsets.begin(), source.box.offsets.end(), is_zero);
  return is_whole && !base.is_memory ? source.base : window(source.base, source.box, where);
}

TILERY_INLINE void Builder::store(ValueId x, const Box& box, const Argument& value, Location where) {
  const DType dtype = graph[x].dtype;
  const auto* tensor = std::get_if<ValueId>(&value);
  // A float goes through `cast`, which saturates; `full` would refuse one that an integer dtype cannot hold.
  const DType own = std::holds_alternative<double>(value) ? f32 : dtype;
  ValueId source = tensor != nullptr ? *tensor : apply(full_op, {Extents{}, value, own}, where)[0];
  const std::string sides =
      message("{} into {}", graph.describe(source),
              graph[x].name + (graph[x].name.empty() ? "" : " ") + to_text(dtype) + graph.describe(box.kept_extents()));
  if (graph[source].dtype != dtype) source = apply(cast_op, {source, dtype, std::string("trunc")}, where)[0];

  Node node{.op = &store_op,
            .args = {x, without_bounds(box.offsets), box.extents, box.dropped, box.steps, source},
            .where = where};
  if (callee.empty()) node.single_dims = box.single_dims;
  Inference(*this, node).broadcast_to(graph[source].extents, box.kept_extents(), sides);
  append(std::move(node));
}

TILERY_INLINE Expr Builder::item(ValueId x, Location where) {
  if (is_float(graph[x].dtype)) fail(where, message("item: {} is not an integer or bool tensor", graph.describe(x)));
  const Expr count = exprs.product(valid_extents(graph[x].extents));
  require(exprs.equal(count, exprs.constant(1)), where, "item: " + graph.describe(x) + " has {} elements, not 1",
          {count});
  const Expr symbol = exprs.symbol(message("item{}", exprs.size()));
  append({.op = &item_op, .args = {x}, .symbols = {symbol}, .where = where});
  return symbol;
}

TILERY_INLINE void Builder::require(Expr condition, Location where, const std::string& pattern,
                                    const std::vector<Expr>& values) {
  if (exprs.is(condition, 1)) return;
  const auto is_constant = [&](Expr e) { return exprs.as_constant(e).has_value(); };
  if (exprs.is(condition, 0) && !open_.back().may_not_run && std::all_of(values.begin(), values.end(), is_constant)) {
    std::vector<std::string> texts;
    for (const Expr value : values) texts.push_back(exprs.text(value));
    fail(where, fill_in(pattern, texts));
  }
  for (const OpenBlock& open : open_) {
    if (open.checked.contains(condition)) return;
  }
  open_.back().checked.insert(condition);
  const std::string text = callee.empty() ? pattern : message("{}: {}", callee, pattern);
  append({.op = &check_op, .args = {Extent{condition}, text, without_bounds(values)}, .where = where});
}

TILERY_INLINE void Builder::warn(Location where, std::string text) {
  const auto has_line = [&](const Warning& warning) { return line_key(warning.where) == line_key(where); };
  if (callee.empty() && std::ranges::none_of(graph.warnings, has_line))
    graph.warnings.push_back({where, std::move(text)});
}

TILERY_INLINE void Builder::fail(Location where, const std::string& text, Error::Kind kind) const {
  if (callee.empty()) throw Error(kind, where, "{}", text);
  throw Error(kind, call_site, "{}: {}", callee, text);
}

}  // namespace tilery::detail
