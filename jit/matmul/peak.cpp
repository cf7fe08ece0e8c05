#include "jit/matmul/peak.hpp"

#include <array>
#include <vector>

#include "jit/matmul/micro_kernel.hpp"
#include "jit/matmul/quantized/kernels.hpp"

namespace tilery::detail {
namespace {

double multiply_at_peak(MicroKernels& kernels) {
  constexpr std::int64_t steps = 2048;  // So many that storing the sums does not count.
  constexpr int rounds = 2;             // And so few that an emulator gets through them.
  const PanelFormat format = kernels.format();
  const std::int64_t row_bytes = format.columns * word_bytes;

  // All rows of `a` and all steps of `b` are these same zeros. They start a line in, as VNNI reads a word before `a`.
  alignas(cache_line) static std::array<std::byte, cache_line + steps * word_bytes> zeros{};
  std::vector<std::byte> sums(strip_rows * row_bytes);
  MicroCall call{};
  call.strips = call.blocks = 1;
  call.steps = steps;
  call.b = call.a.data = zeros.data() + cache_line;
  call.out = {sums.data(), row_bytes, 0};
  call.alpha = 1;
  call.cursor = resting_cursor(call);

  const MicroKernel kernel = kernels.get({.rows = strip_rows, .vectors = kernels.traits().panel_vectors});
  for (int round = 0; round < rounds; ++round) kernel(&call);
  return static_cast<double>(2 * format.columns * format.group * steps * strip_rows * rounds);
}

double multiply_at_peak(const quantized::Kernels& kernels, const Coding& coding) {
  constexpr std::int64_t groups = 16;  // Enough that the call does not count, and all in the first cache.
  constexpr int rounds = 16;
  alignas(cache_line) static const std::array<std::byte, 16 << 10> zeros{};
  std::vector<std::byte> sums(kernels.most_rows() * cache_line);
  for (int round = 0; round < rounds; ++round)
    kernels.expanded.back()(zeros.data(), zeros.data(), groups, sums.data(), cache_line);
  return static_cast<double>(2 * groups * coding.group * quantized::panel_columns * kernels.most_rows() * rounds);
}

}  // namespace

PeakLoop peak_loop_for(const MatmulType& type, const Target& target) {
  if (type.b_format != nullptr && !is_float(type.a)) {
    const Coding& coding = type.b_format->coding;
    const quantized::Kernels& kernels = target.quantized_kernels(coding);
    return {message("{}, {}", kernels.name, type.b_format->size.name),
            [&kernels, &coding] { return multiply_at_peak(kernels, coding); }};
  }
  MicroKernels& kernels = target.micro_kernels(type);
  return {kernels.name(), [&kernels] { return multiply_at_peak(kernels); }};
}

}  // namespace tilery::detail
