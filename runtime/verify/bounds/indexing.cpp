// Ops with an index tensor. An index out of range selects nothing: a launch that needs it fails, and is not judged.
#include "dsl/elementwise.hpp"
#include "runtime/verify/bounds/bounds.hpp"

namespace tilery::detail {
namespace {

/// The row-major positions in `x` that one index may stand for.
struct Targets {
  std::int64_t first;
  std::int64_t count;
  std::int64_t step;

  [[nodiscard]] std::int64_t operator[](std::int64_t i) const { return first + i * step; }
};

Wholes inside(Wholes index, std::int64_t extent) {
  return {std::clamp<std::int64_t>(index.low, 0, extent), std::clamp<std::int64_t>(index.high, -1, extent - 1)};
}

/// Calls `visit` with the position of each picked or placed element, and its targets.
void for_each_choice(const BoundsCall& call, FunctionRef<void(std::int64_t, Targets)> visit) {
  const Sizes& shape = call.low.tensor("x").shape();
  const std::int64_t dim = call.node.integer("dim"), step = count_of(std::span(shape).subspan(dim + 1));
  const Bounds index = call.tensor("index").map(widened);
  std::int64_t next = 0;
  for_each_indexed(call.low, [&](std::int64_t place, std::int64_t entry) {
    const auto [low, high] = inside(index.at<Wholes>(entry), shape[dim]);
    visit(next++, {place + low * step, high - low + 1, step});
  });
}

template <class I>
Bounds picked_bounds(const BoundsCall& call) {
  constexpr std::int64_t most_candidates = 64;  // More would take long, and say little.
  const Bounds x = call.tensor("x").map(widened), y = Bounds::unknown(call.low.shape(), call.low.dtype()).map(widened);
  for_each_choice(call, [&](std::int64_t position, Targets targets) {
    if (targets.count < 1 || targets.count > most_candidates) return;
    I picked = x.at<I>(targets[0]);
    for (std::int64_t i = 1; i < targets.count; ++i) picked = hull(picked, x.at<I>(targets[i]));
    y.set(position, picked);
  });
  return y;
}

/// Calls `update(y, target, value, is_sure)` for each element of `src` and each of its targets.
template <class I>
Bounds bound_updates(const BoundsCall& call, const auto& update) {
  const DType dtype = call.low.dtype();
  const Bounds y = call.tensor("x").map([&](const Array& end) { return end.to(wide_dtype(dtype)); });
  const Bounds src = call.operand(call.node.arg("src"), dtype, indexed_shape(call.low));
  for_each_choice(call, [&](std::int64_t position, Targets targets) {
    for (std::int64_t i = 0; i < targets.count; ++i) update(y, targets[i], src.at<I>(position), targets.count == 1);
  });
  return y;
}

template <class I>
Bounds placed_bounds(const BoundsCall& call) {
  return bound_updates<I>(call, [](const Bounds& y, std::int64_t target, I value, bool is_sure) {
    y.set(target, is_sure ? value : hull(value, y.at<I>(target)));
  });
}

Bounds bound_whole_index_add(const BoundsCall& call) {
  const ScalarRule add = scalar_rule(add_op);
  return bound_updates<Wholes>(call, [&](const Bounds& y, std::int64_t target, Wholes value, bool is_sure) {
    y.set(target, apply_to(add, y.at<Wholes>(target), is_sure ? value : hull(value, {0, 0}), call.low.dtype()));
  });
}

Bounds bound_real_index_add(const BoundsCall& call) {
  std::vector<SumOfReals> sums(call.low.tensor("x").size());
  const Bounds y = bound_updates<Reals>(call, [&](const Bounds& /*y*/, std::int64_t target, Reals value, bool is_sure) {
    sums[target].add(is_sure ? value : hull(value, exactly(0)));
  });
  for (std::int64_t i = 0; i < y.low.size(); ++i) {
    sums[i].add(y.at<Reals>(i));
    y.set(i, sums[i].total());
  }
  return y;
}

}  // namespace

Bounds bound_one_hot(const BoundsCall& call) {
  const Sizes shape = call.low.shape();
  const Bounds index = call.tensor("x").map(widened), y{Array::zeros(shape, i64), Array::zeros(shape, i64)};
  for (std::int64_t i = 0; i < index.low.size(); ++i) {
    const auto [low, high] = inside(index.at<Wholes>(i), shape.back());
    for (std::int64_t hot = low; hot <= high; ++hot) y.set(i * shape.back() + hot, Wholes{low == high, 1});
  }
  return y;
}

Bounds bound_pick(const BoundsCall& call) {
  return is_float(call.low.dtype()) ? picked_bounds<Reals>(call) : picked_bounds<Wholes>(call);
}

Bounds bound_place(const BoundsCall& call) {
  return is_float(call.low.dtype()) ? placed_bounds<Reals>(call) : placed_bounds<Wholes>(call);
}

Bounds bound_index_add(const BoundsCall& call) {
  return is_float(call.low.dtype()) ? bound_real_index_add(call) : bound_whole_index_add(call);
}

}  // namespace tilery::detail
