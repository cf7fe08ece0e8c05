#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "jit/plan/plan.hpp"
#include "jit/support/function_ref.hpp"
#include "runtime/device/device_core.hpp"
#include "runtime/execute/executor.hpp"

namespace tilery::detail {

/// Watches a plan run, on all cores at once. Where it is handed `run`, it must call that once, or throw.
class RunObserver {
 public:
  using Run = FunctionRef<void()>;

  /// Whether all loops and super kernels must run in order, on the launching core. Steps still use all cores.
  [[nodiscard]] virtual bool needs_order() const { return false; }

  /// Comes first, with an entry for each of `Plan::arguments`.
  virtual void started(std::span<const BoundArgument> /*arguments*/) {}
  virtual void allocated(BufferId /*buffer*/, std::span<std::byte> /*memory*/) {}
  virtual void item(const Item& /*item*/, const TensorRef& /*element*/) {}
  virtual void step(const Step& /*step*/, std::span<const TensorRef> /*operands*/, DeviceCore& /*core*/, Run run) {
    run();
  }
  virtual void loop(const LoopNest& /*nest*/, DeviceCore& /*core*/, Run run) { run(); }
  /// `indices` has the user's index of each loop of the nest.
  virtual void iteration(const LoopNest& /*nest*/, std::span<const std::int64_t> /*indices*/, DeviceCore& /*core*/,
                         Run run) {
    run();
  }
  virtual void super_kernel(const Overlap& /*overlap*/, DeviceCore& /*core*/, Run run) { run(); }

 protected:
  ~RunObserver() = default;
};

}  // namespace tilery::detail
