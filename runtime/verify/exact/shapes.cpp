#include <algorithm>

#include "runtime/verify/exact/ops.hpp"

namespace tilery::detail {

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

Array exact_triangle(const OpCall& call, Triangle kept) {
  const Array result = copy_of(call.tensor("x"));
  const std::int64_t rows = result.shape()[result.rank() - 2], columns = result.shape().back();
  const std::int64_t diagonal = std::clamp(call.extent("diagonal"), -rows, columns), bytes = size_of(result.dtype());
  const bool keeps_lower = kept == Triangle::lower;
  for (std::int64_t line = 0; line * columns < result.size(); ++line) {
    const std::int64_t edge = std::clamp<std::int64_t>(line % rows + diagonal + (keeps_lower ? 1 : 0), 0, columns);
    std::byte* row = result.raw_data() + line * columns * bytes;
    std::fill(row + (keeps_lower ? edge : 0) * bytes, row + (keeps_lower ? columns : edge) * bytes, std::byte{0});
  }
  return result;
}

Array exact_reshape(const OpCall& call) { return reshaped(call.tensor("x"), call.shape()); }
Array exact_expand(const OpCall& call) { return expanded(call.tensor("x"), call.shape()); }
Array exact_permute(const OpCall& call) { return permuted(call.tensor("x"), call.node.get<Sizes>("dims")); }

Array exact_transpose(const OpCall& call) {
  return swapped(call.tensor("x"), call.node.integer("dim0"), call.node.integer("dim1"));
}

Array exact_narrow(const OpCall& call) {
  const std::int64_t dim = call.node.integer("dim");
  return narrowed(call.tensor("x"), dim, call.extent("start"), call.shape()[dim]);
}

Array exact_unfold(const OpCall& call) {
  const Array& x = call.tensor("x");
  const std::int64_t dim = call.node.integer("dim");
  Sizes strides = x.strides();
  strides.push_back(x.strides()[dim]);
  if (call.shape()[dim] > 1 && x.size() > 0) strides[dim] *= call.node.integer("step");
  return restrided(x, 0, call.shape(), strides);
}

Array exact_slice(const OpCall& call) {
  const std::int64_t dim = call.node.integer("dim");
  return narrowed(call.tensor("x"), dim, call.extent("start"), call.shape()[dim], call.node.integer("step"));
}

}  // namespace tilery::detail
