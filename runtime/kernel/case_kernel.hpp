#pragma once

#include "runtime/cases/case.hpp"
#include "runtime/kernel/kernel.hpp"

namespace tilery::detail {

/// A new kernel with the case's options.
[[nodiscard]] inline Kernel kernel_of(const Case& loaded) {
  Kernel kernel(loaded.source);
  for (const auto& [name, value] : loaded.options) kernel.set_option(name, value);
  return kernel;
}

}  // namespace tilery::detail
