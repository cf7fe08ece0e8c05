#include "jit/matmul/peak.hpp"

#include <array>
#include <vector>

namespace tilery::detail {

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

}  // namespace tilery::detail
