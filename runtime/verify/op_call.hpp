#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "dsl/graph.hpp"
#include "runtime/verify/integers.hpp"

namespace tilery::detail {

/// An array for each value of a graph that is alive.
class Plane {
 public:
  explicit Plane(const Graph& graph) : arrays_(graph.values.size()) {}

  [[nodiscard]] const Array& operator[](ValueId id) const { return arrays_[static_cast<std::size_t>(id)].value(); }
  void set(ValueId id, std::optional<Array> array) { arrays_[static_cast<std::size_t>(id)] = std::move(array); }

 private:
  std::vector<std::optional<Array>> arrays_;
};

/// A node with the run-time values of its arguments.
struct OpCall {
  const Graph& graph;
  const Node& node;
  Integers& integers;
  const Plane& plane;
  bool halves_as_f32 = false;  ///< The plane holds f16 and bf16 tensors in f32, and results are wanted so too.

  [[nodiscard]] const Array& tensor(std::string_view name) const { return plane[node.tensor(name)]; }
  [[nodiscard]] std::int64_t extent(std::string_view name) const {
    return integers.get(node.get<Extent>(name).valid, node.where);
  }
  [[nodiscard]] Sizes extents(std::string_view name) const { return integers.get(node.get<Extents>(name), node.where); }

  /// The box of `x` that a `window` or `store` names.
  [[nodiscard]] Array box() const;

  /// A tensor or a scalar, converted to `dtype`. A scalar has rank 0.
  [[nodiscard]] Array operand(const Argument& argument, DType dtype) const;

  // These describe a result.
  [[nodiscard]] DType dtype() const {
    const DType declared = graph[node.results[0]].dtype;
    return halves_as_f32 && is_float(declared) ? f32 : declared;
  }
  [[nodiscard]] Sizes shape(std::size_t result = 0) const {
    return integers.get(graph[node.results[result]].extents, node.where);
  }
};

}  // namespace tilery::detail
