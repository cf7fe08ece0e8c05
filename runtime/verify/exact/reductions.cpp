#include <algorithm>
#include <cmath>
#include <functional>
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
std::int64_t extreme_position(std::span<const T> row, Extreme which) {
  std::size_t best = 0;
  for (std::size_t i = 1; i < row.size() && !std::isnan(row[best]); ++i) {
    if (std::isnan(row[i]) || (which == Extreme::greatest ? row[i] > row[best] : row[i] < row[best])) best = i;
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

template <class T, class Combine>
T folded(std::span<const T> row, int start, Combine combine) {
  Accumulator<T> result = start;
  for (const T x : row) result = combine(result, static_cast<Accumulator<T>>(x));
  return static_cast<T>(result);
}

Rows rows_along_dim(const OpCall& call) { return {call.tensor("x"), dims_along(call)}; }

/// Applies `rule(row)`, which gives a float or an i64.
template <class T>
Array reduce_rows(const OpCall& call, const auto& rule) {
  const Rows rows = rows_along_dim(call);
  const Array result = Array::empty(call.shape(), wide_dtype(call.dtype()));
  for (std::int64_t i = 0; i < rows.count(); ++i) {
    auto value = rule(rows.row<T>(i));
    flat<decltype(value)>(result)[i] = value;
  }
  return dense_as(result, call.dtype());
}

Array reduce_any_rows(const OpCall& call, const auto& rule) {
  return is_float(call.tensor("x").dtype()) ? reduce_rows<float>(call, rule) : reduce_rows<std::int64_t>(call, rule);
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

template <class T>
std::vector<Array> sort_rows(const OpCall& call) {
  const Rows rows = rows_along_dim(call);
  const bool descending = sorts_descending(call.node);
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

}  // namespace

Array exact_norm(const OpCall& call, Centre around) {
  const Node& node = call.node;
  const Rows rows(call.tensor("x"), {call.tensor("x").rank() - 1});
  const bool is_layer = around == Centre::mean;
  const auto vector = [&](std::string_view name, bool is_given, float otherwise) {
    return widened(is_given ? call.tensor(name) : expanded(rank_0(otherwise), {rows.length()}));
  };
  const Array weight = vector("weight", node.has("weight"), 1),
              bias = vector("bias", is_layer && node.has("bias"), -0.0F);
  const double eps = *call.operand(node.arg("eps"), f32).data<const float>();
  return map_rows<float>(call, rows, [&](std::span<const float> row, float* out) {
    const double centre = is_layer ? mean_of(row) : 0;
    const double spread = std::sqrt(squares_around(row, centre) / static_cast<double>(row.size()) + eps);
    for (std::size_t i = 0; i < row.size(); ++i) {
      out[i] = static_cast<float>((row[i] - centre) / spread * flat<float>(weight)[i] + flat<float>(bias)[i]);
    }
  });
}

Sizes dims_along(const OpCall& call) {
  const auto* list = std::get_if<Sizes>(&call.node.arg("dim"));
  return list != nullptr ? *list : Sizes{call.node.integer("dim")};
}

Array exact_sum(const OpCall& call) {
  return reduce_any_rows(call, [](auto row) { return folded(row, 0, std::plus{}); });
}

Array exact_product(const OpCall& call) {
  return reduce_any_rows(call, [](auto row) { return folded(row, 1, std::multiplies{}); });
}

Array exact_mean(const OpCall& call) {
  return reduce_rows<float>(call, [](auto row) { return static_cast<float>(mean_of(row)); });
}

Array exact_variance(const OpCall& call) {
  return reduce_rows<float>(call, [&](std::span<const float> row) {
    const double freedom = std::max(static_cast<double>(row.size()) - call.node.get<double>("correction"), 0.0);
    return static_cast<float>(squares_around(row, mean_of(row)) / freedom);
  });
}

Array exact_extreme(const OpCall& call, Extreme which) {
  return reduce_any_rows(call, [&](auto row) { return row[extreme_position(row, which)]; });
}

Array exact_position(const OpCall& call, Extreme which) {
  return reduce_any_rows(call, [&](auto row) { return extreme_position(row, which); });
}

Array exact_running_sum(const OpCall& call) {
  const Rows rows = rows_along_dim(call);
  return is_float(call.dtype()) ? map_rows<float>(call, rows, running_sum<float>)
                                : map_rows<std::int64_t>(call, rows, running_sum<std::int64_t>);
}

Array exact_softmax(const OpCall& call, Scale scale) {
  return map_rows<float>(call, rows_along_dim(call), [&](std::span<const float> row, float* out) {
    const double greatest = row[extreme_position(row, Extreme::greatest)];
    double sum = 0;
    for (const float x : row) sum += std::exp(x - greatest);
    const double log_sum = std::log(sum);
    for (const float x : row) {
      *out++ = static_cast<float>(scale == Scale::linear ? std::exp(x - greatest) / sum : x - greatest - log_sum);
    }
  });
}

std::vector<Array> exact_sort(const OpCall& call) {
  return is_float(call.dtype()) ? sort_rows<float>(call) : sort_rows<std::int64_t>(call);
}

}  // namespace tilery::detail
