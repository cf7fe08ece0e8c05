#include "bench/matmul/peers.hpp"

#ifdef TILERY_HAS_LIBXSMM
#include <libxsmm.h>

namespace tilery::bench {
namespace {

/// One generated kernel for each matrix. It has no cache blocking, so it is only a peer for small ones.
std::vector<Contender> prepare_libxsmm(const Problem& p, int cores) {
  if (!p.is_f32() || p.transpose_a || p.transpose_b || p.m * p.k * p.n > 1 << 26) return {};
  // It is column-major, so it computes the transposed result from the operands in the other order.
  const libxsmm_mmfunction<float> kernel(LIBXSMM_GEMM_FLAG_NONE, static_cast<int>(p.n), static_cast<int>(p.m),
                                         static_cast<int>(p.k), 1.0F, 0.0F, LIBXSMM_GEMM_PREFETCH_NONE);
  if (!kernel) return {};
  const auto run = [&p, kernel, cores, a = p.left.data<float>(), b = p.right.data<float>(),
                    out = p.result.data<float>()] {
    if (p.batch == 1) return kernel(b, a, out);
#ifdef _OPENMP
#pragma omp parallel for num_threads(cores) if (cores > 1)
#endif
    for (std::int64_t i = 0; i < p.batch; ++i) kernel(b + i * p.k * p.n, a + i * p.m * p.k, out + i * p.m * p.n);
  };
  return {{"libxsmm", run, p.operations()}};
}

}  // namespace

Peer libxsmm() { return {"libxsmm", LIBXSMM_VERSION, prepare_libxsmm}; }

}  // namespace tilery::bench
#else
tilery::bench::Peer tilery::bench::libxsmm() { return {"libxsmm"}; }
#endif
