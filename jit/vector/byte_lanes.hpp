// Arithmetic on bytes, four to a lane.
#pragma once

#include <memory>
#include <optional>

#include "jit/vector/dataflow.hpp"
#include "jit/vector/kernel.hpp"

namespace tilery::detail::lanes {

/// A program that does for each i32 of its operands what `flow` does for each of those four adjacent bytes. An operand
/// that is the same along a row stays as it is. Nothing if an operand is wider, or an op has no such form.
[[nodiscard]] std::optional<VectorProgram> pack_bytes(const Dataflow& flow);

/// Runs `packed` on the whole words of each aligned row, and `plain` on all else.
[[nodiscard]] std::shared_ptr<const VectorKernel> with_byte_lanes(const Dataflow& flow,
                                                                  std::shared_ptr<const VectorKernel> plain,
                                                                  std::shared_ptr<const VectorKernel> packed);

}  // namespace tilery::detail::lanes
