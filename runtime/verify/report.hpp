#pragma once

#include <string>

#include "../array/array.hpp"
#include "../array/tolerance.hpp"

namespace tilery {

/// The verdict of a comparison. docs/debugging.md shows both forms.
struct Report {
  bool passed = true;
  std::string text{};  ///< What is wrong and where. Empty if nothing is.
  std::string json{};  ///< The same as a JSON array, with an object for each tensor that is wrong.
};

/// Dtypes and shapes must be equal. Strides may differ.
[[nodiscard]] Report compare(const Array& got, const Array& golden, const Tolerance& tolerance = {});

}  // namespace tilery
