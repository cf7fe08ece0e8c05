#include "runtime/kernel/inspection.hpp"

#include <set>

#include "runtime/kernel/call.hpp"

namespace tilery::detail {

std::shared_ptr<const Variant> compile_without_packing(const Kernel& kernel, ArgumentSpan args) {
  return Call(KernelState::of(kernel), args).variant;
}

std::vector<MachineCode> machine_code(const Kernel& kernel, ArgumentSpan args) {
  const std::shared_ptr<const Variant> variant = compile_without_packing(kernel, args);
  if (!variant->executable) return {};
  std::vector<MachineCode> pieces;
  std::set<const std::uint8_t*> seen;
  for (const Step& step : variant->executable->plan().steps) {
    for (MachineCode& piece : step.body->machine_code()) {
      if (seen.insert(piece.bytes.data()).second) pieces.push_back(std::move(piece));
    }
  }
  return pieces;
}

}  // namespace tilery::detail
