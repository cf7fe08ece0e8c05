#include "runtime/device/device.hpp"

#include <charconv>
#include <cstdlib>
#include <string_view>

#include "dsl/error.hpp"
#include "runtime/device/device_core.hpp"
#include "runtime/device/scheduler.hpp"

namespace tilery {
namespace {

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

}  // namespace

Device::Device() : id_(default_id()) {}

Device::Device(int id, DeviceOptions options) : id_(id), cores_(options.cores) {
  if (id < 0 || id >= count) throw Error("there is no device {}: ids go from 0 to {}", id, count - 1);
  detail::check_core_count(cores_);
}

int Device::cores() const { return cores_ != 0 ? cores_ : detail::Scheduler::instance().default_cores(); }

std::size_t Device::local_memory_bytes() { return detail::DeviceCore::local_memory_bytes; }

}  // namespace tilery
