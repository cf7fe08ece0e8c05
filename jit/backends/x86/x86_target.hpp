#pragma once

#include "jit/backends/x86/cpu.hpp"
#include "jit/step/target.hpp"

namespace tilery::detail {

/// The back ends `avx2` and `avx512`, which generate their code with xbyak.
class X86Target final : public Target {
 public:
  explicit X86Target(X86Vectors vectors);

  [[nodiscard]] std::unique_ptr<const lanes::CompiledLoop> compile_loop(const lanes::Loop& loop,
                                                                        const std::string& name) const override;
  /// Those with the fastest way to multiply this type that the CPU has.
  [[nodiscard]] MicroKernels& micro_kernels(const MatmulType& type) const override;
  [[nodiscard]] const quantized::Kernels& quantized_kernels(const Coding& coding) const override;

 private:
  X86Vectors vectors_;
};

}  // namespace tilery::detail
