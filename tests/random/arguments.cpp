#include "tests/random/arguments.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <memory>
#include <numeric>
#include <random>

#include "runtime/source/tracing.hpp"
#include "runtime/verify/views.hpp"
#include "tests/support/guarded_memory.hpp"

namespace tilery::fuzz {
namespace {

Array random_elements(const Script& script, const Need& need, std::minstd_rand& engine) {
  const RandomOptions options{.seed = need.seed, .low = need.low, .high = need.high};
  if (!is_float(need.dtype) || !script.has_special_values) return Array::random(need.shape, need.dtype, options);
  const Array elements = Array::random(need.shape, f32, options);
  constexpr float special[] = {0, 1, -1, 0.5F, 2.5F, 1e-40F, 3e38F, 7e4F, HUGE_VALF, -HUGE_VALF, NAN};
  const std::size_t rarity = 2 + engine() % 60;
  for (float& element : detail::flat<float>(elements)) {
    if (engine() % rarity == 0) element = special[engine() % std::size(special)];
  }
  return elements.to(need.dtype);
}

Need spoiled(Need need) {
  if (need.spec.role == Role::output) return need;
  if (need.low == 0 && (need.dtype == i32 || need.dtype == i64)) need.high += 1;
  for (std::size_t dim = 0; dim < need.shape.size(); ++dim) {
    const Dim& declared = need.spec.dims[dim];
    if (declared.kind == Dynamic && declared.name.empty()) need.shape[dim] += (need.seed >> dim) % 4 == 0 ? 1 : -1;
  }
  return need;
}

/// Dims in any order, with gaps, backwards, or for an input with stride 0.
Numbers random_strides(const Need& need, bool is_dense, std::minstd_rand& engine) {
  Numbers order(need.shape.size()), strides(need.shape.size());
  std::iota(order.rbegin(), order.rend(), 0);
  if (!is_dense && order.size() > 1 && engine() % 3 == 0) std::swap(order[0], order[1 + engine() % (order.size() - 1)]);
  const bool has_no_gaps = is_dense || engine() % 4 == 0;
  if (!is_dense && has_no_gaps) std::shuffle(order.begin(), order.end(), engine);
  std::int64_t span = 1;
  for (const std::int64_t dim : order) {
    const auto kind = has_no_gaps ? 9 : engine() % 10;
    span = kind == 0 ? 2 * span : kind < 4 && dim != order[0] ? span + 3 : span;
    strides[dim] = kind == 4 ? -span : kind == 5 && !detail::is_stored_to(need.spec.role) ? 0 : span;
    span *= std::max<std::int64_t>(need.shape[dim], 1);
  }
  return strides;
}

/// Mapping is slow, so the memory is kept for the next program.
const GuardedMemory& guarded_slot(std::size_t position, std::size_t bytes) {
  static std::vector<std::unique_ptr<GuardedMemory>> slots;
  slots.resize(std::max(slots.size(), position + 1));
  if (!slots[position] || slots[position]->size() < bytes) slots[position] = std::make_unique<GuardedMemory>(bytes);
  return *slots[position];
}

}  // namespace

GuardedArguments::GuardedArguments(const Script& script, const std::vector<Need>& needs) {
  for (const Need& need : needs) {
    if (need.spec.role == Role::scalar) {
      arguments_.emplace_back(static_cast<std::int64_t>(need.low));
    } else {
      add_tensor(script, script.has_bad_arguments && need.seed % 3 == 1 ? spoiled(need) : need);
    }
  }
}

void GuardedArguments::add_tensor(const Script& script, const Need& need) {
  std::minstd_rand engine(need.seed % 1'000'003 + 1);
  const Numbers strides = random_strides(need, !script.has_strides || engine() % 2 == 0, engine);
  std::int64_t lowest = 0, highest = 0;
  for (std::size_t dim = 0; dim < strides.size(); ++dim) {
    (strides[dim] < 0 ? lowest : highest) += strides[dim] * std::max<std::int64_t>(need.shape[dim] - 1, 0);
  }
  constexpr std::int64_t margin = 128;
  const std::int64_t element_bytes = size_of(need.dtype), bytes = (highest - lowest + 1) * element_bytes + margin;
  const GuardedMemory& slot = guarded_slot(arguments_.size(), bytes);
  const bool is_at_end = engine() % 4 != 0;
  const std::span memory(is_at_end ? slot.end() - bytes : slot.begin(), bytes);
  std::ranges::fill(memory, std::byte{0xff});
  void* const origin = memory.data() + (is_at_end ? margin : 0) - lowest * element_bytes;
  const Array elements = Array::view(origin, need.dtype, need.shape, strides),
              first = random_elements(script, need, engine);
  detail::copy_into(elements, first);
  arguments_.emplace_back(elements);
  surroundings_.push_back(
      {need.spec.name, memory, {memory.begin(), memory.end()}, elements, first, detail::is_stored_to(need.spec.role)});
}

const std::vector<KernelArgument>& GuardedArguments::reset() {
  for (const Surroundings& tensor : surroundings_) std::ranges::copy(tensor.first_bytes, tensor.memory.begin());
  return arguments_;
}

std::optional<std::string> GuardedArguments::find_stray_write() const {
  for (const Surroundings& tensor : surroundings_) {
    if (tensor.is_stored_to) detail::copy_into(tensor.elements, tensor.first_elements);
    if (std::memcmp(tensor.memory.data(), tensor.first_bytes.data(), tensor.memory.size()) != 0) return tensor.name;
  }
  return std::nullopt;
}

}  // namespace tilery::fuzz
