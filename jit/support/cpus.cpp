#include "jit/support/cpus.hpp"

#include <dlfcn.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <memory>
#include <set>
#include <string>

namespace tilery::detail {
namespace {

// One cpu_set_t holds 1024 CPUs, and the kernel refuses a mask that is shorter than its own.
using CpuMask = std::array<cpu_set_t, 8>;

std::vector<int> cpus_of_thread(pid_t thread) {
  CpuMask mask{};
  std::vector<int> cpus;
  if (sched_getaffinity(thread, sizeof mask, mask.data()) != 0) return cpus;
  for (int cpu = 0, count = CPU_COUNT_S(sizeof mask, mask.data()); std::ssize(cpus) < count; ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof mask, mask.data())) cpus.push_back(cpu);
  }
  return cpus;
}

bool environment_binds_openmp() {
  const std::array variables = {"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"};
  return std::ranges::any_of(variables, [](const char* name) { return std::getenv(name) != nullptr; });
}

// By file name, since Python's packages load private copies, such as libgomp-a34b3233.so.1, outside the global scope.
std::set<std::string> loaded_openmp_runtimes() {
  std::set<std::string> paths;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    const std::string name = line.substr(line.rfind('/') + 1);
    if (name.starts_with("libgomp") || name.starts_with("libomp") || name.starts_with("libiomp")) {
      paths.insert(line.substr(line.find('/')));
    }
  }
  return paths;
}

// The CPUs of all the runtime's places if its first is `bound`, and else none.
std::set<int> cpus_of_places(const std::string& runtime, const std::vector<int>& bound) {
  const auto close = [](void* handle) { dlclose(handle); };
  const std::unique_ptr<void, decltype(close)> library(dlopen(runtime.c_str(), RTLD_LAZY | RTLD_NOLOAD));
  if (!library) return {};
  const auto count_allowed = reinterpret_cast<int (*)()>(dlsym(library.get(), "omp_get_num_procs"));
  const auto count_places = reinterpret_cast<int (*)()>(dlsym(library.get(), "omp_get_num_places"));
  const auto count_cpus = reinterpret_cast<int (*)(int)>(dlsym(library.get(), "omp_get_place_num_procs"));
  const auto list_cpus = reinterpret_cast<void (*)(int, int*)>(dlsym(library.get(), "omp_get_place_proc_ids"));
  if (count_allowed == nullptr || count_places == nullptr || count_cpus == nullptr || list_cpus == nullptr) return {};
  std::set<int> all;
  for (int place = 0; place < count_places(); ++place) {
    std::vector<int> cpus(count_cpus(place));
    list_cpus(place, cpus.data());
    all.insert(cpus.begin(), cpus.end());
    if (place == 0 && !std::ranges::equal(all, bound)) return {};
  }
  // libgomp takes GOMP_CPU_AFFINITY as it stands, even where that names more CPUs than the process was given.
  return std::ssize(all) <= count_allowed() ? all : std::set<int>();
}

}  // namespace

std::vector<int> allowed_cpus() { return without_openmp_binding(cpus_of_thread(getpid())); }

std::vector<int> cpus_of_this_thread() { return cpus_of_thread(0); }

std::vector<int> without_openmp_binding(std::vector<int> cpus) {
  // Asking would start a runtime that has not started yet, so it is left alone where it cannot have bound anything.
  if (!environment_binds_openmp() || std::ssize(cpus) == sysconf(_SC_NPROCESSORS_CONF)) return cpus;
  const std::vector<int> callers = cpus_of_this_thread();
  for (const std::string& runtime : loaded_openmp_runtimes()) {
    if (const std::set<int> all = cpus_of_places(runtime, cpus); !all.empty()) cpus.assign(all.begin(), all.end());
  }
  run_this_thread_on(callers);  // LLVM's runtime binds any thread that asks it.
  return cpus;
}

bool run_this_thread_on(const std::vector<int>& cpus) {
  CpuMask mask{};
  for (const int cpu : cpus) CPU_SET_S(cpu, sizeof mask, mask.data());
  return sched_setaffinity(0, sizeof mask, mask.data()) == 0;
}

void move_this_thread_from(int cpu) {
  CpuMask allowed{};
  if (sched_getaffinity(0, sizeof allowed, allowed.data()) != 0) return;
  CpuMask others = allowed;
  CPU_CLR_S(cpu, sizeof others, others.data());
  if (sched_setaffinity(0, sizeof others, others.data()) == 0) sched_setaffinity(0, sizeof allowed, allowed.data());
}

}  // namespace tilery::detail
