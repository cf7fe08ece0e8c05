// Each peer's file compiles to an absent peer unless CMake found its library.
#pragma once

#include <string>
#include <vector>

#include "bench/matmul/problem.hpp"
#include "bench/support/race.hpp"

namespace tilery::bench {

struct Peer {
  std::string name;
  std::string version{};

  /// Its ways to solve a problem on that many cores, if it has any. Null if it is absent.
  std::vector<Contender> (*prepare)(const Problem& problem, int cores) = nullptr;
};

[[nodiscard]] Peer onednn();
[[nodiscard]] Peer openblas();
[[nodiscard]] Peer libxsmm();

/// `dnnl_sgemm` on dense row-major matrices, or null without oneDNN.
using Sgemm = void (*)(std::int64_t m, std::int64_t k, std::int64_t n, const float* a, const float* b, float* out);
[[nodiscard]] Sgemm onednn_sgemm(int cores);

}  // namespace tilery::bench
