// The CPUs on which threads may run. A set of them is a sorted list of the numbers that Linux gives them.
#pragma once

#include <vector>

namespace tilery::detail {

/// The CPUs that the process may use: the main thread's, as they were before OpenMP bound it.
[[nodiscard]] std::vector<int> allowed_cpus();

/// The calling thread's affinity mask.
[[nodiscard]] std::vector<int> cpus_of_this_thread();

/// `cpus`, unless they are the place to which an OpenMP runtime binds the main thread: then the CPUs of all its places.
/// A runtime makes those from the mask that the process started with, so they keep to what `taskset` or `mpirun` gave.
[[nodiscard]] std::vector<int> without_openmp_binding(std::vector<int> cpus);

/// Lets the calling thread run on `cpus`, and tells whether the system agreed.
bool run_this_thread_on(const std::vector<int>& cpus);

/// Has the system put the calling thread on another of its CPUs, if there is one. It may come back later.
void move_this_thread_from(int cpu);

}  // namespace tilery::detail
