#pragma once

#include <memory>

#include "jit/matmul/matmul.hpp"

namespace tilery::detail::quantized {

/// A matmul whose `b` is u8 [..., bytes, n], with blocks of `type.b_format` down each column. `a` is floats, or else u8
/// rows of adjacent `q8_0` blocks as `quantize` writes them. A call has an epilogue, and no other extras.
[[nodiscard]] std::shared_ptr<const MatmulKernel> make_engine(const MatmulType& type, const Target& target);

}  // namespace tilery::detail::quantized
