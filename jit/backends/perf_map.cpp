#include "jit/backends/perf_map.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cinttypes>
#include <cstdio>
#include <system_error>

#include "dsl/error.hpp"

namespace tilery::detail {
namespace {

std::atomic<bool> perf_map_enabled = false;

}  // namespace

void enable_perf_map(bool enabled) { perf_map_enabled = enabled; }
bool is_perf_map_enabled() { return perf_map_enabled; }

// The file is opened for each line, so that a forked child writes to its own.
void add_to_perf_map(const MachineCode& code) {
  std::string name = code.name;
  std::replace(name.begin(), name.end(), '\n', ' ');
  const std::string path = message("/tmp/perf-{}.map", getpid());
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
  const auto address = reinterpret_cast<std::uintptr_t>(code.bytes.data());
  const bool written =
      file >= 0 && dprintf(file, "%" PRIxPTR " %zx %s\n", address, code.bytes.size(), name.c_str()) > 0;
  const int cause = errno;
  if (file >= 0) close(file);
  if (!written) throw Error("cannot write {}: {}", path, std::generic_category().message(cause));
}

}  // namespace tilery::detail
