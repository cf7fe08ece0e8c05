#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "jit/vector/node.hpp"

namespace tilery::detail::lanes {

/// Nodes in an order in which arguments come first, and no two are equal.
class LaneGraph {
 public:
  /// The id of a node that computes the same as `node`, for NaN and infinity too: an older one, a simpler one or
  /// itself.
  int add(Node node);
  int add(Op op, int a, int b = none, int c = none) { return add({.op = op, .arguments = {a, b, c, none}}); }
  int constant(std::uint32_t bits) { return intern({.immediate = bits}); }

  [[nodiscard]] const Node& operator[](int id) const { return nodes_[id]; }
  [[nodiscard]] const std::vector<Node>& nodes() const { return nodes_; }
  [[nodiscard]] std::optional<std::uint32_t> constant_at(int id) const;

 private:
  int intern(const Node& node);
  int& bucket_of(const Node& node);

  // Each gives `none` if no rule applies.
  int fold_constants(const Node& node);
  int simplify_with_constant(const Node& node, std::uint32_t second);
  int simplify_by_producer(const Node& node);

  std::vector<Node> nodes_;
  std::vector<int> buckets_;  ///< An open hash table of ids.
};

}  // namespace tilery::detail::lanes
