#pragma once

#include <cstdint>

namespace tilery::detail {

/// When some elements of an op's inputs make it raise an error.
enum class Fails : std::uint8_t { never, on_integers, on_any_dtype };

/// What an op needs of a half float that a step holds in f32. One whose result is no float always sees it rounded.
enum class Sees : std::uint8_t {
  promoted,
  rounded_tensors,   ///< Its result jumps, so it must see the value that a store would write.
  rounded_operands,  ///< The same, and a scalar or a tensor of another dtype is rounded to the promoted dtype too.
};

/// What the passes and the lowering need to know of an op beyond its signature.
struct OpTraits {
  bool is_view = false;  ///< Its results are elements of its input, which strides can usually reach in place.
  Fails fails = Fails::never;
  Sees sees = Sees::promoted;
  bool is_product = false;        ///< Its last step may be a multiplication, which an FMA could take.
  bool keeps_magnitudes = false;  ///< It picks among its operands, or changes only their sign or dtype.
};

}  // namespace tilery::detail
