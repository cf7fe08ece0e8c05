#pragma once

#include <string>

#include "runtime/array/array.hpp"

namespace tilery::detail {

/// The elements in nested brackets, a row to a line. Of a long dim it shows the start and the end.
[[nodiscard]] std::string elements_text(const Array& array);

struct NonFiniteCount {
  std::int64_t nans = 0;
  std::int64_t infinities = 0;
};
[[nodiscard]] NonFiniteCount count_non_finite(const Array& array);

/// One line with the dtype, shape, any unusual strides, and the range of the elements.
[[nodiscard]] std::string summary_text(const Array& array);

}  // namespace tilery::detail
