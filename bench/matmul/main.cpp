// Matmul through the public API, beside oneDNN, OpenBLAS and libxsmm.
#include "bench/matmul/groups.hpp"

int main(int argc, char** argv) {
  using namespace tilery::bench;
  return Suite::run("matmul", argc, argv, [](Suite& suite) {
    // The package of libxsmm 2.0 needs a newer glibc than Debian 12 has.
    const std::string install = "micromamba create -y -p .cache/matmul -c conda-forge onednn openblas libxsmm=1.17";
    std::vector<Peer> present;
    for (const Peer& peer : {onednn(), openblas(), libxsmm()}) {
      suite.add_peer(peer.name, peer.version, install);
      if (peer.prepare != nullptr) present.push_back(peer);
    }
    for (const int cores : suite.core_counts()) {
      measure_products(suite, present, cores);
      measure_tile_loops(suite, cores);
      measure_quantized(suite, cores);
    }
  });
}
