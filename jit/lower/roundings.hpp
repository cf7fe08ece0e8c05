#pragma once

#include <set>
#include <span>

#include "jit/lower/group.hpp"

namespace tilery::detail {

/// The half floats of a step that may not stay in f32: those that it stores, and those that an op whose result jumps
/// looks at. All their users get the rounded value, so that `y` cannot be infinite where `isinf(y)` is false.
[[nodiscard]] std::set<const Term*> terms_to_round(std::span<const Term* const> terms, std::span<const Output> outputs);

}  // namespace tilery::detail
