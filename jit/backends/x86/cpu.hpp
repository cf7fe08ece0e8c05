#pragma once

#include <string_view>

namespace tilery::detail {

/// The instruction set that code is generated for.
enum class X86Vectors { avx2, avx512 };

constexpr std::string_view name_of(X86Vectors vectors) { return vectors == X86Vectors::avx512 ? "avx512" : "avx2"; }

/// The instruction sets that this CPU has and whose registers the OS saves.
struct CpuFeatures {
  bool avx2 = false;    ///< With FMA, F16C and BMI2.
  bool avx512 = false;  ///< F, BW, DQ and VL, and all of `avx2`.
  bool avx_vnni = false;
  bool avx512_vnni = false;
  bool avx512_bf16 = false;
  bool halves_avx512 = false;  ///< It computes 512 bits as two halves, and so no faster than AVX2.
};

[[nodiscard]] const CpuFeatures& cpu_features();

}  // namespace tilery::detail
