// A product of intervals lies within `|a|·|b|` at their largest, less `|a|·|b|` at their centres, of the centres'
// product.
#include "dsl/elementwise.hpp"
#include "runtime/verify/bounds/bounds.hpp"
#include "runtime/verify/bounds/partial_sums.hpp"

namespace tilery::detail {
namespace {

struct Factor {
  Array centre;
  Array size;     ///< The magnitude of the centre, or 0 if that is not finite.
  Array largest;  ///< That plus the distance to the farther end.
  bool is_exact = true;
  bool is_whole = true;
};

float rounded_up(double x) {
  const auto nearest = static_cast<float>(x);
  return nearest < x ? std::nextafter(nearest, HUGE_VALF) : nearest;
}

Factor factor_of(const BoundsCall& call, std::string_view name, bool may_flush) {
  const Bounds x{dense_as(matrix_operand(call.low, name), f32), dense_as(matrix_operand(call.high, name), f32)};
  Factor factor{copy_of(x.high), Array::zeros(x.low.shape()), Array::zeros(x.low.shape())};
  for (std::int64_t i = 0; i < x.low.size(); ++i) {
    Reals ends = x.at<Reals>(i);
    if (may_flush && std::min(std::fabs(ends.low), std::fabs(ends.high)) < least_normal) ends = hull(ends, exactly(0));
    const bool is_point = ends.low == ends.high || is_nan(ends);
    factor.is_exact = factor.is_exact && is_point;
    factor.is_whole = factor.is_whole && is_point && ends.low == std::floor(ends.low);
    if (is_point && !std::isfinite(ends.low)) continue;
    const bool is_bounded = std::isfinite(ends.high - ends.low);
    const float centre = flat<float>(factor.centre)[i] =
        is_bounded ? static_cast<float>((ends.low + ends.high) / 2) : 0;
    flat<float>(factor.size)[i] = std::fabs(centre);
    flat<float>(factor.largest)[i] =
        is_bounded ? rounded_up(std::fabs(centre) + std::max(ends.high - centre, centre - ends.low)) : HUGE_VALF;
  }
  return factor;
}

/// The sums of a product, before `alpha` and `bias`.
class ProductSums {
 public:
  ProductSums(const Factor& a, const Factor& b)
      : depth_(static_cast<double>(a.centre.shape().back())),
        is_exact_(a.is_exact && b.is_exact),
        is_whole_(a.is_whole && b.is_whole),
        centre_(product_in_f64(a.centre, b.centre)),
        largest_(product_in_f64(a.largest, b.largest)),
        size_(is_exact_ ? largest_ : product_in_f64(a.size, b.size)) {
    // Dequantised weights are summed as bytes with their offsets, and scaled afterwards.
    constexpr double largest_weight = 1024;
    for (const float size : flat<const float>(a.size)) may_overflow_ |= size * largest_weight * depth_ > greatest_f32;
  }

  [[nodiscard]] Wholes in_i32(std::int64_t i) const {
    const auto low = static_cast<std::int64_t>(std::ceil(centre_[i] - radius(i)));
    return wrapped_to({low, static_cast<std::int64_t>(std::floor(centre_[i] + radius(i)))}, i32);
  }

  /// `tiny` is the most that an underflow loses.
  [[nodiscard]] Reals in_f32(std::int64_t i, double tiny) const {
    if (may_overflow_ || !(largest_[i] * (1 + growth(depth_ + 4)) <= greatest_f32)) return any_real;
    if (!std::isfinite(centre_[i])) return is_exact_ ? exactly(centre_[i]) : any_real;
    if (is_summed_exactly(i)) return loosened(exactly(centre_[i]));
    // No partial sum exceeds that of the terms of one sign. The products round too, and a scale may move across.
    const double one_sign = (largest_[i] + std::fabs(centre_[i]) + radius(i)) / 2;
    return loosened(exactly(centre_[i]), 0,
                    radius(i) + growth(depth_) * one_sign + growth(3) * largest_[i] + 2 * depth_ * tiny);
  }

  /// A limit to the partial sums, if `in_f32` leaves no room for their rounding. Otherwise 0.
  [[nodiscard]] double exact_partial_sums(std::int64_t i) const { return is_summed_exactly(i) ? largest_[i] : 0; }

  /// The blocks of k that can follow the first.
  [[nodiscard]] double later_blocks(const Context& context) const {
    const std::int64_t block = context.cube_tile.empty() ? 32 : std::min<std::int64_t>(context.cube_tile[3], 32);
    return std::ceil(depth_ / static_cast<double>(block)) - 1;
  }

 private:
  [[nodiscard]] bool is_summed_exactly(std::int64_t i) const { return is_whole_ && largest_[i] <= 0x1p24; }
  [[nodiscard]] double radius(std::int64_t i) const { return largest_[i] - size_[i]; }

  double depth_;
  bool is_exact_, is_whole_, may_overflow_ = false;
  std::vector<double> centre_, largest_, size_;
};

void report_partial_sums(const BoundsCall& call, const ProductSums& sums, Reals alpha) {
  const double later_blocks = sums.later_blocks(call.low.graph.contexts[call.node.context]);
  if (later_blocks < 1) return call.partial_sums.forget(call.node.results[0]);
  const Array sizes = Array::empty(call.low.shape());
  const double scale = std::isfinite(magnitude(alpha)) ? magnitude(alpha) : 0;
  for (std::int64_t i = 0; i < sizes.size(); ++i)
    flat<float>(sizes)[i] = rounded_up(scale * sums.exact_partial_sums(i));
  call.partial_sums.note(call.node.results[0], later_blocks, sizes);
}

}  // namespace

Bounds bound_matmul(const BoundsCall& call) {
  const Node& node = call.node;
  const DType a = call.low.graph[node.tensor("a")].dtype, b = call.low.graph[node.tensor("b")].dtype,
              dtype = call.low.dtype();
  const bool may_flush = a == bf16 && b == bf16;
  const ProductSums sums(factor_of(call, "a", may_flush), factor_of(call, "b", may_flush));
  const Bounds y = Bounds::empty(call.low.shape(), dtype), alpha = call.operand(node.arg("alpha"), dtype, {});
  const Bounds bias = call.operand(node.has("bias") ? node.arg("bias") : 0.0, dtype, y.low.shape());
  const ScalarRule times = scalar_rule(mul_op), plus = scalar_rule(add_op);
  for (std::int64_t i = 0; i < y.low.size(); ++i) {
    if (dtype == i32) {
      y.set(i, apply_to(plus, apply_to(times, sums.in_i32(i), alpha.at<Wholes>(0), i32), bias.at<Wholes>(i), i32));
      continue;
    }
    const Reals sum =
        is_float(a) ? sums.in_f32(i, may_flush ? least_normal : least_subnormal)
                    : loosened({static_cast<double>(sums.in_i32(i).low), static_cast<double>(sums.in_i32(i).high)});
    y.set(i, apply_to(plus, apply_to(times, sum, alpha.at<Reals>(0)), bias.at<Reals>(i)));
  }
  if (is_float(a)) report_partial_sums(call, sums, alpha.at<Reals>(0));
  if (node.has("bias")) call.partial_sums.admit_early_addition(node.results, y);
  return y;
}

}  // namespace tilery::detail
