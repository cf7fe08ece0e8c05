#pragma once

#include <cstdint>

#if defined(__x86_64__)
#include <xmmintrin.h>
#elif !defined(__aarch64__)
#include <cfenv>
#endif

namespace tilery::detail {

/// Gives this thread IEEE arithmetic for a scope: ties to even, subnormals kept, no traps. Then puts back its mode.
class DefaultFloatMode {
 public:
  DefaultFloatMode() : callers_(read()) {
    if ((callers_ & ~sticky_flags) != standard) write(standard);
  }
  ~DefaultFloatMode() {
    if (read() != callers_) write(callers_);
  }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;

 private:
#if defined(__x86_64__)
  static constexpr std::uint64_t standard = 0x1f80;
  static constexpr std::uint64_t sticky_flags = 0x3f;
  static std::uint64_t read() { return _mm_getcsr(); }
  static void write(std::uint64_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }
#elif defined(__aarch64__)
  static constexpr std::uint64_t standard = 0;
  static constexpr std::uint64_t sticky_flags = 0;
  static std::uint64_t read() {
    std::uint64_t mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void write(std::uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#else
  static constexpr std::uint64_t standard = FE_TONEAREST;
  static constexpr std::uint64_t sticky_flags = 0;
  static std::uint64_t read() { return std::fegetround(); }
  static void write(std::uint64_t mode) { std::fesetround(static_cast<int>(mode)); }
#endif

  std::uint64_t callers_;
};

}  // namespace tilery::detail
