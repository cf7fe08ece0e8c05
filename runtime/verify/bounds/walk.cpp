#include "runtime/verify/bounds/walk.hpp"

#include "dsl/elementwise.hpp"
#include "runtime/source/tracing.hpp"
#include "runtime/verify/bounds/partial_sums.hpp"
#include "runtime/verify/reference_table.hpp"
#include "runtime/verify/walker.hpp"

namespace tilery::detail {
namespace {

struct ItemInDoubt {};

DType held_as(DType dtype) { return is_float(dtype) ? f32 : dtype; }

Bounds rounded_to(const Bounds& x, DType dtype) {
  return x.map([&](const Array& end) { return dense_as(end, dtype).to(wide_dtype(dtype)); });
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

  /// An f16 or bf16 result is rounded. With `keep_promoted`, or from an optional cast, it may also stay as it is.
  [[nodiscard]] Bounds settled(const Bounds& x, DType dtype, const Node& node) const {
    if (!is_float(dtype) || dtype == f32) {
      return x.map([&](const Array& end) { return end.dtype() == dtype ? end : end.to(dtype); });
    }
    const Bounds rounded = rounded_to(x, dtype);
    const bool may_stay = node.is(cast_op) ? node.get<std::string>("rounding") == "optional" : keep_promoted_;
    if (!may_stay) return rounded;
    const Bounds kept = x.map(widened);
    for (std::int64_t i = 0; i < kept.low.size(); ++i) rounded.set(i, hull(kept.at<Reals>(i), rounded.at<Reals>(i)));
    return rounded;
  }

  void compute(const Node& node) override {
    const std::vector<Bounds> results = reference_of(*node.op).bound(
        {{graph_, node, integers_, planes_[0], true}, {graph_, node, integers_, planes_[1], true}, partial_sums_});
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
  PartialSums partial_sums_{graph_};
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
