// What the command and the tests see of a kernel beyond its public methods.
#pragma once

#include <memory>
#include <vector>

#include "jit/step/target.hpp"
#include "runtime/kernel/kernel.hpp"

namespace tilery::detail {

struct Variant;

/// What would run for these arguments, under the options that hold now. Compiles if need be, but packs nothing.
std::shared_ptr<const Variant> compile_without_packing(const Kernel& kernel, ArgumentSpan args);

/// Each piece once. It lives as long as the kernel keeps that variant.
[[nodiscard]] std::vector<MachineCode> machine_code(const Kernel& kernel, ArgumentSpan args);

}  // namespace tilery::detail
