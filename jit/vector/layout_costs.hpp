#pragma once

#include <cstdint>
#include <span>

#include "jit/step/target.hpp"
#include "jit/vector/call.hpp"
#include "jit/vector/dataflow.hpp"

namespace tilery::detail::lanes {

/// Estimates whether lanes should go along the rows or the columns. That changes the order of a sum, so it goes by
/// extents and strides and the back end alone, never by the cores or their load.
class LayoutCosts {
 public:
  LayoutCosts(const Dataflow& flow, std::span<const OperandUse> uses, const Target& target);

  /// The work for one vector of elements, in the units of `cost_of`.
  [[nodiscard]] std::int64_t per_vector() const { return per_vector_; }

  /// By the declared strides.
  [[nodiscard]] bool prefers_rows(std::int64_t rows, std::int64_t columns) const;

  /// Keeps to the `usual` answer unless the other is clearly better.
  [[nodiscard]] bool prefers_rows(const Call& call, bool usual) const;

  /// The operands that are not adjacent along the lanes.
  [[nodiscard]] int gathered(const Call& call, bool along_rows) const;

 private:
  [[nodiscard]] bool is_swept(std::size_t operand, bool along_rows) const;
  [[nodiscard]] std::int64_t cost(std::int64_t rows, std::int64_t columns, int gathered, bool along_rows) const;

  std::span<const OperandUse> uses_;
  std::int64_t per_vector_ = 2;
  std::int64_t reductions_;
  bool in_passes_;
};

}  // namespace tilery::detail::lanes
