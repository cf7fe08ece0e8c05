#pragma once

#include <memory>
#include <string>
#include <unordered_map>

#include "runtime/checked/shadow.hpp"
#include "runtime/verify/op_call.hpp"

namespace tilery::detail {

/// A read of a box that had elements never written.
struct GappedRead {
  const Node* window;
  Sizes memory_shape;
  std::string iterations;  ///< For the report.
};

/// Follows such elements through the ops that only move them. Taking a window of a half-written tensor is no fault as
/// long as a slice or an index then picks the written half, so a read is reported once its element is used.
class Gaps {
 public:
  Gaps(const Graph& graph, Integers& integers) : graph_(graph), integers_(integers), masks_(graph) {}

  [[nodiscard]] bool is_empty() const { return reads_.empty(); }
  [[nodiscard]] bool has(ValueId id) const { return reads_.contains(id); }

  /// `mask` is as `Shadow::gaps` gives it.
  void set(ValueId id, const Array& mask, std::shared_ptr<const GappedRead> read);
  void clear(ValueId id);
  /// Assigns all at once.
  void assign(std::span<const ValueId> targets, std::span<const ValueId> sources);

  /// Whether `follow` needs the values of the op's `index`.
  [[nodiscard]] bool needs_index(const Node& node) const;
  /// Throws if a primitive op computes with a gap.
  void check_operands(const Node& node) const;
  /// Gives the results of such an op their gaps.
  void follow(const Node& node, const Array* index);
  /// Throws if `id` has a gap. `use` completes "which ...".
  void require_none(ValueId id, const std::string& use) const;
  /// Marks what a store of a value with gaps writes. Throws unless each gap goes back to where it came from.
  void store(const Node& node, const Area& area, Shadow& memory) const;

 private:
  [[nodiscard]] OpCall call(const Node& node) const { return {graph_, node, integers_, masks_}; }
  [[nodiscard]] Array indexed_mask(const Node& node, const Array& index);
  [[noreturn]] void report(ValueId id, std::int64_t gap, const std::string& use) const;

  const Graph& graph_;
  Integers& integers_;
  Plane masks_;
  std::unordered_map<ValueId, std::shared_ptr<const GappedRead>> reads_;
};

/// Whether the op picks or replaces elements of `x` by `index`, without computing with them.
[[nodiscard]] bool moves_by_index(const Node& node);

/// An element of a memory, as in "out[3, 0]".
[[nodiscard]] std::string element_name(const Graph& graph, ValueId memory, const Sizes& shape, std::int64_t position);

}  // namespace tilery::detail
