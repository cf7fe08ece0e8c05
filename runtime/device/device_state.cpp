#include "runtime/device/device_state.hpp"

#include <memory>

#include "jit/support/cpus.hpp"
#include "jit/support/lasting.hpp"
#include "runtime/device/scheduler.hpp"

namespace tilery::detail {

DeviceState::~DeviceState() {
  // The threads of a parent process cannot be joined.
  if (const Scheduler* last = scheduler_; last != nullptr && !last->is_inherited()) delete last;
}

DeviceState& DeviceState::of(const Device& device) { return device.state_ ? *device.state_ : of_default_devices(); }

DeviceState& DeviceState::of_default_devices() {
  return lasting([] { return DeviceState({}, nullptr); });
}

Scheduler& DeviceState::scheduler() {
  if (pool) return of_default_devices().scheduler();
  Scheduler* known = scheduler_.load(std::memory_order_acquire);
  if (known != nullptr && !known->is_inherited()) return *known;
  auto fresh = std::make_unique<Scheduler>(own_cpus.empty() ? allowed_cpus() : own_cpus, known);
  return scheduler_.compare_exchange_strong(known, fresh.get()) ? *fresh.release() : *known;
}

}  // namespace tilery::detail
