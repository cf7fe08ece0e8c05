#pragma once

#include "dsl/graph.hpp"

namespace tilery::detail {

/// Saves the copy that a `pad` of memory would make, if only elementwise ops read it, whole or in large slices:
///     slice(pad(x)) * w   =>   masked_pad(slice(x)) * w
/// The pad of a computed value stays, since that value is computed straight into the padded memory.
[[nodiscard]] Graph mask_pads(Graph graph);

}  // namespace tilery::detail
