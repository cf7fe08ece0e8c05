#pragma once

#include <algorithm>
#include <cstring>
#include <tilery/tilery.hpp>

namespace tilery::test {

/// Enough elements for a vector step to be split over the cores.
inline constexpr std::int64_t many = 1 << 17;

inline Kernel add_one() {
  return jit("add_one", [](const Tensor& x) { return x + 1; }, {input("x", {Dynamic})});
}

inline bool all_are(const Array& array, float value) {
  const float* first = array.data<float>();
  return *first == value && std::memcmp(first, first + 1, (array.size() - 1) * sizeof(float)) == 0;
}

inline bool same_bits(const Array& a, const Array& b) {
  return a.shape() == b.shape() && a.dtype() == b.dtype() &&
         std::memcmp(a.raw_data(), b.raw_data(), a.size() * size_of(a.dtype())) == 0;
}

}  // namespace tilery::test
