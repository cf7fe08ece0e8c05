#pragma once

#include <optional>
#include <string>

namespace tilery::detail {

/// The tightest CPU quota on the process's cgroup and its ancestors, v1 or v2, in CPUs and rounded up.
/// `root` is put before each path that is read.
[[nodiscard]] std::optional<int> cpu_quota(const std::string& root = "");

}  // namespace tilery::detail
