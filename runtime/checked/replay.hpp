// Goes through a traced graph as one run did, but computes nothing: it follows only which elements are read and
// written. So its reports are in the user's lines and indices, whatever the compiler fused, copied or dropped.
#pragma once

#include "runtime/checked/steering.hpp"
#include "runtime/source/kernel_source.hpp"

namespace tilery::detail {

enum class ReplayEnd {
  complete,       ///< No fault.
  cut_short,      ///< No fault up to where the run failed.
  needs_indices,  ///< An op indexes a tensor that is partly written, and the steering has no indices.
};

/// Throws at the first read of memory never written, access out of bounds, or race in a `.parallel` loop, and at the
/// end if an output has an element never written. It uses only the extents and scalars of `args`.
[[nodiscard]] ReplayEnd replay_accesses(const Graph& graph, ArgumentSpan args, const Steering& steering);

}  // namespace tilery::detail
