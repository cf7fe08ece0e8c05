// The rewrites around `attention`. patterns.hpp says what they keep.
#pragma once

#include "jit/passes/pattern_matcher.hpp"

namespace tilery::detail::patterns {

/// softmax(mask(scale(q @ kᵀ))) @ v   =>   attention(q, k, v)
[[nodiscard]] Rewrite attention_in_primitives();

/// attention(q, repeat_heads(k), repeat_heads(v))   =>   attention(q, k, v)
[[nodiscard]] Rewrite repeated_heads();

}  // namespace tilery::detail::patterns
