#include "bench/support/limits.hpp"

#include <sys/mman.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "dsl/error.hpp"
#include "runtime/device/device_core.hpp"
#if TILERY_X86
#include <xbyak/xbyak.h>

#include "jit/backends/x86/cpu.hpp"
#endif

namespace tilery::bench {
namespace {

/// Runs `task(index)` for as many indices as there are cores, on Tilery's own threads.
template <class Task>
std::function<void()> on_each_core(int cores, Task task) {
  return [cores, task] {
    const detail::Launch launch(Device(), cores);
    launch.core().for_each(cores, [&](detail::Core& /*core*/, std::int64_t index) { task(index); });
  };
}

std::shared_ptr<std::byte> touched_buffer(std::size_t bytes) {
  constexpr std::size_t huge_page = 2 << 20;
  const std::size_t whole = (bytes / huge_page + 1) * huge_page;
  std::shared_ptr<std::byte> buffer(static_cast<std::byte*>(std::aligned_alloc(huge_page, whole)), std::free);
  if (!buffer) throw Error("out of memory for a buffer of {} bytes", bytes);
#ifdef MADV_HUGEPAGE
  madvise(buffer.get(), whole, MADV_HUGEPAGE);
#endif
  std::memset(buffer.get(), 1, whole);
  return buffer;
}

/// One load brings in a whole cache line. A core needs several streams to keep the memory busy.
void read_lines(const volatile std::byte* data, std::size_t bytes) {
  constexpr std::size_t streams = 4;
  const std::size_t length = bytes / streams;
  for (std::size_t place = 0; place < length; place += 64) {
#pragma GCC unroll 4
    for (std::size_t stream = 0; stream < streams; ++stream) {
      [[maybe_unused]] const std::byte loaded = data[stream * length + place];
    }
  }
}

#if TILERY_X86
class PeakLoop : Xbyak::CodeGenerator {
 public:
  static constexpr int trips = 100'000;
  static constexpr int sums = 12;

  PeakLoop(bool integers, bool avx512) : CodeGenerator(4096, Xbyak::DontSetProtectRWE) {
    const auto vector = [avx512](int index) {
      return avx512 ? Xbyak::Xmm(Xbyak::Zmm(index)) : Xbyak::Xmm(Xbyak::Ymm(index));
    };
    const Xbyak::Xmm left = vector(sums), right = vector(sums + 1), product = vector(sums + 2);
    Xbyak::Label again;
    vzeroall();
    mov(eax, trips);
    align(64);
    L(again);
    for (int sum = 0; sum < sums; ++sum) {
      if (integers) {
        vpmaddwd(product, left, right);
        vpaddd(vector(sum), vector(sum), product);
      } else {
        vfmadd231ps(vector(sum), left, right);
      }
    }
    dec(eax);
    jnz(again);
    vzeroupper();
    ret();
    setProtectModeRE();
  }

  void run() const { getCode<void (*)()>()(); }
};
#endif

std::optional<Contender> peak([[maybe_unused]] std::string_view name, [[maybe_unused]] int cores) {
#if TILERY_X86
  const detail::CpuFeatures& cpu = detail::cpu_features();
  if (cpu.avx2) {
    const bool integers = name == vpmaddwd_peak_name;
    const auto loop = std::make_shared<PeakLoop>(integers, cpu.avx512);
    const double products = (cpu.avx512 ? 16 : 8) * (integers ? 2 : 1);
    return Contender{std::string(name), on_each_core(cores, [loop](std::int64_t /*index*/) { loop->run(); }),
                     2 * products * PeakLoop::sums * PeakLoop::trips * cores};
  }
#endif
  return std::nullopt;
}

}  // namespace

std::optional<Contender> fma_peak(int cores) { return peak(fma_peak_name, cores); }

std::optional<Contender> vpmaddwd_peak(int cores) { return peak(vpmaddwd_peak_name, cores); }

Contender read_bandwidth(std::size_t bytes, int cores) {
  const auto read = [buffer = touched_buffer(bytes), share = bytes / cores](std::int64_t index) {
    read_lines(buffer.get() + index * share, share);
  };
  return {std::string(read_bandwidth_name), on_each_core(cores, read), static_cast<double>(bytes)};
}

Contender copy_bandwidth(std::size_t bytes, int cores) {
  const auto copy = [buffer = touched_buffer(bytes), half = bytes / 2, share = bytes / 2 / cores](std::int64_t index) {
    std::memcpy(buffer.get() + half + index * share, buffer.get() + index * share, share);
  };
  return {std::string(copy_bandwidth_name), on_each_core(cores, copy), static_cast<double>(bytes)};
}

}  // namespace tilery::bench
