#include "runtime/device/device.hpp"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <string>
#include <string_view>
#include <utility>

#include "dsl/error.hpp"
#include "jit/support/cpus.hpp"
#include "runtime/device/device_core.hpp"
#include "runtime/device/device_state.hpp"
#include "runtime/device/scheduler.hpp"

namespace tilery {
namespace {

constinit thread_local const ScopedDevice* newest_scope = nullptr;

int default_id() {
  const char* setting = std::getenv("TILE_FWK_DEVICE_ID");
  if (setting == nullptr || *setting == '\0') return 0;
  const std::string_view text = setting;
  int id = 0;
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), id);
  if (failure != std::errc{} || end != text.data() + text.size() || id < 0 || id >= Device::count) {
    throw Error("TILE_FWK_DEVICE_ID is '{}', but a device id is a whole number from 0 to {}", text, Device::count - 1);
  }
  return id;
}

/// As `taskset` writes them: "0-3,8".
std::string cpu_list(const std::vector<int>& cpus) {
  std::string text;
  for (std::size_t first = 0, last = 0; first < cpus.size(); first = ++last) {
    while (last + 1 < cpus.size() && cpus[last + 1] == cpus[last] + 1) ++last;
    text += (first > 0 ? "," : "") + std::to_string(cpus[first]);
    if (last > first) text += detail::message("-{}", cpus[last]);
  }
  return text;
}

std::vector<int> checked_cpus(int id, std::vector<int> cpus) {
  // The default device settles on its CPUs here at the latest, before a `ScopedDevice` can narrow the main thread's.
  const std::vector<int> allowed = Device(0).cpus();
  std::ranges::sort(cpus);
  if (const auto twice = std::ranges::adjacent_find(cpus); twice != cpus.end()) {
    throw Error("device {}: CPU {} is listed twice", id, *twice);
  }
  for (const int cpu : cpus) {
    if (std::ranges::binary_search(allowed, cpu)) continue;
    throw Error("device {}: CPU {} is not among those that the process may use, which are {}", id, cpu,
                cpu_list(allowed));
  }
  return cpus;
}

}  // namespace

Device::Device() {
  if (newest_scope != nullptr) {
    *this = newest_scope->device_;
  } else {
    id_ = default_id();
  }
}

Device::Device(int id, DeviceOptions options) : id_(id), cores_(options.cores) {
  if (id < 0 || id >= count) throw Error("there is no device {}: ids go from 0 to {}", id, count - 1);
  detail::check_core_count(cores_);
  if (options.cpus.empty() && !options.pool) return;
  if (!options.cpus.empty() && options.pool) {
    throw Error("device {} has both cpus and a pool, but it never moves the application's threads: give only one", id);
  }
  state_ = std::make_shared<detail::DeviceState>(checked_cpus(id, std::move(options.cpus)), std::move(options.pool));
}

int Device::cores() const { return cores_ != 0 ? cores_ : detail::DeviceState::of(*this).scheduler().default_cores(); }

std::vector<int> Device::cpus() const { return detail::DeviceState::of(*this).scheduler().cpus(); }

std::size_t Device::local_memory_bytes() { return detail::DeviceCore::local_memory_bytes; }

ScopedDevice::ScopedDevice(Device device) : device_(std::move(device)), outer_(newest_scope) {
  if (const std::vector<int>& cpus = detail::DeviceState::of(device_).own_cpus; !cpus.empty()) {
    former_cpus_ = detail::cpus_of_this_thread();
    if (!detail::run_this_thread_on(cpus)) {
      throw Error("device {}: the process may no longer use its CPUs, {}", device_.id(), cpu_list(cpus));
    }
  }
  newest_scope = this;
}

ScopedDevice::~ScopedDevice() {
  const ScopedDevice** link = &newest_scope;
  const ScopedDevice* next_mover = nullptr;
  for (; *link != this; link = &(*link)->outer_) {
    if (!(*link)->former_cpus_.empty()) next_mover = *link;
  }
  *link = outer_;
  if (former_cpus_.empty()) return;
  if (next_mover != nullptr) {
    next_mover->former_cpus_ = std::move(former_cpus_);
  } else {
    detail::run_this_thread_on(former_cpus_);
  }
}

}  // namespace tilery
