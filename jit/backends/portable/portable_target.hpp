#pragma once

#include "jit/backends/portable/matmul_kernels.hpp"
#include "jit/backends/portable/quantized_kernels.hpp"
#include "jit/backends/portable/vector_executor.hpp"
#include "jit/backends/portable/vector_listing.hpp"
#include "jit/matmul/matmul.hpp"
#include "jit/step/target.hpp"

namespace tilery::detail {

/// The back end `highway`, whose code is all compiled ahead of time.
class PortableTarget final : public Target {
 public:
  // An instruction takes a whole strip at once, so the next strip is what to fetch.
  PortableTarget() : Target({.name = "highway", .runs_in_passes = true, .prefetch_lanes = lanes::strip_lanes}) {}

  [[nodiscard]] std::unique_ptr<const lanes::CompiledLoop> compile_loop(const lanes::Loop& loop,
                                                                        const std::string& /*name*/) const override {
    return lanes::compile_for_highway(loop);
  }
  [[nodiscard]] MicroKernels& micro_kernels(const MatmulType& type) const override {
    return portable_micro_kernels(is_float(type.a));
  }
  [[nodiscard]] const quantized::Kernels& quantized_kernels(const Coding& coding) const override {
    return quantized::portable_kernels(coding);
  }
};

}  // namespace tilery::detail
