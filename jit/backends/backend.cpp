#include "jit/backends/backend.hpp"

#include <algorithm>
#include <array>

#include "dsl/error.hpp"

#if TILERY_X86
#include "jit/backends/x86/cpu.hpp"
#endif

namespace tilery::detail {
namespace {

struct BackendEntry {
  Backend backend;
  std::string_view name;
  bool automatic;  ///< Whether "auto" may pick it: only code that has passed the tests on real hardware.
};

// In the order of the enum, which is the order of preference.
constexpr std::array<BackendEntry, 4> backends = {{
    {Backend::avx512, "avx512", false},
    {Backend::avx2, "avx2", true},
    {Backend::highway, "highway", true},
    {Backend::interpreter, "interpreter", false},
}};

bool can_run(Backend backend) {
#if TILERY_X86
  if (backend == Backend::avx512) return cpu_features().avx512;
  if (backend == Backend::avx2) return cpu_features().avx2;
#endif
  return backend == Backend::highway || backend == Backend::interpreter;
}

std::string usable_names() {
  std::string names = "auto";
  for (const Backend backend : available_backends()) names.append(", ").append(name_of(backend));
  return names;
}

}  // namespace

std::string_view name_of(Backend backend) { return backends.at(static_cast<std::size_t>(backend)).name; }

std::vector<Backend> available_backends() {
  std::vector<Backend> available;
  for (const BackendEntry& entry : backends) {
    if (can_run(entry.backend)) available.push_back(entry.backend);
  }
  return available;
}

bool has_dot_instructions([[maybe_unused]] Backend backend) {
#if TILERY_X86
  if (backend == Backend::avx512) return cpu_features().avx512_vnni || cpu_features().avx512_bf16;
  if (backend == Backend::avx2) return cpu_features().avx_vnni;
#endif
  return false;
}

Backend choose_backend(std::string_view name) {
  const auto* const entry = std::find_if(backends.begin(), backends.end(), [&](const BackendEntry& candidate) {
    return name == "auto" ? candidate.automatic && can_run(candidate.backend) : candidate.name == name;
  });
  if (entry == backends.end()) throw Error("unknown backend \"{}\"; use one of: {}", name, usable_names());
  if (!can_run(entry->backend)) {
    throw Error("the backend \"{}\" is not supported by this CPU, OS or build; use one of: {}", name, usable_names());
  }
  return entry->backend;
}

}  // namespace tilery::detail
