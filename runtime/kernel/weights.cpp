#include "runtime/kernel/weights.hpp"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <string_view>
#include <utility>

#include "jit/support/fork_safe_mutex.hpp"
#include "jit/support/lasting.hpp"
#include "runtime/array/storage.hpp"
#include "runtime/io/file.hpp"

namespace tilery::detail {
namespace {

/// Guards every fold, and each weight's list of them. Freeing an array takes locks, so none may die under this one.
std::mutex& fold_mutex() { return fork_safe_mutex<Fold>(); }

bool is_in_file(const Array& array) { return is_read_only_mapping(Storage::of(array).owner()); }

/// A weight that its file still has need not be in memory twice.
std::function<void()> page_releaser(const Array& array) {
  if (!is_in_file(array)) return {};
  const Storage& storage = Storage::of(array);
  return [first = storage.first_byte, end = storage.end_byte] { release_pages(first, end); };
}

RowGaps row_gaps_of(const Array& array) {
  return array.is_contiguous() ? RowGaps() : RowGaps{array.shape()[1], array.strides()[0]};
}

std::size_t fingerprint_of(const Array& dense, Core& core) {
  constexpr std::int64_t task_bytes = 1 << 20;
  const std::string_view bytes(reinterpret_cast<const char*>(dense.raw_data()), dense.size() * size_of(dense.dtype()));
  std::atomic<std::size_t> sum = 0;
  core.for_each(pieces(std::ssize(bytes), task_bytes), [&](Core& /*worker*/, std::int64_t task) {
    sum += std::hash<std::string_view>()(bytes.substr(task * task_bytes, task_bytes)) * (2 * task + 1);
  });
  return sum;
}

}  // namespace

std::shared_ptr<Weight> Weight::find(const Array& array) {
  return std::static_pointer_cast<Weight>(Storage::of(array).attachment());
}

std::shared_ptr<Weight> Weight::attach(const Array& array, Core& core) {
  return std::static_pointer_cast<Weight>(
      Storage::of(array).attach([&] { return std::make_shared<Weight>(array, core); }));
}

bool Weight::needs_dense_copy(const Array& array) {
  if (array.is_contiguous()) return false;
  return !is_in_file(array) || array.rank() != 2 || array.strides()[1] != 1 || array.strides()[0] < array.shape()[1];
}

// The host cannot write to a file's array, and a hash would bring in every page.
Weight::Weight(const Array& array, Core& core)
    : dense_copy(needs_dense_copy(array) ? std::optional(array.contiguous()) : std::nullopt),
      memory(dense_copy.value_or(array).raw_data(), array.dtype(), array.size(), page_releaser(array),
             row_gaps_of(dense_copy.value_or(array))),
      fingerprint_(is_in_file(array) ? 0 : fingerprint_of(dense_copy.value_or(array), core)) {}

Weight::~Weight() {
  for (const std::weak_ptr<Fold>& weak : folds_) {
    if (const std::shared_ptr<Fold> fold = weak.lock()) fold->forget(this);
  }
}

bool Weight::matches(const Array& array, Core& core) const {
  return is_in_file(array) || fingerprint_of(array.contiguous(), core) == fingerprint_;
}

std::vector<std::shared_ptr<Fold>> Fold::share(std::span<const FoldIdentity> identities,
                                               const CompileOptions& options) {
  if (identities.empty()) return {};
  auto& alive = lasting([] { return std::multimap<FoldIdentity::Digest, std::weak_ptr<Fold>>(); });
  std::vector<std::shared_ptr<Fold>> folds, passed_over;
  const std::lock_guard lock(fold_mutex());
  std::erase_if(alive, [](const auto& entry) { return entry.second.expired(); });
  for (const FoldIdentity& identity : identities) {
    std::shared_ptr<Fold>& fold = folds.emplace_back();
    for (auto [entry, end] = alive.equal_range(identity.digest); entry != end && !fold; ++entry) {
      const std::shared_ptr<Fold>& known = passed_over.emplace_back(entry->second.lock());
      if (known && known->options_ == options) fold = known;
    }
    if (!fold) alive.emplace(identity.digest, fold = std::make_shared<Fold>(identity, options));
  }
  return folds;
}

Fold::Fold(FoldIdentity identity, CompileOptions options)
    : identity_(std::move(identity)), options_(std::move(options)) {}

Fold::Sources Fold::sources_among(Weights weights) const {
  Sources sources(parameters().size());
  std::ranges::transform(parameters(), sources.begin(), [&](std::size_t index) { return weights[index].get(); });
  return sources;
}

std::optional<Array> Fold::find(Weights weights) const {
  const Sources sources = sources_among(weights);
  const std::lock_guard lock(fold_mutex());
  const auto found = results_.find(sources);
  return found == results_.end() ? std::nullopt : std::optional(found->second);
}

Array Fold::keep(Weights weights, const Array& result) {
  const std::lock_guard lock(fold_mutex());
  for (const std::size_t index : parameters()) {
    std::vector<std::weak_ptr<Fold>>& folds = weights[index]->folds_;
    const std::weak_ptr<Fold> self = weak_from_this();
    std::erase_if(folds, [&](const std::weak_ptr<Fold>& known) {
      return known.expired() || (!known.owner_before(self) && !self.owner_before(known));
    });
    folds.push_back(self);
  }
  return results_.try_emplace(sources_among(weights), result).first->second;
}

void Fold::forget(const Weight* weight) {
  decltype(results_) dropped;
  const std::lock_guard lock(fold_mutex());
  for (auto next = results_.begin(); next != results_.end();) {
    const auto entry = next++;
    if (std::ranges::count(entry->first, weight) != 0) dropped.insert(results_.extract(entry));
  }
}

}  // namespace tilery::detail
