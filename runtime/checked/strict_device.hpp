#pragma once

#include <cstdint>
#include <vector>

#include "runtime/checked/steering.hpp"
#include "runtime/execute/observer.hpp"

namespace tilery::detail {

/// All bits set: a NaN in every float dtype, and -1 or 255 as an integer.
inline constexpr std::byte poison{0xff};

/// Runs a plan's loops in order, poisons each buffer as it is allocated, and lets no step start whose operands reach
/// outside their buffers. The kernel's own checks come first, so such a step is a fault of the compiler.
class StrictDevice final : public RunObserver {
 public:
  /// Each `item` that the plan reads is added to `steering`.
  StrictDevice(const Plan& plan, Steering& steering);

  [[nodiscard]] bool needs_order() const override { return true; }
  void started(std::span<const BoundArgument> arguments) override;
  void allocated(BufferId buffer, std::span<std::byte> memory) override;
  void item(const Item& item, const TensorRef& element) override;
  void step(const Step& step, std::span<const TensorRef> operands, DeviceCore& core, Run run) override;

 private:
  struct Bounds {
    std::uintptr_t first = 0, end = 0;
  };

  void require_within(BufferId buffer, const TensorRef& operand, Location where) const;

  const Plan& plan_;
  Steering& steering_;
  std::vector<Bounds> bounds_;  ///< For each buffer.
};

}  // namespace tilery::detail
