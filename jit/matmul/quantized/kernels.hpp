// The contract between the quantised engine and each back end's integer micro-kernels.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "jit/matmul/quantized/layout.hpp"
#include "jit/step/target.hpp"

namespace tilery::detail::quantized {

/// Adds a strip of `a` times a panel of `b` to the f32 `sums`, whose rows lie `stride` bytes apart. `groups` is
/// positive and fills whole blocks. Each sum takes its groups in order, and by the same arithmetic in each kernel of a
/// back end, so results do not depend on how the work was cut.
using Kernel = void (*)(const std::byte* a, const std::byte* b, std::int64_t groups, std::byte* sums,
                        std::int64_t stride);

/// A back end's micro-kernels for one coding. They live as long as the process.
struct Kernels {
  std::string name;
  /// A row's `first_sum` is the sum of its codes times minus this, which is what the kernels' codes are too large by.
  int excess = 0;
  /// It is then two i16: for the first two bytes of each word, and for the last two.
  bool sums_in_halves = false;
  std::vector<Kernel> expanded{};  ///< For strips of 1 row, 2 rows and so on.
  std::vector<Kernel> packed{};    ///< Likewise, or none.
  std::vector<MachineCode> machine_code{};

  [[nodiscard]] int most_rows() const { return static_cast<int>(expanded.size()); }
};

}  // namespace tilery::detail::quantized
