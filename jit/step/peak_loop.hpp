#pragma once

#include <functional>
#include <string>

namespace tilery::detail {

/// Runs one whole register block of a product for some microseconds, with no memory to wait for. Timing that gives the
/// peak of whatever instructions the product multiplies with.
struct PeakLoop {
  std::string name;             ///< Such as "avx512 VNNI".
  std::function<double()> run;  ///< Gives its operations, where a multiply-add counts as two.
};

}  // namespace tilery::detail
