// Matmul through the public API, beside oneDNN, OpenBLAS and libxsmm.
#include "bench/matmul/groups.hpp"

int main(int argc, char** argv) {
  using namespace tilery::bench;
  return Suite::run("matmul", argc, argv, [](Suite& suite) {
    std::vector<Peer> present;
    for (const Peer& peer : {onednn(), openblas(), libxsmm()}) {
      suite.add_peer(peer.name, peer.version, "micromamba install -p .cache/peers -c conda-forge " + peer.package);
      if (peer.prepare != nullptr) present.push_back(peer);
    }
    for (const int cores : suite.core_counts()) {
      measure_products(suite, present, cores);
      measure_tile_loops(suite, cores);
    }
  });
}
