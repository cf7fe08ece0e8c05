#include "runtime/verify/bounds/walk.hpp"

#include <map>

#include "dsl/elementwise.hpp"
#include "dsl/matmul.hpp"
#include "runtime/source/tracing.hpp"
#include "runtime/verify/exact/ops.hpp"
#include "runtime/verify/walker.hpp"

namespace tilery::detail {
namespace {

struct ItemInDoubt {};

DType held_as(DType dtype) { return is_float(dtype) ? f32 : dtype; }

Bounds rounded_to(const Bounds& x, DType dtype) {
  return x.map([&](const Array& end) { return dense_as(end, dtype).to(wide_dtype(dtype)); });
}

std::vector<Bounds> bound_op(const BoundsCall& call) {
  if (call.node.is(empty_op)) return {Bounds::unknown(call.low.shape(), call.low.dtype())};
  switch (call.node.op->kind) {
    case OpKind::elementwise: return {bound_elementwise(call)};
    case OpKind::reduction: return bound_reduction(call);
    case OpKind::indexing: return {bound_indexing(call)};
    case OpKind::matmul: return {bound_matmul(call)};
    default: break;
  }
  const std::vector<Array> low = evaluate_op(call.low), high = evaluate_op(call.high);
  std::vector<Bounds> moved;
  for (std::size_t i = 0; i < low.size(); ++i) moved.push_back({low[i], high[i]});
  return moved;
}

/// The blocks of k that can follow the first in a product.
struct LaterBlocks {
  double count = 0;
  /// A bound on their sum, if it is one of whole numbers. Such a product is exact, so its own bounds leave no room.
  double whole_sum = 0;
};

/// The greatest magnitude in `x`, or 0 unless it holds only whole numbers that f32 keeps apart.
double greatest_whole(const Array& x) {
  const Array dense = dense_as(x, f32);
  double greatest = 0;
  for (const float element : flat<const float>(dense)) {
    if (element != std::floor(element) || std::fabs(element) > 0x1p24F) return 0;
    greatest = std::max<double>(greatest, std::fabs(element));
  }
  return greatest;
}

class BoundsWalker : Walker {
 public:
  BoundsWalker(const Graph& graph, bool keep_promoted) : Walker(graph, 2), keep_promoted_(keep_promoted) {}

  std::vector<std::optional<Bounds>> outputs(ArgumentSpan args) {
    bind(args);
    for (const Parameter& parameter : graph_.parameters) {
      if (parameter.role != Role::scalar) set(parameter.value, initial_bounds(parameter));
    }
    run(graph_.body);
    std::vector<std::optional<Bounds>> all;
    for (const Parameter& parameter : graph_.parameters) {
      all.push_back(is_stored_to(parameter.role) ? std::optional(final_bounds(parameter.value)) : std::nullopt);
    }
    for (const ValueId returned : graph_.body.tensor_yields) all.emplace_back(final_bounds(returned));
    return all;
  }

 private:
  [[nodiscard]] Bounds get(ValueId id) const { return {planes_[0][id], planes_[1][id]}; }
  void set(ValueId id, const Bounds& bounds) {
    planes_[0].set(id, bounds.low);
    planes_[1].set(id, bounds.high);
  }

  [[nodiscard]] Bounds initial_bounds(const Parameter& parameter) const {
    const Array& array = planes_[0][parameter.value];
    const DType dtype = held_as(array.dtype());
    if (parameter.role == Role::output) return Bounds::unknown(array.shape(), dtype);
    if (parameter.role == Role::inout) return {array.to(dtype), array.to(dtype)};
    const Array shared = array.dtype() == dtype ? array : array.to(dtype);
    return {shared, shared};
  }

  [[nodiscard]] Bounds final_bounds(ValueId id) const { return rounded_to(get(id), graph_[id].dtype); }

  /// An f16 or bf16 result is rounded. With `keep_promoted` it may also stay as it is.
  [[nodiscard]] Bounds settled(const Bounds& x, DType dtype, const Node& node) const {
    if (!is_float(dtype) || dtype == f32) {
      return x.map([&](const Array& end) { return end.dtype() == dtype ? end : end.to(dtype); });
    }
    const Bounds rounded = rounded_to(x, dtype);
    if (!keep_promoted_ || node.is(cast_op)) return rounded;
    const Bounds kept = x.map(widened);
    for (std::int64_t i = 0; i < kept.low.size(); ++i) rounded.set(i, hull(kept.at<Reals>(i), rounded.at<Reals>(i)));
    return rounded;
  }

  [[nodiscard]] LaterBlocks later_blocks_of(const Node& product) const {
    const Array& a = planes_[0][product.tensor("a")];
    const std::vector<std::int64_t>& hint = graph_.contexts[product.context].cube_tile;
    const std::int64_t block = hint.empty() ? 32 : std::min<std::int64_t>(hint[3], 32);
    const std::int64_t depth = a.shape().end()[product.get<bool>("transpose_a") ? -2 : -1];
    return {static_cast<double>(std::max<std::int64_t>((depth - 1) / block, 0)),
            static_cast<double>(depth) * greatest_whole(a) * greatest_whole(planes_[0][product.tensor("b")])};
  }

  /// What is added to a float product may be the start of its sums, and is then rounded with each block of k.
  void admit_early_addition(const Node& node, const Bounds& result) {
    LaterBlocks later;
    for (const ValueId id : node.inputs()) {
      if (!later_blocks_.contains(id)) continue;
      later = {later.count + later_blocks_[id].count, std::max(later.whole_sum, later_blocks_[id].whole_sum)};
    }
    if (node.is(matmul_op) && is_float(graph_[node.tensor("a")].dtype)) {
      later = later_blocks_[node.results[0]] = later_blocks_of(node);
      if (!node.has("bias")) return;
    } else if (!node.is(add_op)) {
      if (later.count > 0 && (node.op->kind == OpKind::shape || node.is(cast_op)))
        later_blocks_[node.results[0]] = later;
      return;
    }
    const double relative = growth(later.count);
    for (std::int64_t i = 0; later.count > 0 && result.low.dtype() == f32 && i < result.low.size(); ++i) {
      result.set(i, loosened(result.at<Reals>(i), relative, relative * later.whole_sum));
    }
  }

  void compute(const Node& node) override {
    const std::vector<Bounds> results =
        bound_op({{graph_, node, integers_, planes_[0], true}, {graph_, node, integers_, planes_[1], true}});
    admit_early_addition(node, results[0]);
    for (std::size_t i = 0; i < results.size(); ++i) {
      set(node.results[i], settled(results[i], graph_[node.results[i]].dtype, node));
    }
  }

  std::int64_t item(const Node& node) override {
    const auto [low, high] = get(node.tensor("x")).map(widened).at<Wholes>(0);
    if (low != high) throw ItemInDoubt();
    return low;
  }

  bool keep_promoted_;
  std::map<ValueId, LaterBlocks> later_blocks_;
};

}  // namespace

std::vector<std::optional<Bounds>> interpret_bounds(const Graph& graph, ArgumentSpan args, bool keep_promoted) {
  try {
    return BoundsWalker(graph, keep_promoted).outputs(args);
  } catch (const ItemInDoubt&) {
    return {};
  }
}

}  // namespace tilery::detail
