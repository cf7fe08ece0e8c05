// What a test can learn from the plan of a kernel, under the options that hold.
#pragma once

#include <algorithm>
#include <string>

#include "runtime/kernel/inspection.hpp"
#include "runtime/kernel/variant.hpp"
#include "tests/support/everywhere.hpp"

/// It lives as long as the kernel.
inline const tilery::detail::Plan& plan_of(const tilery::Kernel& kernel, const Everywhere::Arguments& args) {
  return tilery::detail::compile_without_packing(kernel, args)->executable.value().plan();
}

/// The tensors that lie in memory between steps.
inline std::int64_t count_intermediates(const tilery::detail::Plan& plan) {
  using Buffer = tilery::detail::Buffer;
  return std::ranges::count_if(plan.buffers, [](const Buffer& buffer) {
    return buffer.kind == Buffer::Kind::local || buffer.kind == Buffer::Kind::workspace;
  });
}

/// The back ends that have plans.
inline std::vector<std::string> compiling_backends() {
  std::vector<std::string> names = backend_names();
  std::erase(names, "interpreter");
  return names;
}
