// sort, topk, argmax and argmin. An index is in doubt only where the intervals of its rivals overlap.
#include <bit>
#include <numeric>
#include <utility>

#include "runtime/verify/bounds/bounds.hpp"

namespace tilery::detail {
namespace {

constexpr std::int64_t nan_key = 0x7fc00000;

/// An integer in the order of the floats. Both zeros give 0, and NaN is the greatest.
std::int64_t key_of(double x) {
  if (std::isnan(x)) return nan_key;
  const std::int64_t bits = std::bit_cast<std::int32_t>(static_cast<float>(std::fabs(x)));
  return x < 0 ? -bits : bits;
}

Reals reals_of_keys(Wholes keys) {
  const auto value = [](std::int64_t key) {
    return std::copysign(std::bit_cast<float>(static_cast<std::int32_t>(std::abs(key))), static_cast<double>(key));
  };
  if (keys.high == nan_key) return keys.low == nan_key ? surely_nan : any_real;
  return loosened({value(keys.low), value(keys.high)});
}

Wholes reversed(Wholes x) { return {~x.high, ~x.low}; }

/// Keys by which the first in the op's order is the least. `nan` is the key of a NaN, before any reversal.
std::vector<Wholes> keys_of_row(const BoundsCall& call, const BoundedRows& rows, std::int64_t i, bool descending,
                                std::int64_t nan) {
  std::vector<Wholes> keys;
  if (is_float(call.low.tensor("x").dtype())) {
    for (const Reals x : rows.row<Reals>(i)) {
      keys.push_back(is_nan(x)   ? Wholes{nan, nan}
                     : is_any(x) ? Wholes{std::min(nan, key_of(-HUGE_VAL)), nan_key}
                                 : Wholes{key_of(x.low), key_of(x.high)});
    }
  } else {
    keys = rows.row<Wholes>(i);
  }
  if (descending) std::ranges::transform(keys, keys.begin(), reversed);
  return keys;
}

Wholes first_least(const std::vector<Wholes>& keys) {
  const std::int64_t safest = std::ranges::min_element(keys, {}, &Wholes::high) - keys.begin();
  Wholes candidates{safest, safest};
  for (std::int64_t i = 0; i < std::ssize(keys); ++i) {
    if (std::pair(keys[i].low, i) < std::pair(keys[safest].high, safest)) candidates = hull(candidates, {i, i});
  }
  return candidates;
}

/// Cuts the sorted row into runs whose members may change places. Each place may hold any index of its run.
std::vector<Wholes> sorted_indices(const std::vector<Wholes>& keys) {
  Sizes order(keys.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::int64_t i) { return keys[i].low; });
  std::vector<Wholes> indices;
  for (std::size_t end = 0; end < order.size();) {
    std::pair reach(keys[order[end]].low, order[end]);
    Wholes run{order[end], order[end]};
    for (; end < order.size() && std::pair(keys[order[end]].low, order[end]) <= reach; ++end) {
      reach = std::max(reach, std::pair(keys[order[end]].high, order[end]));
      run = hull(run, {order[end], order[end]});
    }
    indices.resize(end, run);
  }
  return indices;
}

/// The k-th least value lies between the k-th least low end and the k-th least high end.
std::vector<Wholes> sorted_keys(std::vector<Wholes> keys) {
  std::vector<Wholes> by_high = keys;
  std::ranges::sort(keys, {}, &Wholes::low);
  std::ranges::sort(by_high, {}, &Wholes::high);
  for (std::size_t i = 0; i < keys.size(); ++i) keys[i].high = by_high[i].high;
  return keys;
}

}  // namespace

std::vector<Bounds> bound_sort(const BoundsCall& call) {
  const BoundedRows rows(call);
  const bool descending = sorts_descending(call.node);
  const std::int64_t kept = call.low.shape()[call.node.integer("dim")];
  const Bounds values = Bounds::empty({rows.count(), kept}, call.low.dtype()),
               indices = Bounds::empty({rows.count(), kept}, i64);
  for (std::int64_t i = 0; i < rows.count(); ++i) {
    const std::vector<Wholes> keys = keys_of_row(call, rows, i, descending, nan_key);
    const std::vector<Wholes> sorted = sorted_keys(keys), places = sorted_indices(keys);
    for (std::int64_t j = 0; j < kept; ++j) {
      const Wholes key = descending ? reversed(sorted[j]) : sorted[j];
      is_float(call.low.dtype()) ? values.set(i * kept + j, reals_of_keys(key)) : values.set(i * kept + j, key);
      indices.set(i * kept + j, places[j]);
    }
  }
  return {rows.restore(values), rows.restore(indices)};
}

Bounds bound_position(const BoundsCall& call, Extreme which) {
  const BoundedRows rows(call);
  const bool descending = which == Extreme::greatest;
  const Bounds y = Bounds::empty(call.low.shape(), i64);
  for (std::int64_t i = 0; i < rows.count(); ++i)
    y.set(i, first_least(keys_of_row(call, rows, i, descending, descending ? nan_key : -nan_key)));
  return y;
}

}  // namespace tilery::detail
