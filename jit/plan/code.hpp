// A plan as the executor runs it: flat instructions over a file of 64-bit registers, which hold integers and addresses.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "jit/plan/plan.hpp"

namespace tilery::detail {

using Register = std::int32_t;

enum class Opcode : std::uint8_t {
  copy,        ///< result = a
  add_scaled,  ///< result = a + b * c
  evaluate,    ///< result = a `kind` b
  check,       ///< Unless a: fail with `checks[entry]`.
  item,        ///< result = the element of `items[entry]`.
  place,       ///< result = the address of the local buffer `entry`, of which a bytes are used.
  reserve,     ///< result = the address of the workspace buffer `entry`, with at least a bytes.
  step,        ///< Runs `steps[entry]`. The next three likewise.
  loop,
  choice,
  overlap,
};

struct Instruction {
  Opcode opcode;
  ExprKind kind = ExprKind::sum;
  Register result = 0, a = 0, b = 0, c = 0;
  std::int32_t entry = 0;  ///< For arithmetic, the line in `locations` that an overflow is blamed on.
};

using Instructions = std::vector<Instruction>;

struct ViewCode {
  Register base;
  Register offset;
  int element_bytes;  ///< 1 for a view without a buffer, whose base is 0.
  DType dtype;
  int rank;
  std::array<Register, max_step_rank> extents{}, strides{};
};

struct CheckCode {
  const Node* node;
  Instructions explanation{};  ///< Computes the values of the message, on failure only.
  std::vector<Register> values{};
};

struct ItemCode {
  const Item* item;
  ViewCode view;
};

struct StepCode {
  const Step* step = nullptr;
  std::vector<ViewCode> operands{};
  int constant = -1;  ///< The argument that `Step::constant` is.
};

struct BatchCode {
  Register count;
  std::int64_t most;  ///< That `count` may be.
  Instructions sizing{};
  Register size = 0;
  Instructions marking{};
  std::vector<Register> marks{};  ///< What is steady, and then what each of the slopes is of.
  std::vector<Register> slopes{};
};

struct LoopCode {
  struct Level {
    Register trips, counter, index;
  };

  const LoopNest* nest;
  std::vector<Level> levels{};
  Instructions indices{};  ///< Computes the user's indices from the counters, for an observer.
  Instructions body{};
  double iteration_ns = 0;
  std::vector<Register> captures{};  ///< Of a parallel loop: what another core's registers must start with.
  std::optional<BatchCode> batch{};
};

struct ChoiceCode {
  Instructions when_true, when_false;
};

struct OverlapCode {
  const Overlap* overlap;
  std::vector<Instructions> parts{};
};

/// A register that starts as an argument's address, integer, extent or stride.
struct RegisterInput {
  enum class Kind : std::uint8_t { address, integer, extent, stride };
  Register target;
  Kind kind;
  int argument;
  int dim = 0;
};

/// It points into its plan.
struct Code {
  const Plan* plan = nullptr;
  std::vector<std::int64_t> initial_registers{};
  std::vector<RegisterInput> inputs{};

  /// Makes the checks that need only the arguments, and computes the extents of the returned tensors.
  Instructions result_shapes{};
  std::vector<std::vector<Register>> result_extents{};

  Instructions body{};
  std::vector<Location> locations{};
  std::vector<CheckCode> checks{};
  std::vector<ItemCode> items{};
  std::vector<StepCode> steps{};
  std::vector<LoopCode> loops{};
  std::vector<ChoiceCode> choices{};
  std::vector<OverlapCode> overlaps{};
};

/// Each integer is computed where it is first needed. None is hoisted, so one that is never reached never overflows.
[[nodiscard]] Code encode(const Plan& plan);

}  // namespace tilery::detail
