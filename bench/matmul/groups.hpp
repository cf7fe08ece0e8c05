#pragma once

#include <vector>

#include "bench/matmul/peers.hpp"
#include "bench/support/suite.hpp"

namespace tilery::bench {

/// Whole-tensor products beside the peers and the hardware's limits.
void measure_products(Suite& suite, const std::vector<Peer>& peers, int cores);

/// Kernels that users write as loops over tiles.
void measure_tile_loops(Suite& suite, int cores);

/// Block-quantised weights: one row against the read bandwidth, and a prompt against the FMA peak.
void measure_quantized(Suite& suite, int cores);

}  // namespace tilery::bench
