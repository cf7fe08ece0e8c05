#pragma once

#include <concepts>
#include <cstdint>
#include <optional>

#include "../../dsl/int.hpp"
#include "array.hpp"

namespace tilery {

namespace detail {
/// An f32 array of rank 0. It takes no allocation, as one is reused once nobody holds it.
[[nodiscard]] Array scalar_array(float number);
}  // namespace detail

/// What a kernel is called with: an `Array` for a `Tensor`, an integer for an `Int`, or a float for a rank-0 f32.
struct KernelArgument {
  KernelArgument(const Array& tensor) : array(tensor) {}
  template <std::integral T>
  KernelArgument(T number) : integer(detail::to_int64(number)) {}
  template <std::floating_point T>
  KernelArgument(T number) : array(detail::scalar_array(static_cast<float>(number))) {}

  std::optional<Array> array{};
  std::int64_t integer = 0;
};

}  // namespace tilery
