#pragma once

#include "dsl/signature.hpp"

namespace tilery::detail {

inline constexpr OpParameter masked_pad_parameters[] = {{"x"}, {"before", Takes::extents}, {"value"}};

/// A `pad` that its reader does as it loads. `before` has an entry for each dim, and `value` is a tensor of rank 0. A
/// dim of the result whose extent is the constant 1 has no padding. Only `mask_pads` makes it.
inline constexpr OpSignature masked_pad_op{.name = "masked_pad", .parameters = masked_pad_parameters};

}  // namespace tilery::detail
