#include "runtime/cases/program/argument_reader.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "runtime/cases/program/expression_reader.hpp"
#include "runtime/cases/program/format.hpp"
#include "runtime/io/dtype_names.hpp"
#include "runtime/io/json.hpp"

namespace tilery::detail {
namespace {

using nlohmann::json;

/// `apply_all` checks that the input is what the parameter takes.
Input input_from(const ArgumentReader& reader, const json& value, Takes takes) {
  if (value.is_null()) return {};
  if (takes == Takes::word) return json_string(value, "it");
  if (takes == Takes::dtype) return parse_dtype_name(json_string(value, "it"));
  if (!value.is_array()) return reader.operand(value);
  // Programs exported from ONNX have a list of one for some scalars.
  if (takes == Takes::scalar && value.size() == 1) return reader.operand(value[0]);
  std::vector<Operand> list;
  for (const json& entry : value) list.push_back(reader.operand(entry));
  return list;
}

void check_argument_names(const OpSignature& op, const json& args) {
  std::vector<std::string_view> known;
  for (const OpParameter& parameter : op.parameters) known.push_back(parameter.name);
  for (const auto& member : args.get_ref<const json::object_t&>()) {
    if (std::find(known.begin(), known.end(), member.first) != known.end()) continue;
    throw Error("unknown argument {}; the arguments are {}", in_quotes(member.first), comma_separated(known));
  }
}

Extent bounded_extent(const ArgumentReader& reader, const json& object) {
  check_json_keys(object, {"valid", "bound"}, "an extent");
  Extent extent{reader.extent(json_member(object, "valid", "an extent")).valid};
  const json* bound = json_optional(object, "bound");
  if (bound == nullptr) return extent;
  extent.bound = json_integer(*bound, "a bound");
  if (extent.bound < 0) throw Error("the bound {} is negative", extent.bound);
  // Buffers are sized by the bound, so it cannot be taken on trust.
  Builder& builder = reader.trace.builder;
  const Expr limit = builder.exprs.constant(extent.bound);
  builder.require(builder.exprs.less_equal(extent.valid, limit), reader.where, "the extent {} is beyond its bound {}",
                  {extent.valid, limit});
  return extent;
}

}  // namespace

std::vector<Input> ArgumentReader::inputs(const OpSignature& op, const json& args) const {
  check_argument_names(op, args);
  std::vector<Input> all;
  for (const OpParameter& parameter : op.parameters) {
    const json* given = json_optional(args, parameter.name);
    if (given == nullptr && parameter.fallback.empty()) throw Error("the argument {} is missing", parameter.name);
    const json fallback = given == nullptr ? parse_json(parameter.fallback) : json();
    all.push_back(naming_errors(message("argument {}", parameter.name), [&] {
      return input_from(*this, given != nullptr ? *given : fallback, parameter.takes);
    }));
  }
  return all;
}

bool ArgumentReader::is_tensor(const json& value) {
  return value.is_string() && value.get_ref<const std::string&>().starts_with('%');
}

Tensor ArgumentReader::tensor(const std::string& name) const {
  const Binding* binding = tensors.find(name);
  if (binding == nullptr) throw Error("the tensor {} is not defined", in_quotes(name));
  return Tensor(*binding);
}

Tensor ArgumentReader::tensor_reference(const json& value) const {
  const std::string& text = json_string(value, "the name of a tensor");
  if (!is_tensor(value)) throw Error("{} needs a % in front to name a tensor", in_quotes(text));
  return tensor(text.substr(1));
}

Extent ArgumentReader::extent(const json& value) const {
  if (value.is_object()) return bounded_extent(*this, value);
  if (!value.is_string()) return trace.builder.graph.extent(json_integer(value, "an extent, offset or count"));
  const auto& text = value.get_ref<const std::string&>();
  // A dynamic extent may have any name, also one that an expression cannot hold.
  if (const Extent* named = integers.find(text)) return *named;
  if (tensors.find(text) != nullptr) throw Error("{} needs a % in front to name a tensor", in_quotes(text));
  return trace.builder.graph.extent(read_expression(text, integers, trace.builder, where));
}

Extents ArgumentReader::extents(const json& list) const {
  Extents all;
  for (const json& entry : json_array(list, "a shape or a set of offsets or values")) all.push_back(extent(entry));
  return all;
}

Expr ArgumentReader::truth(const json& value) const {
  ExprPool& exprs = trace.builder.exprs;
  const Expr number = extent(value).valid;
  const bool is_truth = exprs[number].range.low >= 0 && exprs[number].range.high <= 1;
  return is_truth ? number : exprs.negate(exprs.equal(number, exprs.constant(0)));
}

Operand ArgumentReader::operand(const json& value) const {
  if (is_tensor(value)) return {tensor_reference(value), where};
  if (value.is_boolean()) return {value.get<bool>(), where};
  if (value.is_number_float()) return {value.get<double>(), where};
  if (value.is_number()) return {json_integer(value, "an integer"), where};
  if (value.is_array() || value.is_null()) throw Error("a list holds tensors or numbers, not a list or null");
  if (value.is_string() && integers.find(value.get_ref<const std::string&>()) == nullptr) {
    for (const auto& [spelling, number] : special_numbers) {
      if (value.get_ref<const std::string&>() == spelling) return {number, where};
    }
  }
  return {integer(value), where};
}

void ArgumentReader::define(const json& name, const Tensor& result) {
  if (name.is_null()) return;
  const std::string& text = json_string(name, "the name of a result");
  tensors.define(text, result.binding());
  std::string& known_as = trace.builder.graph[trace.window(result.binding(), where).base].name;
  if (known_as.empty()) known_as = text;
}

void ArgumentReader::define(const json& name, const Int& result) {
  if (name.is_null()) return;
  integers.define(json_string(name, "the name of a result"), trace.read_int(result.binding(), where));
}

}  // namespace tilery::detail
