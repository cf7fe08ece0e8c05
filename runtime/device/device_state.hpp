#pragma once

#include <atomic>
#include <utility>
#include <vector>

#include "runtime/device/device.hpp"

namespace tilery::detail {

class Scheduler;

/// What the copies of a `Device` share.
class DeviceState {
 public:
  DeviceState(std::vector<int> cpus, HostPool lent) : own_cpus(std::move(cpus)), pool(std::move(lent)) {}
  ~DeviceState();

  /// That of the default devices is never destroyed, so that its workers may sleep through the process's exit.
  [[nodiscard]] static DeviceState& of(const Device& device);

  /// Made at its first use, and again in a forked child. A device without CPUs of its own has the default one's.
  [[nodiscard]] Scheduler& scheduler();

  const std::vector<int> own_cpus;
  const HostPool pool;

 private:
  [[nodiscard]] static DeviceState& of_default_devices();

  std::atomic<Scheduler*> scheduler_ = nullptr;  // No lock, which a fork could catch held.
};

}  // namespace tilery::detail
