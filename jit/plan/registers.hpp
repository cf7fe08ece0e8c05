#pragma once

#include <map>
#include <set>
#include <vector>

#include "jit/plan/code.hpp"

namespace tilery::detail {

/// Gives integers and buffers their registers, and emits the arithmetic that fills them.
class Registers {
 public:
  Registers(const Plan& plan, Code& code);

  /// Collects what `emit` emits. The integers that it computes are forgotten afterwards, as the block may not have run.
  template <class Emit>
  Instructions block(const Emit& emit) {
    blocks_.emplace_back();
    emit();
    return close_block();
  }

  /// The registers from outside that `emit` reads.
  template <class Emit>
  std::vector<Register> captures(const Emit& emit) {
    captures_.push_back({.first_own = static_cast<Register>(code_.initial_registers.size())});
    emit();
    const std::set<Register> captured = std::move(captures_.back().registers);
    captures_.pop_back();
    return {captured.begin(), captured.end()};
  }

  void emit(Instruction instruction) { blocks_.back().instructions.push_back(instruction); }
  /// The line that an overflow in the following arithmetic is blamed on.
  void set_location(Location where);

  /// A register that holds the value at this point. The first mention of a symbol or buffer defines its register.
  Register of(Expr e);
  Register of(BufferId buffer);
  ViewCode of(const View& view);
  Register constant(std::int64_t value);
  Register fresh();

  [[nodiscard]] bool knows(Expr symbol) const { return of_expr_[static_cast<std::size_t>(symbol)] != none; }

 private:
  static constexpr Register none = -1;

  struct OpenBlock {
    Instructions instructions{};
    std::vector<Expr> computed{};
  };
  struct Captures {
    Register first_own;
    std::set<Register> registers{};
  };

  Instructions close_block();
  Register read(Register source, bool is_constant = false);
  Register compute(Expr e);
  Register emit_arithmetic(Instruction instruction);

  const Plan& plan_;
  const ExprPool& exprs_;
  Code& code_;
  std::vector<Register> of_expr_, of_buffer_;
  std::map<std::int64_t, Register> constants_;
  std::vector<OpenBlock> blocks_;
  std::vector<Captures> captures_;
};

}  // namespace tilery::detail
