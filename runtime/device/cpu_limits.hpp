// What the operating system lets this process use.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace tilery::detail {

/// The CPUs in the affinity mask of the main thread. The calling thread's own may be narrower, as under OpenMP.
[[nodiscard]] std::vector<int> allowed_cpus();

/// Lets the calling thread run on `cpus`, if the system agrees.
void run_this_thread_on(const std::vector<int>& cpus);

/// Has the system put the calling thread on another of its CPUs, if there is one. It may come back later.
void move_this_thread_from(int cpu);

/// The tightest CPU quota on the process's cgroup and its ancestors, v1 or v2, in CPUs and rounded up.
/// `root` is put before each path that is read.
[[nodiscard]] std::optional<int> cpu_quota(const std::string& root = "");

}  // namespace tilery::detail
