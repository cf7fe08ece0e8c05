#include "dsl/reductions.hpp"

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

Reals bound_row(const Node& node, const RealRow& row) {
  if (node.is(sum_op)) return sum_bound(row);
  if (node.is(mean_op)) return mean_bound(row);
  if (node.is(prod_op)) return product_bound(row);
  if (node.is(var_op)) {
    const double freedom = std::max(static_cast<double>(row.size()) - node.get<double>("correction"), 0.0);
    return quotient_bound(sum_of_squares(centred(row)), freedom);
  }
  Reals extreme = row[0];
  for (const Reals x : row) extreme = node.is(amax_op) ? op_on<maximum_op>(extreme, x) : op_on<minimum_op>(extreme, x);
  return extreme;
}

Wholes bound_row(const Node& node, const std::vector<Wholes>& row) {
  const ScalarRule rule = scalar_rule(node.is(sum_op)    ? add_op
                                      : node.is(prod_op) ? mul_op
                                      : node.is(amax_op) ? maximum_op
                                                         : minimum_op);
  if (row.empty()) return {node.is(prod_op), node.is(prod_op)};
  Wholes result = row[0];
  for (const Wholes x : std::span(row).subspan(1)) result = apply_to(rule, result, x, i64);
  return result;
}

void bound_running_sum(RealRow& row) {
  SumOfReals sum;
  for (Reals& x : row) {
    sum.add(x);
    x = sum.total();
  }
}

void bound_running_whole_sum(std::vector<Wholes>& row) {
  const ScalarRule add = scalar_rule(add_op);
  for (std::size_t i = 1; i < row.size(); ++i) row[i] = apply_to(add, row[i - 1], row[i], i64);
}

/// Works on logarithms, and with the maximum cancelled, since its error does not reach the result.
void bound_softmax(RealRow& row, bool logarithm) {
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
    x = logarithm ? loosened(x) : loosened({std::exp(x.low), std::exp(x.high)}, 0, least_normal);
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

Bounds bound_norm(const BoundsCall& call, const BoundedRows& rows) {
  const Node& node = call.node;
  const bool is_layer = node.is(layer_norm_op);
  const Bounds weight = call.operand(node.has("weight") ? node.arg("weight") : 1.0, f32, {rows.length()});
  const Bounds bias = call.operand(is_layer && node.has("bias") ? node.arg("bias") : 0.0, f32, {rows.length()});
  return bound_each_row<Reals>(call, rows, [&](RealRow& row) {
    if (is_layer) row = centred(row);
    const Reals spread = op_on<add_op>(quotient_bound(sum_of_squares(row), static_cast<double>(row.size())),
                                       loosened(exactly(node.get<double>("eps"))));
    const Reals scale = op_on<rsqrt_op>(spread, spread);
    for (std::int64_t j = 0; j < rows.length(); ++j) {
      const Reals weighted = op_on<mul_op>(op_on<mul_op>(row[j], scale), weight.at<Reals>(j));
      row[j] = op_on<add_op>(after_roundings(weighted, 2), bias.at<Reals>(j));
    }
  });
}

Bounds bound_one_result(const BoundsCall& call) {
  const Node& node = call.node;
  const BoundedRows rows(call);
  const bool is_real = is_float(call.low.dtype());
  if (node.is(layer_norm_op) || node.is(rms_norm_op)) return bound_norm(call, rows);
  if (node.is(softmax_op) || node.is(log_softmax_op)) {
    return bound_each_row<Reals>(call, rows, [&](RealRow& row) { bound_softmax(row, node.is(log_softmax_op)); });
  }
  if (node.is(cumsum_op)) {
    return is_real ? bound_each_row<Reals>(call, rows, bound_running_sum)
                   : bound_each_row<Wholes>(call, rows, bound_running_whole_sum);
  }
  const Bounds y = Bounds::empty(call.low.shape(), call.low.dtype());
  for (std::int64_t i = 0; i < rows.count(); ++i) {
    is_real ? y.set(i, bound_row(node, rows.row<Reals>(i))) : y.set(i, bound_row(node, rows.row<Wholes>(i)));
  }
  return y;
}

}  // namespace

std::vector<Bounds> bound_reduction(const BoundsCall& call) {
  const Node& node = call.node;
  if (node.is(sort_op) || node.is(topk_op) || node.is(argmax_op) || node.is(argmin_op)) return bound_ordering(call);
  return {bound_one_result(call)};
}

}  // namespace tilery::detail
