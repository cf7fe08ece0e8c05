#pragma once

#include <cstddef>

namespace tilery {

struct DeviceOptions {
  int cores = 0;  ///< 0 for all that the process may use. The option `cores` overrides it, unless that is 0.
};

/// Cores with a local memory each. A `Device` is a small value: all devices share the machine's threads.
class Device {
 public:
  static constexpr int count = 16;        ///< Ids lie in [0, count).
  static constexpr int max_cores = 1024;  ///< A count above the machine's CPUs is met with more threads, up to this.

  /// The default device: the one that the environment variable `TILE_FWK_DEVICE_ID` names, or device 0.
  Device();
  explicit Device(int id, DeviceOptions options = {});

  [[nodiscard]] int id() const { return id_; }

  /// The count that was asked for, or else the CPUs that the affinity mask and the CPU quota leave to the process.
  [[nodiscard]] int cores() const;

  /// The size of each core's local memory.
  [[nodiscard]] static std::size_t local_memory_bytes();

 private:
  int id_;
  int cores_ = 0;
};

}  // namespace tilery
