#include "runtime/device/cpu_limits.hpp"

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <limits>
#include <sstream>
#include <vector>

namespace tilery::detail {
namespace {

enum class Cgroups { v1, v2 };

bool lists_cpu(const std::string& controllers) { return ("," + controllers + ",").find(",cpu,") != std::string::npos; }

// Lines of /proc/self/cgroup are "id:controllers:path". The one for v2 has no controllers.
std::optional<std::string> own_group(const std::string& root, Cgroups version) {
  std::ifstream file(root + "/proc/self/cgroup");
  for (std::string id, controllers, path;
       std::getline(file, id, ':') && std::getline(file, controllers, ':') && std::getline(file, path);) {
    if (version == Cgroups::v2 ? controllers.empty() : lists_cpu(controllers)) return path;
  }
  return std::nullopt;
}

struct Mount {
  Cgroups version;
  std::string top_group;  // In a container, the container's own group.
  std::string folder;
};

// Lines of /proc/self/mountinfo are "id parent device root folder options... - type source options".
std::vector<Mount> cpu_mounts(const std::string& root) {
  std::vector<Mount> mounts;
  std::ifstream file(root + "/proc/self/mountinfo");
  for (std::string line; std::getline(file, line);) {
    std::istringstream fields(line);
    std::string skipped, top_group, folder, type, options;
    fields >> skipped >> skipped >> skipped >> top_group >> folder;
    while (fields >> skipped && skipped != "-") continue;
    fields >> type >> skipped >> options;
    if (type == "cgroup2") mounts.push_back({Cgroups::v2, top_group, root + folder});
    if (type == "cgroup" && lists_cpu(options)) mounts.push_back({Cgroups::v1, top_group, root + folder});
  }
  return mounts;
}

std::optional<int> quota_in(const std::string& folder, Cgroups version) {
  std::int64_t quota = 0;  // No limit is "max" in v2, which reads as 0, and -1 in v1.
  std::int64_t period = 0;
  if (version == Cgroups::v2) {
    std::ifstream(folder + "/cpu.max") >> quota >> period;
  } else {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min<std::int64_t>((quota - 1) / period + 1, std::numeric_limits<int>::max()));
}

}  // namespace

std::optional<int> cpu_quota(const std::string& root) {
  std::optional<int> tightest;
  for (const Mount& mount : cpu_mounts(root)) {
    std::string group = own_group(root, mount.version).value_or("");
    if (mount.top_group != "/") group = group.starts_with(mount.top_group) ? group.substr(mount.top_group.size()) : "";
    while (true) {
      const std::optional<int> quota = quota_in(mount.folder + group, mount.version);
      if (quota && (!tightest || *quota < *tightest)) tightest = quota;
      const std::size_t last_slash = group.rfind('/');
      if (last_slash == std::string::npos) break;
      group.resize(last_slash);
    }
  }
  return tightest;
}

}  // namespace tilery::detail
