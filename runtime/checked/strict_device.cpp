#include "runtime/checked/strict_device.hpp"

#include <algorithm>

#include "jit/graph/walk.hpp"
#include "runtime/execute/frame.hpp"
#include "runtime/verify/effects.hpp"
#include "runtime/verify/views.hpp"

namespace tilery::detail {

StrictDevice::StrictDevice(const Plan& plan, Steering& steering)
    : plan_(plan), steering_(steering), bounds_(plan.buffers.size()) {}

void StrictDevice::started(std::span<const BoundArgument> arguments) {
  for (std::size_t i = 0; i < bounds_.size(); ++i) {
    const Buffer& buffer = plan_.buffers[i];
    if (buffer.kind == Buffer::Kind::argument) {
      bounds_[i] = {arguments[buffer.place].array->first_byte, arguments[buffer.place].array->end_byte};
    } else if (buffer.kind == Buffer::Kind::literal) {
      const auto first = reinterpret_cast<std::uintptr_t>(buffer.literal.data());
      bounds_[i] = {first, first + std::span(buffer.literal).size_bytes()};
    }
  }
}

void StrictDevice::allocated(BufferId buffer, std::span<std::byte> memory) {
  const Buffer& planned = plan_[buffer];
  if (planned.kind == Buffer::Kind::local && std::ssize(memory) > planned.max_bytes) {
    throw Error("kernel {}: access out of bounds: the buffer {} takes {} bytes, but has room for {}", plan_.graph->name,
                planned.name, memory.size(), planned.max_bytes);
  }
  std::ranges::fill(memory, poison);
  const auto first = reinterpret_cast<std::uintptr_t>(memory.data());
  bounds_[index_of(buffer)] = {first, first + memory.size()};
}

void StrictDevice::item(const Item& item, const TensorRef& element) {
  require_within(item.view.buffer, element, item.where);
  steering_.items[item.symbol].push_back(integer_at(element));
}

void StrictDevice::step(const Step& step, std::span<const TensorRef> operands, DeviceCore& /*core*/, Run run) {
  for (std::size_t i = 0; i < operands.size(); ++i)
    require_within(step.operands[i].view.buffer, operands[i], step.where);
  if (step.effect == nullptr) return run();
  try {
    step.effect->op->effect->check({*step.effect, operands});
  } catch (const Error& error) {
    throw Error(step.where, "{}: {}", step.effect->op->name, error.what());
  }
  run();
  for (const TensorRef& result : operands.last(step.effect->results.size()))
    steering_.effect_results.push_back(copy_of(array_on(result)));
}

void StrictDevice::require_within(BufferId buffer, const TensorRef& operand, Location where) const {
  if (buffer == BufferId::none || std::count(&operand.extents[0], operand.extents.data() + operand.rank, 0) != 0)
    return;
  const Bounds bounds = bounds_[index_of(buffer)];
  const int bytes = size_of(operand.dtype);
  // Doubles cannot overflow here, and are exact for every size that memory can have.
  auto first =
      static_cast<double>(static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(operand.data) - bounds.first));
  double end = first + bytes;
  for (int dim = 0; dim < operand.rank; ++dim) {
    const double reach =
        static_cast<double>(operand.extents[dim] - 1) * static_cast<double>(operand.strides[dim]) * bytes;
    (reach < 0 ? first : end) += reach;
  }
  if (first >= 0 && end <= static_cast<double>(bounds.end - bounds.first)) return;
  throw Error(where, "access out of bounds: the compiled step reaches bytes [{}, {}) of {}, which has {}", first, end,
              plan_[buffer].name, bounds.end - bounds.first);
}

}  // namespace tilery::detail
