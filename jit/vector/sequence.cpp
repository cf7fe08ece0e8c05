#include "jit/vector/sequence.hpp"

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <utility>

#include "jit/step/first_slice.hpp"
#include "jit/vector/script.hpp"

namespace tilery::detail {
namespace {

/// Fewer iterations do not repay the writing of a script.
constexpr std::int64_t iterations_worth_scripting = 8;

/// The CPU foresees neither a jump to another page, nor the need for a piece before an iteration has begun.
void fetch_ahead(lanes::Script& script, const TensorRef& operand, std::int64_t advance) {
  constexpr std::int64_t least_advance = 256, most_bytes = 1024;
  if (operand.size() == 0 || operand.size() > lanes::Script::most_elements || std::abs(advance) < least_advance) return;
  double elements = 1;
  for (int dim = 0; dim < operand.rank; ++dim) {
    elements += static_cast<double>(operand.extents[dim] - 1) * std::abs(static_cast<double>(operand.strides[dim]));
  }
  if (const double bytes = elements * size_of(operand.dtype); bytes <= most_bytes) {
    script.add_prefetch(reinterpret_cast<std::uintptr_t>(operand.data), static_cast<std::int64_t>(bytes), advance);
  }
}

}  // namespace

VectorSequence::VectorSequence(std::vector<Part> parts, std::unique_ptr<const lanes::Recurrence> recurrence)
    : parts_(std::move(parts)), recurrence_(std::move(recurrence)) {}

void VectorSequence::run(std::span<const TensorRef> operands, Core& core) const {
  const SmallBuffer<TensorRef, lanes::usual_operands> current(operands.size());
  const SmallBuffer<std::int64_t, lanes::usual_operands> advances(operands.size());
  std::size_t index = 0;
  for (const Part& part : parts_) {
    for (const int bytes : part.element_bytes) {
      set_to_first_slice(current[index], operands[index]);
      advances[index] = operands[index].strides[0] * bytes;
      ++index;
    }
  }
  const lanes::Iterations iterations{operands[0].extents[0], {current.data(), index}, {advances.data(), index}};
  if (recurrence_ != nullptr && recurrence_->try_run(iterations)) return;
  if (iterations.count >= iterations_worth_scripting && run_script(iterations, core)) return;
  for (std::int64_t iteration = 0; iteration < iterations.count; ++iteration) {
    std::size_t first = 0;
    for (const Part& part : parts_) {
      part.kernel->run(iterations.first.subspan(first, part.element_bytes.size()), core);
      first += part.element_bytes.size();
    }
    for (index = 0; index < operands.size(); ++index) {
      // An index has no memory, so its address is only an integer.
      const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(current[index].data) + advances[index];
      current[index].data = reinterpret_cast<std::byte*>(address);  // NOLINT(performance-no-int-to-ptr)
    }
  }
}

bool VectorSequence::run_script(const lanes::Iterations& iterations, Core& core) const {
  lanes::Script script(core.scratch(Scratch::task, lanes::Script::scratch_bytes));
  std::size_t index = 0;
  for (const Part& part : parts_) {
    script.begin_step(iterations.advances.subspan(index));
    if (!part.kernel->add_to_script(iterations.first.subspan(index, part.element_bytes.size()), script)) return false;
    for (const int bytes : part.element_bytes) {
      const TensorRef& operand = iterations.first[index];
      if (bytes == size_of(operand.dtype)) fetch_ahead(script, operand, iterations.advances[index]);
      ++index;
    }
  }
  script.play(iterations.count);
  return true;
}

std::string VectorSequence::describe() const {
  if (recurrence_ != nullptr) return "one loop over the iterations" + parts_[0].kernel->describe_scalar_calls();
  std::string text = "in each iteration";
  for (const Part& part : parts_) text += (&part == &parts_.front() ? ": " : "; then ") + part.kernel->describe();
  return text;
}

std::vector<MachineCode> VectorSequence::machine_code() const {
  std::vector<MachineCode> pieces = recurrence_ != nullptr ? recurrence_->machine_code() : std::vector<MachineCode>();
  for (const Part& part : parts_) std::ranges::move(part.kernel->machine_code(), std::back_inserter(pieces));
  return pieces;
}

}  // namespace tilery::detail
