#pragma once

#include <concepts>
#include <cstdint>
#include <optional>

#include "../../dsl/int.hpp"
#include "array.hpp"

namespace tilery {

/// What a kernel is called with: an `Array` for a `Tensor`, an integer for an `Int`, or a float for a rank-0 f32.
struct KernelArgument {
  KernelArgument(const Array& tensor) : array(tensor) {}
  template <std::integral T>
  KernelArgument(T number) : integer(detail::to_int64(number)) {}
  template <std::floating_point T>
  KernelArgument(T number) : array(Array::empty({}, f32)) {
    *array->data<float>() = static_cast<float>(number);
  }

  std::optional<Array> array{};
  std::int64_t integer = 0;
};

}  // namespace tilery
