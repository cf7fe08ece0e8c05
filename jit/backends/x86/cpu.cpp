#include "jit/backends/x86/cpu.hpp"

#include <dlfcn.h>
#include <xbyak/xbyak_util.h>

#include "jit/support/lasting.hpp"

namespace tilery::detail {
namespace {

// xbyak asks the OS before it reports AVX or AVX-512F, but not for their extensions, so each of those needs its base.
CpuFeatures detect_features() {
  using Xbyak::util::Cpu;
  const Cpu cpu;
  const auto has = [&](auto... features) { return (cpu.has(features) && ...); };
  CpuFeatures found;
  found.avx2 = has(Cpu::tAVX, Cpu::tAVX2, Cpu::tFMA, Cpu::tF16C, Cpu::tBMI2);
  found.avx512 = found.avx2 && has(Cpu::tAVX512F, Cpu::tAVX512BW, Cpu::tAVX512DQ, Cpu::tAVX512VL);
  found.avx_vnni = found.avx2 && has(Cpu::tAVX_VNNI);
  found.avx512_vnni = found.avx512 && has(Cpu::tAVX512_VNNI);
  found.avx512_bf16 = found.avx512 && has(Cpu::tAVX512_BF16);
  constexpr int zen4_family = 0x19;
  found.halves_avx512 = found.avx512 && has(Cpu::tAMD) && cpu.displayFamily == zen4_family;
  // The emulator of `./dev emulate` cannot answer CPUID. If it did, other libraries would use its instructions too.
  if (void* emulate = dlsym(RTLD_DEFAULT, "tilery_emulate_cpu"))
    reinterpret_cast<void (*)(CpuFeatures&)>(emulate)(found);
  return found;
}

}  // namespace

const CpuFeatures& cpu_features() {
  return lasting([] { return detect_features(); });
}

}  // namespace tilery::detail
