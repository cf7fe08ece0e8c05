#include "runtime/kernel/constants.hpp"

#include <atomic>
#include <utility>

#include "jit/fork_safe_mutex.hpp"
#include "runtime/storage.hpp"

namespace tilery::detail {
namespace {

constexpr std::uint64_t prepared_key = 0;
std::atomic<std::uint64_t> last_folding_key = prepared_key;

std::mutex& folding_mutex() { return fork_safe_mutex<FoldedConstants>(); }

}  // namespace

PreparedConstant::PreparedConstant(const Array& array)
    : dense_copy(array.is_contiguous() ? std::nullopt : std::optional(array.contiguous())),
      memory(dense_copy.value_or(array).raw_data(), array.dtype(), array.size()) {}

std::shared_ptr<PreparedConstant> prepare_constant(const Array& array) {
  return Storage::of(array).find_or_attach<PreparedConstant>(prepared_key,
                                                             [&] { return std::make_shared<PreparedConstant>(array); });
}

struct FoldedConstants::Slot {
  std::vector<std::uint64_t> made_from;  ///< The id and version of each weight.
  std::shared_ptr<const Arrays> arrays;
};

FoldedConstants::FoldedConstants() : key_(++last_folding_key) {}

FoldedConstants::~FoldedConstants() {
  for (const std::weak_ptr<Slot>& weak : slots_) {
    if (const std::shared_ptr<Slot> slot = weak.lock()) *slot = {};
  }
}

std::shared_ptr<const FoldedConstants::Arrays> FoldedConstants::get(std::span<const Array* const> weights,
                                                                    FunctionRef<Arrays()> compute) {
  std::vector<std::uint64_t> made_from;
  made_from.reserve(2 * weights.size());
  for (const Array* weight : weights)
    made_from.insert(made_from.end(), {Storage::of(*weight).id(), Storage::of(*weight).version()});
  const auto slot = Storage::of(*weights[0]).find_or_attach<Slot>(key_, [] { return std::make_shared<Slot>(); });
  if (const std::lock_guard lock(folding_mutex()); slot->made_from == made_from) return slot->arrays;

  const auto arrays = std::make_shared<const Arrays>(compute());
  Slot outdated;  // Freed after the lock is, as freeing takes other locks.
  const std::lock_guard lock(folding_mutex());
  outdated = std::exchange(*slot, {std::move(made_from), arrays});
  std::erase_if(slots_, [](const std::weak_ptr<Slot>& weak) { return weak.expired(); });
  if (outdated.arrays == nullptr) slots_.push_back(slot);
  return arrays;
}

}  // namespace tilery::detail
