#pragma once

#include <cstdint>

namespace tilery::detail {

/// When some elements of an op's inputs make it raise an error.
enum class Fails : std::uint8_t { never, on_integers, on_any_dtype };

/// What the passes and the lowering need to know of an op beyond its signature.
struct OpTraits {
  bool is_view = false;  ///< Its results are elements of its input, which strides can usually reach in place.
  Fails fails = Fails::never;
};

}  // namespace tilery::detail
