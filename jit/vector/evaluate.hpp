#pragma once

#include <cstdint>

#include "jit/vector/node.hpp"

namespace tilery::detail::lanes {

/// One lane of an arithmetic primitive, for folding constants. An op that has an immediate takes it as `b`.
[[nodiscard]] std::uint32_t evaluate(Op op, std::uint32_t a, std::uint32_t b, std::uint32_t c);

}  // namespace tilery::detail::lanes
