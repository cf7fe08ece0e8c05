#pragma once

#include "jit/backends/x86/vector_registers.hpp"

namespace tilery::detail::lanes {

/// Emits the arithmetic nodes. On AVX-512 too, a mask lives in a vector register between nodes.
class PrimitiveEmitter {
 public:
  PrimitiveEmitter(VectorAssembler& code, VectorRegisters& registers) : code_(code), registers_(registers) {}

  [[nodiscard]] Vector emit(const Node& node);

  /// An op of two arguments. `result` may be either of them.
  void binary(Op op, const Vector& result, const Vector& a, const Xbyak::Operand& b);

 private:
  void unary(const Node& node, const Vector& result, const Vector& a);
  void multiply_high(const Vector& result, const Vector& a, const Xbyak::Operand& b);
  void compare(Op op, const Vector& result, const Vector& a, const Xbyak::Operand& b);
  void round(Rounding rounding, const Vector& result, const Vector& a);
  void round_to_bf16(const Vector& result, const Vector& a);
  Vector multiply_add(const Node& node);
  Vector select(const Node& node);

  /// Calls `compute`, and then sets all bits of the lanes of `result` where `a` or `b` was NaN.
  template <class Compute>
  void keeping_nan(const Vector& result, const Vector& a, const Xbyak::Operand& b, const Compute& compute);

  VectorAssembler& code_;
  VectorRegisters& registers_;
};

}  // namespace tilery::detail::lanes
