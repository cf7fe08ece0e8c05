#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "jit/backends/x86/cpu.hpp"
#include "jit/matmul/quantized/layout.hpp"

namespace tilery::detail::quantized {

/// How four codes of `b` meet four of `a`.
enum class Dot : std::uint8_t {
  halves,  ///< Into two sums of 16 bits. They may wrap on the way, since centred codes fit in the end.
  signs,   ///< For codes of 8 bits, whose sums would saturate: `a` takes their signs, and meets their magnitudes.
  vnni,
};

struct KernelShape {
  Coding coding;
  X86Vectors vectors;  ///< AVX-512 only with VNNI.
  Dot dot;
  bool is_packed;
  int rows;
};

struct EmittedKernel {
  std::vector<std::uint8_t> bytes;
  std::size_t data_bytes;  ///< The constants at their end.
};

/// A function of the type `Kernel`.
[[nodiscard]] EmittedKernel emit_kernel(const KernelShape& shape);

}  // namespace tilery::detail::quantized
