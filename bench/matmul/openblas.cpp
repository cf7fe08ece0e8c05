#include "bench/matmul/peers.hpp"

#ifdef TILERY_HAS_OPENBLAS
#include <cblas.h>

namespace tilery::bench {
namespace {

std::vector<Contender> prepare_openblas(const Problem& p, int cores) {
  if (!p.is_f32()) return {};
  openblas_set_num_threads(cores);
  const auto run = [&p, a = p.left.data<float>(), b = p.right.data<float>(), out = p.result.data<float>()] {
    const auto m = static_cast<blasint>(p.m), k = static_cast<blasint>(p.k), n = static_cast<blasint>(p.n);
    if (m == 1 && p.batch == 1) {  // Its sgemm would pack all of `b` for the one row.
      const blasint rows = p.transpose_b ? n : k, columns = p.transpose_b ? k : n;
      return cblas_sgemv(CblasRowMajor, p.transpose_b ? CblasNoTrans : CblasTrans, rows, columns, 1, b, columns, a, 1,
                         0, out, 1);
    }
    for (std::int64_t i = 0; i < p.batch; ++i) {
      cblas_sgemm(CblasRowMajor, p.transpose_a ? CblasTrans : CblasNoTrans, p.transpose_b ? CblasTrans : CblasNoTrans,
                  m, n, k, 1, a + i * m * k, p.transpose_a ? m : k, b + i * k * n, p.transpose_b ? k : n, 0,
                  out + i * m * n, n);
    }
  };
  return {{"OpenBLAS", run, p.operations()}};
}

}  // namespace

Peer openblas() {
  const std::string_view config = openblas_get_config();  // "OpenBLAS 0.3.21 DYNAMIC_ARCH ..."
  const std::string_view rest = config.substr(config.find(' ') + 1);
  const std::string version = std::string(rest.substr(0, rest.find(' '))) + " for " + openblas_get_corename();
  return {"OpenBLAS", version, prepare_openblas};
}

}  // namespace tilery::bench
#else
tilery::bench::Peer tilery::bench::openblas() { return {"OpenBLAS"}; }
#endif
