#pragma once

#include <array>
#include <optional>
#include <vector>

#include "jit/backends/x86/vector_assembler.hpp"
#include "jit/vector/loop.hpp"

namespace tilery::detail::lanes {

/// How a loop shares the vector registers.
struct RegisterPlan {
  static constexpr int max_copies = 4;

  int copies = 1;             ///< Vectors that go through the body side by side, to hide its latency.
  int accumulators = 1;       ///< For each reduction.
  std::vector<int> pinned{};  ///< Reductions and values from outside the body that keep their registers.

  /// If it is not 0, runs of the usual inner count get straight code for their few vectors, the last maybe a tail.
  int usual_vectors = 0;
  std::vector<int> held_streams{};  ///< Carried streams that such a run keeps in registers, from `available` on.
  int available = 0;
};

/// With several `rows` side by side, copy `c` belongs to row `c % rows`, and each row has an accumulator.
[[nodiscard]] RegisterPlan plan_registers(const Loop& loop, int vector_count, int lanes, int rows);

/// The last operand of an instruction, which may be a register or memory.
class AnyOperand {
 public:
  explicit AnyOperand(const Vector& in_register) : register_(in_register) {}
  explicit AnyOperand(const Xbyak::Address& in_memory) : memory_(in_memory) {}

  operator const Xbyak::Operand&() const {  // NOLINT(google-explicit-constructor)
    if (memory_) return *memory_;
    return register_;
  }

 private:
  Vector register_;
  std::optional<Xbyak::Address> memory_;
};

/// Finds registers for the values of a loop as its nodes are emitted, and spills to the stack when there are too few.
/// Each register that it gives out is safe until `finish`. Spills are code, so ask for registers before any branch.
class VectorRegisters {
 public:
  VectorRegisters(VectorAssembler& code, const Loop& loop, const RegisterPlan& plan);

  /// Values are named by their node. For those of the body, this says which copy is meant.
  void start(int node, int copy, int copies = 1);

  [[nodiscard]] Vector in_register(int node);
  [[nodiscard]] AnyOperand anywhere(int node);
  [[nodiscard]] Vector temporary();

  /// A constant that is no node, because only some instructions need it.
  [[nodiscard]] AnyOperand table(const std::vector<std::uint32_t>& words);
  [[nodiscard]] AnyOperand constant(std::uint32_t bits) { return table(std::vector(code_.lanes, bits)); }

  /// A register with the value, that one instruction may replace by its result.
  [[nodiscard]] Vector overwritable(int node);

  [[nodiscard]] bool is_in_register(int node) const { return values_[value_of(node)].index != none; }

  /// Whether this is the last use of a value.
  [[nodiscard]] bool dies(int node) const { return !values_[value_of(node)].lasts && last_uses_[node] == node_; }

  /// Gives the node at hand its value, if it has one, and frees what is no longer needed.
  void finish(const std::optional<Vector>& result = std::nullopt);

  /// Before a branch or a label between nodes. Until then, values that last may be held in unpinned registers too.
  void drop_copies();

  /// Whether a function call must preserve a register.
  [[nodiscard]] bool is_in_use(int index) const { return index >= available_ || holders_[index] != none; }

 private:
  struct Value {
    int index = none;  ///< Of its register.
    std::optional<Xbyak::RegExp> home{};
    int wanted_by = none;  ///< For a table, the last node that asked for it.
    bool lasts = false;    ///< Beyond its section. It then has a pinned register or a home.
  };

  [[nodiscard]] int value_of(int node) const;
  [[nodiscard]] Vector load(int value);
  [[nodiscard]] AnyOperand operand(int value);
  [[nodiscard]] int next_use(int value) const;
  [[nodiscard]] int cheapest_register() const;
  void spill(int index);
  void release(int node);
  void keep(Value& value, const Vector& result);

  VectorAssembler& code_;
  const Loop& loop_;
  int accumulators_;
  std::vector<int> last_uses_;
  std::vector<std::pair<int, int>> uses_;  ///< Sorted pairs of a node and one that reads it.
  std::vector<Value> values_;              ///< Each copy of each node, and then the tables.
  std::map<std::vector<std::uint32_t>, int> tables_;
  std::vector<Xbyak::RegExp> free_homes_;
  std::array<int, 32> holders_{};  ///< The value in each register.
  std::uint32_t locked_ = 0;
  int available_, unpinned_;
  int node_ = 0, copy_ = 0, copies_ = 1;
};

}  // namespace tilery::detail::lanes
