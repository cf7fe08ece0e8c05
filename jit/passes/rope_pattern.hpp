#pragma once

#include "jit/passes/pattern_matcher.hpp"

namespace tilery::detail::patterns {

/// Rope as models spell it, where the pieces are `-back(x)` and `front(x)`:
///     x * cos + cat(p, q) * sin   =>   cat(front(x) * front(cos) + p * front(sin), the same with the backs and q)
/// The rotated copy is then never made. It holds for any pieces, so none is looked at.
[[nodiscard]] Rewrite rope_by_pieces();

}  // namespace tilery::detail::patterns
