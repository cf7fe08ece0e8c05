#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <vector>

namespace tilery {
namespace detail {
class DeviceState;
}

/// Lends the application's threads for one piece of parallel work. It calls `work(i)` for each i in [0, threads), side
/// by side if it can, and returns when all those calls have. No call waits for another to begin, so a busy pool may
/// make them one after another, or make only some. `work` does not throw.
using HostPool = std::function<void(int threads, const std::function<void(int)>& work)>;

struct DeviceOptions {
  int cores = 0;            ///< 0 for one on each of its CPUs. The option `cores` overrides it, unless that is 0.
  std::vector<int> cpus{};  ///< The CPUs to stay on, with threads of its own. Empty for all that the process may use.
  HostPool pool{};          ///< If given, the device runs on these threads and starts none.
};

/// Cores with a local memory each. A `Device` is a handle: its copies share its threads, which end with the last copy.
/// Devices with neither `cpus` nor a `pool` all share one set of threads, which lasts.
class Device {
 public:
  static constexpr int count = 16;        ///< Ids lie in [0, count).
  static constexpr int max_cores = 1024;  ///< A count above the machine's CPUs is met with more threads, up to this.

  /// The default device: that of this thread's newest `ScopedDevice`, or the one that the environment variable
  /// `TILE_FWK_DEVICE_ID` names, or device 0.
  Device();
  explicit Device(int id, DeviceOptions options = {});

  [[nodiscard]] int id() const { return id_; }

  /// The count that was asked for, or else that of its CPUs, capped by the process's CPU quota.
  [[nodiscard]] int cores() const;

  /// The CPUs that it was given, or else all that the process may use. In rising order.
  [[nodiscard]] std::vector<int> cpus() const;

  /// The size of each core's local memory.
  [[nodiscard]] static std::size_t local_memory_bytes();

 private:
  friend class detail::DeviceState;

  int id_ = 0;
  int cores_ = 0;
  std::shared_ptr<detail::DeviceState> state_;  // Null if it has neither `cpus` nor a `pool`.
};

/// Makes a device this thread's default while it lives, so that `kernel(args...)` runs there. If the device was given
/// `cpus`, the thread stays on them meanwhile. It must die on the thread that made it.
class ScopedDevice {
 public:
  [[nodiscard]] explicit ScopedDevice(Device device);
  ScopedDevice(const ScopedDevice&) = delete;
  ScopedDevice& operator=(const ScopedDevice&) = delete;
  ~ScopedDevice();

 private:
  friend class Device;

  Device device_;
  // An older scope that ends first hands these on.
  mutable const ScopedDevice* outer_;
  mutable std::vector<int> former_cpus_;  // Empty unless it has moved the thread.
};

}  // namespace tilery
