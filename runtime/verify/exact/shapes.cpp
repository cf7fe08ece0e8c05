#include "dsl/shapes.hpp"

#include <algorithm>

#include "runtime/verify/exact/ops.hpp"

namespace tilery::detail {
namespace {

Array exact_repeat(const OpCall& call) {
  const Sizes target = call.shape();
  if (count_of(target) == 0) return Array::empty(target, call.dtype());
  Array x = call.tensor("x");
  Sizes shape = x.shape();
  shape.insert(shape.begin(), target.size() - shape.size(), 1);
  for (std::size_t dim = 0; dim < shape.size(); ++dim) {
    const std::int64_t outer = count_of(std::span(target).first(dim)), inner = count_of(std::span(shape).subspan(dim));
    x = expanded(reshaped(x, {outer, 1, inner}), {outer, target[dim] / shape[dim], inner});
  }
  return reshaped(x, target);
}

std::vector<Array> exact_split(const OpCall& call) {
  std::vector<Array> parts;
  std::int64_t start = 0;
  for (const std::int64_t size : call.extents("sizes")) {
    parts.push_back(narrowed(call.tensor("x"), call.node.integer("dim"), start, size));
    start += size;
  }
  return parts;
}

Array exact_cat(const OpCall& call) {
  const Array result = Array::empty(call.shape(), call.dtype());
  const std::int64_t dim = call.node.integer("dim");
  std::int64_t start = 0;
  for (const ValueId id : call.node.inputs()) {
    const Array part = call.operand(id, call.dtype());
    copy_into(narrowed(result, dim, start, part.shape()[dim]), part);
    start += part.shape()[dim];
  }
  return result;
}

Array exact_pad(const OpCall& call) {
  const Array& x = call.tensor("x");
  const Array result = copy_of(expanded(call.operand(call.node.arg("value"), x.dtype()), call.shape()));
  const Sizes pads = call.extents("pads");
  Sizes offsets(x.rank());
  for (std::size_t pair = 0; 2 * pair < pads.size(); ++pair) offsets[offsets.size() - 1 - pair] = pads[2 * pair];
  copy_into(box_view(result, offsets, x.shape()), x);
  return result;
}

Array exact_triangle(const OpCall& call) {
  const Array result = copy_of(call.tensor("x"));
  const std::int64_t rows = result.shape()[result.rank() - 2], columns = result.shape().back();
  const std::int64_t diagonal = std::clamp(call.extent("diagonal"), -rows, columns), bytes = size_of(result.dtype());
  const bool keeps_lower = call.node.is(tril_op);
  for (std::int64_t line = 0; line * columns < result.size(); ++line) {
    const std::int64_t edge = std::clamp<std::int64_t>(line % rows + diagonal + (keeps_lower ? 1 : 0), 0, columns);
    std::byte* row = result.raw_data() + line * columns * bytes;
    std::fill(row + (keeps_lower ? edge : 0) * bytes, row + (keeps_lower ? columns : edge) * bytes, std::byte{0});
  }
  return result;
}

Array rearranged(const OpCall& call) {
  const Node& node = call.node;
  if (node.is(cat_op)) return exact_cat(call);
  if (node.is(repeat_op)) return exact_repeat(call);
  if (node.is(pad_op)) return exact_pad(call);
  if (node.is(tril_op) || node.is(triu_op)) return exact_triangle(call);
  const Array& x = call.tensor("x");
  if (node.is(permute_op)) return permuted(x, node.get<Sizes>("dims"));
  if (node.is(transpose_op)) return swapped(x, node.integer("dim0"), node.integer("dim1"));
  if (node.is(expand_op)) return expanded(x, call.shape());
  if (node.is(slice_op) || node.is(narrow_op)) {
    const std::int64_t dim = node.integer("dim");
    return narrowed(x, dim, call.extent("start"), call.shape()[dim], node.is(slice_op) ? node.integer("step") : 1);
  }
  if (node.is(reshape_op) || node.is(squeeze_op) || node.is(unsqueeze_op)) return reshaped(x, call.shape());
  throw Error("the interpreter has no reference for this op");
}

}  // namespace

std::vector<Array> evaluate_shape_op(const OpCall& call) {
  return call.node.is(split_op) ? exact_split(call) : std::vector{rearranged(call)};
}

}  // namespace tilery::detail
