#include "dsl/reductions.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <type_traits>

#include "runtime/verify/exact/ops.hpp"

namespace tilery::detail {
namespace {

/// Floats accumulate in f64, and integers wrap.
template <class T>
using Accumulator = std::conditional_t<std::is_same_v<T, float>, double, std::uint64_t>;

/// The order of `sort`, in which NaN is the greatest.
template <class T>
bool sorts_before(T a, T b) {
  return a < b || (std::isnan(b) && !std::isnan(a));
}

/// The first NaN, or else the first of the greatest or least.
template <class T>
std::int64_t extreme_position(std::span<const T> row, bool greatest) {
  std::size_t best = 0;
  for (std::size_t i = 1; i < row.size() && !std::isnan(row[best]); ++i) {
    if (std::isnan(row[i]) || (greatest ? row[i] > row[best] : row[i] < row[best])) best = i;
  }
  return static_cast<std::int64_t>(best);
}

double mean_of(std::span<const float> row) {
  return std::accumulate(row.begin(), row.end(), 0.0) / static_cast<double>(row.size());
}

double squares_around(std::span<const float> row, double centre) {
  double squares = 0;
  for (const float x : row) squares += (x - centre) * (x - centre);
  return squares;
}

template <class T>
T reduce_row(const Node& node, std::span<const T> row) {
  if (node.is(amax_op) || node.is(amin_op)) return row[extreme_position(row, node.is(amax_op))];
  if constexpr (std::is_same_v<T, float>) {
    if (node.is(mean_op)) return static_cast<float>(mean_of(row));
    if (node.is(var_op)) {
      const double freedom = std::max(static_cast<double>(row.size()) - node.get<double>("correction"), 0.0);
      return static_cast<float>(squares_around(row, mean_of(row)) / freedom);
    }
  }
  if (node.is(sum_op))
    return static_cast<T>(std::accumulate(row.begin(), row.end(), Accumulator<T>{0}, std::plus<Accumulator<T>>()));
  return static_cast<T>(std::accumulate(row.begin(), row.end(), Accumulator<T>{1}, std::multiplies<Accumulator<T>>()));
}

template <class T>
Array reduce_rows(const OpCall& call, const Rows& rows) {
  const Node& node = call.node;
  const bool gives_position = node.is(argmax_op) || node.is(argmin_op);
  const Array result = Array::empty(call.shape(), wide_dtype(call.dtype()));
  for (std::int64_t i = 0; i < rows.count(); ++i) {
    if (gives_position) {
      flat<std::int64_t>(result)[i] = extreme_position(rows.row<T>(i), node.is(argmax_op));
    } else {
      flat<T>(result)[i] = reduce_row(node, rows.row<T>(i));
    }
  }
  return dense_as(result, call.dtype());
}

/// Applies `rule(row, out)`, which writes a row of the same length.
template <class T>
Array map_rows(const OpCall& call, const Rows& rows, const auto& rule) {
  const Array result = Array::empty({rows.count(), rows.length()}, wide_dtype(call.dtype()));
  for (std::int64_t i = 0; i < rows.count() && rows.length() > 0; ++i) {
    rule(rows.row<T>(i), flat<T>(result).data() + i * rows.length());
  }
  return dense_as(rows.restore(result), call.dtype());
}

template <class T>
void running_sum(std::span<const T> row, T* out) {
  Accumulator<T> sum = 0;
  for (const T x : row) *out++ = static_cast<T>(sum += x);
}

void softmax_row(std::span<const float> row, float* out, bool logarithm) {
  const double greatest = row[extreme_position(row, true)];
  double sum = 0;
  for (const float x : row) sum += std::exp(x - greatest);
  const double log_sum = std::log(sum);
  for (const float x : row) {
    *out++ = static_cast<float>(logarithm ? x - greatest - log_sum : std::exp(x - greatest) / sum);
  }
}

Array exact_norm(const OpCall& call, const Rows& rows) {
  const Node& node = call.node;
  const bool is_layer = node.is(layer_norm_op);
  const auto vector = [&](std::string_view name, bool is_given, float otherwise) {
    return widened(is_given ? call.tensor(name) : expanded(rank_0(otherwise), {rows.length()}));
  };
  const Array weight = vector("weight", node.has("weight"), 1),
              bias = vector("bias", is_layer && node.has("bias"), -0.0F);
  const double eps = static_cast<float>(node.get<double>("eps"));
  return map_rows<float>(call, rows, [&](std::span<const float> row, float* out) {
    const double centre = is_layer ? mean_of(row) : 0;
    const double spread = std::sqrt(squares_around(row, centre) / static_cast<double>(row.size()) + eps);
    for (std::size_t i = 0; i < row.size(); ++i) {
      out[i] = static_cast<float>((row[i] - centre) / spread * flat<float>(weight)[i] + flat<float>(bias)[i]);
    }
  });
}

template <class T>
std::vector<Array> sort_rows(const OpCall& call, const Rows& rows) {
  const bool descending = call.node.get<bool>(call.node.is(sort_op) ? "descending" : "largest");
  const std::int64_t kept = call.shape()[call.node.integer("dim")];
  const Array values = Array::empty({rows.count(), kept}, wide_dtype(call.dtype()));
  const Array indices = Array::empty({rows.count(), kept}, i64);
  Sizes order(rows.length());
  for (std::int64_t i = 0; i < rows.count(); ++i) {
    const std::span<const T> row = rows.row<T>(i);
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](std::int64_t a, std::int64_t b) {
      return descending ? sorts_before(row[b], row[a]) : sorts_before(row[a], row[b]);
    });
    for (std::int64_t j = 0; j < kept; ++j) {
      flat<T>(values)[i * kept + j] = row[order[j]];
      flat<std::int64_t>(indices)[i * kept + j] = order[j];
    }
  }
  return {dense_as(rows.restore(values), call.dtype()), rows.restore(indices)};
}

template <class T>
std::vector<Array> on_any_rows(const OpCall& call, const Rows& rows) {
  if (call.node.is(sort_op) || call.node.is(topk_op)) return sort_rows<T>(call, rows);
  return {call.node.is(cumsum_op) ? map_rows<T>(call, rows, running_sum<T>) : reduce_rows<T>(call, rows)};
}

}  // namespace

Sizes dims_along(const OpCall& call) {
  if (call.node.is(layer_norm_op) || call.node.is(rms_norm_op)) return {call.tensor("x").rank() - 1};
  const auto* list = std::get_if<Sizes>(&call.node.arg("dim"));
  return list != nullptr ? *list : Sizes{call.node.integer("dim")};
}

std::vector<Array> evaluate_reduction(const OpCall& call) {
  const Node& node = call.node;
  const Rows rows(call.tensor("x"), dims_along(call));
  if (node.is(layer_norm_op) || node.is(rms_norm_op)) return {exact_norm(call, rows)};
  if (node.is(softmax_op) || node.is(log_softmax_op)) {
    return {map_rows<float>(call, rows, [&](auto row, float* out) { softmax_row(row, out, node.is(log_softmax_op)); })};
  }
  return is_float(call.tensor("x").dtype()) ? on_any_rows<float>(call, rows) : on_any_rows<std::int64_t>(call, rows);
}

}  // namespace tilery::detail
