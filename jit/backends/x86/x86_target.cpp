#include "jit/backends/x86/x86_target.hpp"

#include "jit/backends/x86/matmul_kernels.hpp"
#include "jit/backends/x86/quantized_kernels.hpp"
#include "jit/backends/x86/vector_emitter.hpp"
#include "jit/matmul/matmul.hpp"

namespace tilery::detail {
namespace {

bool has_vnni(X86Vectors vectors) {
  return vectors == X86Vectors::avx512 ? cpu_features().avx512_vnni : cpu_features().avx_vnni;
}

bool has_bf16(X86Vectors vectors) { return vectors == X86Vectors::avx512 && cpu_features().avx512_bf16; }

Multiply best_multiply(const MatmulType& type, X86Vectors vectors) {
  if (is_float(type.a)) {
    const bool pairs = type.dot_instructions && has_bf16(vectors) && type.a == bf16 && type.b == bf16;
    return pairs ? Multiply::bf16_pairs : Multiply::floats;
  }
  if (!type.dot_instructions || !has_vnni(vectors)) return Multiply::i16_pairs;
  return type.a == u8 ? Multiply::u8_quads : Multiply::i8_quads;
}

}  // namespace

X86Target::X86Target(X86Vectors vectors)
    : Target({.name = name_of(vectors),
              .runs_here = vectors == X86Vectors::avx512 ? cpu_features().avx512 : cpu_features().avx2,
              .has_dot_instructions = has_vnni(vectors) || has_bf16(vectors),
              .prefetch_lanes = 256}),
      vectors_(vectors) {}

std::unique_ptr<const lanes::CompiledLoop> X86Target::compile_loop(const lanes::Loop& loop,
                                                                   const std::string& name) const {
  return lanes::compile_for_x86(loop, vectors_, name);
}

MicroKernels& X86Target::micro_kernels(const MatmulType& type) const {
  return x86_micro_kernels(best_multiply(type, vectors_), vectors_);
}

const quantized::Kernels& X86Target::quantized_kernels(const Coding& coding) const {
  return quantized::x86_kernels(coding, vectors_, has_vnni(vectors_));
}

}  // namespace tilery::detail
