// A vector step from its making until the plan is final. Until then loops may add dims to its operands.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "jit/plan/plan.hpp"
#include "jit/vector/dataflow.hpp"

namespace tilery::detail {

struct VectorWork {
  enum class Order : std::uint8_t {
    none,
    sequence,    ///< The first dim of all operands counts iterations, each of which runs the parts in turn.
    recurrence,  ///< A sequence of one part without reductions, in which no two operands share memory that is written.
  };

  /// A program and its share of the step's operands, which have equal extents.
  struct Part {
    lanes::Dataflow flow;
    bool reduces;  ///< Along the last dim.
  };

  std::vector<Part> parts;
  Order order = Order::none;
  bool can_fail = false;
  std::optional<std::int64_t> task_elements{};

  /// Where the dims of one iteration begin.
  [[nodiscard]] std::size_t first_dim() const { return order == Order::none ? 0 : 1; }
};

/// Gives each vector step its final dims and its code.
void compile_vector_steps(Plan& plan);

}  // namespace tilery::detail
