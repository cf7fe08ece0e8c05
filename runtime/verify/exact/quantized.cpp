#include "runtime/verify/exact/quantized.hpp"

#include "runtime/verify/exact/ops.hpp"

namespace tilery::detail {
namespace {

Sizes with_blocks_of(Sizes shape, int old_size, int new_size) {
  shape.back() = shape.back() / old_size * new_size;
  return shape;
}

}  // namespace

Array blocks_of(const Array& values, const FormatRule& format) {
  const BlockSize size = format.size();
  const Array floats = widened(values),
              blocks = Array::empty(with_blocks_of(values.shape(), size.values, size.bytes), u8);
  for (std::int64_t block = 0; block < floats.size() / size.values; ++block) {
    format.write(flat<const float>(floats).subspan(block * size.values, size.values),
                 &flat<std::uint8_t>(blocks)[block * size.bytes]);
  }
  return blocks;
}

Array map_terms(const Array& blocks, const FormatRule& format, FunctionRef<float(BlockTerms)> function) {
  const BlockSize size = format.size();
  const Array dense = blocks.contiguous(),
              mapped = Array::empty(with_blocks_of(blocks.shape(), size.bytes, size.values));
  const std::span<const std::uint8_t> bytes = flat<const std::uint8_t>(dense);
  const std::span<float> results = flat<float>(mapped);
  for (std::size_t i = 0; i < results.size(); ++i)
    results[i] = function(format.read(&bytes[i / size.values * size.bytes], static_cast<int>(i % size.values)));
  return mapped;
}

Array values_of(const Array& blocks, const FormatRule& format) {
  return map_terms(blocks, format, [](BlockTerms terms) { return terms.value(); });
}

std::vector<double> product_of_rows(const Array& a, const Array& b) {
  return product_in_f64(a.rank() == 1 ? reshaped(a, {1, a.size()}) : a, swapped(b, b.rank() - 2, b.rank() - 1));
}

Array exact_quantize(const OpCall& call) { return blocks_of(call.tensor("x"), format_of(call.node)); }

Array exact_dequantize(const OpCall& call) {
  return dense_as(values_of(call.tensor("x"), format_of(call.node)), call.dtype());
}

Array exact_quantized_matmul(const OpCall& call) {
  const Node& node = call.node;
  const auto rounded = [&](const Array& a) {
    // The passes give a product the blocks themselves.
    const FormatRule& format = format_of(node, "a_format");
    return values_of(a.dtype() == u8 ? a : blocks_of(a, format), format);
  };
  const std::vector<double> sums =
      product_of_rows(node.has("a_format") ? rounded(call.tensor("a")) : widened(call.tensor("a")),
                      values_of(call.tensor("b"), format_of(node)));
  const Array result = copy_of(expanded(call.operand(node.has("bias") ? node.arg("bias") : -0.0, f32), call.shape()));
  const std::span<float> elements = flat<float>(result);
  for (std::size_t i = 0; i < sums.size(); ++i) elements[i] = static_cast<float>(sums[i] + elements[i]);
  return dense_as(result, call.dtype());
}

}  // namespace tilery::detail
