#pragma once

#include <memory>

#include "jit/matmul/matmul.hpp"

namespace tilery::detail::quantized {

/// A matmul that has an epilogue, no alpha and no addend. Its `b` is one of these:
///  - u8 [..., bytes, n], with blocks of `type.b_format` down each column. `a` is floats, or else rows of adjacent
///  `q8_0`
///    blocks as `quantize` writes them.
///  - Codes in groups. `a` is floats, and `b_scale` and `b_offset` are [..., groups, n] of floats or bytes.
[[nodiscard]] std::shared_ptr<const MatmulKernel> make_engine(const MatmulType& type, const Target& target);

}  // namespace tilery::detail::quantized
