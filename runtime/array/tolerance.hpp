#pragma once

namespace tilery {

/// An element passes when `|got - golden| <= atol + rtol * |golden|`. NaN equals NaN, and an infinity only itself.
struct Tolerance {
  double rtol = 0;
  double atol = 0;
  double max_mismatch = 0;  ///< The share of the elements that may fail.
};

}  // namespace tilery
