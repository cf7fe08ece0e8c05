#include "runtime/kernel/constants.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "jit/support/fork_safe_mutex.hpp"
#include "runtime/array/storage.hpp"

namespace tilery::detail {
namespace {

constexpr std::uint64_t prepared_key = 0;
constexpr std::uint64_t shelf_key = 1;

std::mutex& folding_mutex() { return fork_safe_mutex<FoldedConstants>(); }

}  // namespace

PreparedConstant::PreparedConstant(const Array& array)
    : dense_copy(array.is_contiguous() ? std::nullopt : std::optional(array.contiguous())),
      memory(dense_copy.value_or(array).raw_data(), array.dtype(), array.size()) {}

std::shared_ptr<PreparedConstant> prepare_constant(const Array& array) {
  return Storage::of(array).find_or_attach<PreparedConstant>(prepared_key,
                                                             [&] { return std::make_shared<PreparedConstant>(array); });
}

/// What preludes have made of weights, attached to the first of those.
struct FoldedConstants::Shelf {
  using Stamp = std::pair<std::uint64_t, std::uint64_t>;  ///< The id and version of a weight.

  struct Entry {
    std::vector<Stamp> made_from;
    std::shared_ptr<const Arrays> arrays;
  };

  static Stamp stamp_of(const Array* weight) { return {Storage::of(*weight).id(), Storage::of(*weight).version()}; }

  std::map<const FoldedConstants*, Entry> entries;
};

// Entries are freed after the lock is, here and below, as freeing arrays takes other locks.
FoldedConstants::~FoldedConstants() {
  for (const std::weak_ptr<Shelf>& weak : shelves_) {
    const std::shared_ptr<Shelf> shelf = weak.lock();
    if (shelf == nullptr) continue;
    std::unique_lock lock(folding_mutex());
    const auto entry = shelf->entries.extract(this);
    lock.unlock();
  }
}

std::shared_ptr<const FoldedConstants::Arrays> FoldedConstants::get(std::span<const Array* const> weights,
                                                                    FunctionRef<Arrays()> compute) {
  const auto shelf =
      Storage::of(*weights[0]).find_or_attach<Shelf>(shelf_key, [] { return std::make_shared<Shelf>(); });
  if (const std::lock_guard lock(folding_mutex()); shelf->entries.contains(this)) {
    const Shelf::Entry& entry = shelf->entries.at(this);
    if (std::ranges::equal(entry.made_from, weights, {}, {}, Shelf::stamp_of)) return entry.arrays;
  }

  Shelf::Entry entry;
  for (const Array* weight : weights) entry.made_from.push_back(Shelf::stamp_of(weight));
  auto arrays = entry.arrays = std::make_shared<const Arrays>(compute());
  const std::lock_guard lock(folding_mutex());
  std::erase_if(shelves_, [](const std::weak_ptr<Shelf>& weak) { return weak.expired(); });
  if (!shelf->entries.contains(this)) shelves_.push_back(shelf);
  std::swap(shelf->entries[this], entry);
  return arrays;
}

}  // namespace tilery::detail
