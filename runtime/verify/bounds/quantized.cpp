// Rounding to blocks and reading them are exact. Only a block whose input is in doubt has a result that is.
#include "runtime/verify/bounds/quantized.hpp"

#include <cstring>

#include "dsl/elementwise.hpp"
#include "runtime/verify/exact/quantized.hpp"

namespace tilery::detail {
namespace {

/// Calls `visit` with the number of each block of `length` elements that has more than one possible content.
void for_each_doubtful_block(const Bounds& x, std::int64_t length, FunctionRef<void(std::int64_t)> visit) {
  const Array low = x.low.contiguous(), high = x.high.contiguous();
  const std::int64_t bytes = length * size_of(low.dtype());
  for (std::int64_t block = 0; block < low.size() / length; ++block) {
    if (std::memcmp(low.raw_data() + block * bytes, high.raw_data() + block * bytes, bytes) != 0) visit(block);
  }
}

Bounds only(const Array& x) { return {widened(x), x.to(wide_dtype(x.dtype()))}; }

Bounds values_within(const Bounds& blocks, const FormatRule& format) {
  const BlockSize size = format.size();
  const Bounds values = only(values_of(blocks.low, format));
  for_each_doubtful_block(blocks, size.bytes, [&](std::int64_t block) {
    for (int i = 0; i < size.values; ++i) values.set(block * size.values + i, any_real);
  });
  return values;
}

/// `x` after a rounding to `q8_0`, which moves a value by half a step, and then rounds the step to f16.
Bounds after_rounding_to_blocks(const Bounds& x, const FormatRule& format) {
  if (x.low.dtype() == u8) return values_within(x, format);
  const Bounds ends = x.map(widened), rounded = only(values_of(blocks_of(ends.low, format), format));
  const std::int64_t length = format.size().values;
  for_each_doubtful_block(ends, length, [&](std::int64_t block) {
    const std::int64_t first = block * length;
    double step = 0;
    for (std::int64_t i = first; i < first + length; ++i)
      step = may_be_nan(ends.at<Reals>(i)) ? HUGE_VAL : std::max(step, magnitude(ends.at<Reals>(i)) / 127);
    for (std::int64_t i = first; i < first + length; ++i)
      rounded.set(i, step < 65504 ? loosened(ends.at<Reals>(i), 0x1p-10, 0.501 * step + 128 * 0x1p-25) : any_real);
  });
  return rounded;
}

/// Intervals as their centres, and as how far they reach from there and from 0. All are infinite if one is unbounded.
struct Spread {
  explicit Spread(const Bounds& x)
      : centres(Array::empty(x.low.shape())), radii(Array::empty(x.low.shape())), sizes(Array::empty(x.low.shape())) {
    for (std::int64_t i = 0; i < x.low.size(); ++i) {
      const Reals ends = x.at<Reals>(i);
      const bool is_bounded = std::isfinite(ends.high - ends.low);
      const float centre = is_bounded ? static_cast<float>((ends.low + ends.high) / 2) : HUGE_VALF;
      flat<float>(centres)[i] = centre;
      flat<float>(radii)[i] = is_bounded ? static_cast<float>(std::max(ends.high - centre, centre - ends.low)) : centre;
      flat<float>(sizes)[i] = is_bounded ? static_cast<float>(magnitude(ends)) : centre;
    }
  }

  Array centres, radii, sizes;
};

/// Integer sums take a weight's code and its min apart, so their roundings go by those terms and not by their sum.
/// A code of five bits may also hand half of its range to the min.
float size_of_terms(BlockTerms terms) {
  if (!terms.min) return std::fabs(terms.value());
  return std::fabs(terms.scale) * static_cast<float>(terms.code + 32) + std::fabs(*terms.min);
}

}  // namespace

Bounds bound_quantize(const BoundsCall& call) {
  const FormatRule& format = format_of(call.node);
  const BlockSize size = format.size();
  const Bounds blocks = only(blocks_of(call.low.tensor("x"), format));
  for_each_doubtful_block(call.tensor("x"), size.values, [&](std::int64_t block) {
    for (int i = 0; i < size.bytes; ++i) blocks.set(block * size.bytes + i, range_of(u8));
  });
  return blocks;
}

Bounds bound_dequantize(const BoundsCall& call) { return values_within(call.tensor("x"), format_of(call.node)); }

Bounds bound_quantized_matmul(const BoundsCall& call) {
  const Node& node = call.node;
  const bool rounds = node.has("a_format");
  const Spread a(rounds ? after_rounding_to_blocks(call.tensor("a"), format_of(node, "a_format"))
                        : call.tensor("a").map(widened));
  const Spread b(values_within(call.tensor("b"), format_of(node)));
  const std::vector<double> centres = product_of_rows(a.centres, b.centres), radii = product_of_rows(a.radii, b.sizes);
  const std::vector<double> sizes =
      product_of_rows(a.sizes, rounds ? map_terms(call.low.tensor("b"), format_of(node), &size_of_terms) : b.sizes);

  const auto depth = static_cast<double>(a.sizes.shape().back());
  const double relative = growth((rounds ? depth / 16 : depth) + 8);
  const Bounds y = Bounds::empty(call.low.shape(), f32);
  const Bounds bias = call.operand(node.has("bias") ? node.arg("bias") : 0.0, f32, y.low.shape());
  for (std::int64_t i = 0; i < y.low.size(); ++i) {
    const bool is_finite = std::isfinite(centres[i]) && sizes[i] * (1 + relative) <= greatest_f32;
    const Reals sum =
        is_finite ? loosened(exactly(centres[i]), 0, radii[i] + relative * sizes[i] + 2 * depth * least_subnormal)
                  : any_real;
    y.set(i, apply_to(scalar_rule(add_op), sum, bias.at<Reals>(i)));
  }
  return y;
}

}  // namespace tilery::detail
