#pragma once

#include "jit/vector/dataflow.hpp"

namespace tilery::detail {

/// The floating-point operations that a program does for each element, with two for a multiply-add. Work that is done
/// once for each row, or that no store needs, is not counted.
[[nodiscard]] int count_float_operations(const lanes::Dataflow& flow);

}  // namespace tilery::detail
