#include "dsl/elementwise.hpp"
#include "runtime/verify/bounds/bounds.hpp"

namespace tilery::detail {
namespace {

using RealRow = std::vector<Reals>;

/// The error of a long sum must not grow with its length, so no term passes through more additions than this.
constexpr double sum_depth = 2048;

template <const OpSignature& op>
Reals op_on(Reals a, Reals b) {
  static const ScalarRule rule = scalar_rule(op);
  return apply_to(rule, a, b);
}

Reals sum_bound(const RealRow& row) {
  SumOfReals sum;
  for (const Reals x : row) sum.add(x);
  return sum.total(sum_depth);
}

/// A division may be done as a product with the reciprocal.
Reals quotient_bound(Reals a, double b) { return after_roundings(op_on<div_op>(a, exactly(b)), 4); }

Reals mean_bound(const RealRow& row) { return quotient_bound(sum_bound(row), static_cast<double>(row.size())); }

RealRow centred(RealRow row) {
  Reals mean = mean_bound(row);
  // The mean may be refined by that of the deviations from it, which has rounding errors even if the first has none.
  double deviations = 0;
  for (const Reals x : row) deviations += magnitude(op_on<sub_op>(x, mean));
  if (const auto count = static_cast<double>(row.size()); std::isfinite(deviations)) {
    mean = loosened(mean, 0, growth(std::min(count, sum_depth) + 2) * deviations / (2 * count));
  }
  for (Reals& x : row) x = op_on<sub_op>(x, mean);
  return row;
}

Reals sum_of_squares(RealRow row) {
  for (Reals& x : row) {
    const Reals size = op_on<abs_op>(x, x);
    x = op_on<mul_op>(size, size);
  }
  const Reals sum = sum_bound(row);
  return may_be_nan(sum) ? sum : Reals{std::max(sum.low, 0.0), sum.high};
}

Reals product_bound(const RealRow& row) {
  if (std::ranges::any_of(row, is_nan)) return surely_nan;
  Reals product = exactly(1);
  double largest = 1;  // Of the partial products, in any order.
  for (const Reals x : row) {
    if (is_any(x)) return any_real;
    largest *= std::max(magnitude(x), 1.0);
    const auto [low, high] =
        std::minmax({product.low * x.low, product.low * x.high, product.high * x.low, product.high * x.high});
    product = {low, high};
  }
  const auto count = static_cast<double>(row.size());
  if (!(largest * (1 + growth(count)) <= greatest_f32)) return any_real;
  return loosened(product, growth(count), count * least_subnormal * largest);
}

/// Combines the elements in order, by an op whose error does not depend on the order.
template <class I>
I combined(const std::vector<I>& row, const ScalarRule& rule, I if_empty) {
  I result = row.empty() ? if_empty : row[0];
  for (std::size_t i = 1; i < row.size(); ++i) {
    if constexpr (std::is_same_v<I, Reals>) {
      result = apply_to(rule, result, row[i]);
    } else {
      result = apply_to(rule, result, row[i], i64);
    }
  }
  return result;
}

template <class I>
Bounds bound_reduced_rows(const BoundsCall& call, const auto& reduce) {
  const BoundedRows rows(call);
  const Bounds y = Bounds::empty(call.low.shape(), call.low.dtype());
  for (std::int64_t i = 0; i < rows.count(); ++i) y.set(i, reduce(rows.row<I>(i)));
  return y;
}

template <class I>
Bounds bound_combination(const BoundsCall& call, const OpSignature& op, I if_empty = {}) {
  const ScalarRule rule = scalar_rule(op);
  return bound_reduced_rows<I>(call, [&](const std::vector<I>& row) { return combined(row, rule, if_empty); });
}

void sum_up_reals(RealRow& row) {
  SumOfReals sum;
  for (Reals& x : row) {
    sum.add(x);
    x = sum.total();
  }
}

void sum_up_wholes(std::vector<Wholes>& row) {
  const ScalarRule add = scalar_rule(add_op);
  for (std::size_t i = 1; i < row.size(); ++i) row[i] = apply_to(add, row[i - 1], row[i], i64);
}

/// Works on logarithms, and with the maximum cancelled, since its error does not reach the result.
void take_softmax(RealRow& row, Scale scale) {
  Reals greatest = row[0];
  for (const Reals x : row) greatest = op_on<maximum_op>(greatest, x);
  if (may_be_nan(greatest) || std::isinf(magnitude(greatest))) {
    return std::fill(row.begin(), row.end(), is_nan(greatest) || greatest.low == greatest.high ? surely_nan : any_real);
  }
  Reals sum{0, 0};
  for (const Reals x : row)
    sum = {sum.low + std::exp(x.low - greatest.low), sum.high + std::exp(x.high - greatest.high)};
  const Reals log_sum{std::log(sum.low), std::log(sum.high)};
  const double of_the_sum = growth(std::min(static_cast<double>(row.size()), sum_depth) + 32 + 16 * log_sum.high);
  for (Reals& x : row) {
    const double low = x.low - greatest.high - log_sum.high, high = std::min(x.high - greatest.low - log_sum.low, 0.0);
    x = {low * (1 + 4 * unit_roundoff) - of_the_sum, high * (1 - 4 * unit_roundoff) + of_the_sum};
    x = scale == Scale::logarithmic ? loosened(x) : loosened({std::exp(x.low), std::exp(x.high)}, 0, least_normal);
  }
}

template <class I>
Bounds bound_each_row(const BoundsCall& call, const BoundedRows& rows, const auto& rewrite) {
  const Bounds y = Bounds::empty({rows.count(), rows.length()}, call.low.dtype());
  for (std::int64_t i = 0; i < rows.count() && rows.length() > 0; ++i) {
    std::vector<I> row = rows.row<I>(i);
    rewrite(row);
    for (std::int64_t j = 0; j < rows.length(); ++j) y.set(i * rows.length() + j, row[j]);
  }
  return rows.restore(y);
}

}  // namespace

Bounds bound_norm(const BoundsCall& call, Centre around) {
  const Node& node = call.node;
  const BoundedRows rows(call, {call.low.tensor("x").rank() - 1});
  const bool is_layer = around == Centre::mean;
  const Bounds eps = call.operand(node.arg("eps"), f32, {});
  const Bounds weight = call.operand(node.has("weight") ? node.arg("weight") : 1.0, f32, {rows.length()});
  const Bounds bias = call.operand(is_layer && node.has("bias") ? node.arg("bias") : 0.0, f32, {rows.length()});
  return bound_each_row<Reals>(call, rows, [&](RealRow& row) {
    if (is_layer) row = centred(row);
    const Reals spread =
        op_on<add_op>(quotient_bound(sum_of_squares(row), static_cast<double>(row.size())), loosened(eps.at<Reals>(0)));
    const Reals scale = op_on<rsqrt_op>(spread, spread);
    for (std::int64_t j = 0; j < rows.length(); ++j) {
      const Reals weighted = op_on<mul_op>(op_on<mul_op>(row[j], scale), weight.at<Reals>(j));
      row[j] = op_on<add_op>(after_roundings(weighted, 2), bias.at<Reals>(j));
    }
  });
}

Bounds bound_sum(const BoundsCall& call) {
  return is_float(call.low.dtype()) ? bound_reduced_rows<Reals>(call, sum_bound)
                                    : bound_combination(call, add_op, Wholes{0, 0});
}

Bounds bound_product(const BoundsCall& call) {
  return is_float(call.low.dtype()) ? bound_reduced_rows<Reals>(call, product_bound)
                                    : bound_combination(call, mul_op, Wholes{1, 1});
}

Bounds bound_mean(const BoundsCall& call) { return bound_reduced_rows<Reals>(call, mean_bound); }

// Only the result may overflow, so large elements are first brought down by a power of two, which is exact.
Bounds bound_variance(const BoundsCall& call) {
  return bound_reduced_rows<Reals>(call, [&](RealRow row) {
    double size = 0;
    for (const Reals x : row) size += magnitude(x);
    const double unit = std::isfinite(size) && size > 0x1p40 ? std::ldexp(0x1p-40, std::ilogb(size)) : 1;
    for (Reals& x : row) x = {x.low / unit, x.high / unit};
    const double freedom = std::max(static_cast<double>(row.size()) - call.node.get<double>("correction"), 0.0);
    const Reals scaled = quotient_bound(sum_of_squares(centred(row)), freedom);
    return loosened({scaled.low * unit * unit, scaled.high * unit * unit});
  });
}

Bounds bound_extreme(const BoundsCall& call, Extreme which) {
  const OpSignature& op = which == Extreme::greatest ? maximum_op : minimum_op;
  return is_float(call.low.dtype()) ? bound_combination<Reals>(call, op) : bound_combination<Wholes>(call, op);
}

Bounds bound_running_sum(const BoundsCall& call) {
  const BoundedRows rows(call);
  return is_float(call.low.dtype()) ? bound_each_row<Reals>(call, rows, sum_up_reals)
                                    : bound_each_row<Wholes>(call, rows, sum_up_wholes);
}

Bounds bound_softmax(const BoundsCall& call, Scale scale) {
  return bound_each_row<Reals>(call, BoundedRows(call), [&](RealRow& row) { take_softmax(row, scale); });
}

}  // namespace tilery::detail
