// Ties what is derived from an array to its memory, so that a write through any other array drops it too.
#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "jit/support/fork_safe_mutex.hpp"
#include "jit/support/lasting.hpp"
#include "runtime/array/overlap.hpp"
#include "runtime/array/storage.hpp"

namespace tilery::detail {
namespace {

/// The storage that has an attachment, or is getting one.
struct WatchedStorage {
  std::multimap<std::uintptr_t, Storage*> by_first_byte;
  std::uintptr_t longest = 0;
};

WatchedStorage& watched_storage() {
  return lasting([] { return WatchedStorage(); });
}

/// Guards that, and every attachment. An attachment may own other storage, so none may die under this lock.
std::mutex& attachment_mutex() { return fork_safe_mutex<WatchedStorage>(); }

}  // namespace

std::shared_ptr<void> Storage::attachment() const {
  const std::lock_guard lock(attachment_mutex());
  return attachment_;
}

std::shared_ptr<void> Storage::attach(FunctionRef<std::shared_ptr<void>()> make) {
  WatchedStorage& watched = watched_storage();
  std::unique_lock lock(attachment_mutex());
  if (attachment_) return attachment_;
  if (!is_watched_) watched.by_first_byte.emplace(first_byte, this);
  is_watched_ = true;
  watched.longest = std::max(watched.longest, end_byte - first_byte);
  ++attachments_begun;
  const std::uint64_t writes_before = writes_;
  lock.unlock();

  const std::shared_ptr<void> made = make();
  const std::lock_guard relock(attachment_mutex());
  if (!attachment_ && writes_ == writes_before) attachment_ = made;
  return attachment_ ? attachment_ : made;
}

void Storage::drop_attachments_on_this_memory() {
  WatchedStorage& watched = watched_storage();
  std::vector<std::shared_ptr<void>> dropped;
  const std::lock_guard lock(attachment_mutex());
  const auto end = watched.by_first_byte.upper_bound(end_byte);
  for (auto entry = watched.by_first_byte.lower_bound(first_byte - std::min(first_byte, watched.longest)); entry != end;
       ++entry) {
    Storage& other = *entry->second;
    if (!share_elements(*this, other)) continue;
    ++other.writes_;
    if (other.attachment_) dropped.push_back(std::move(other.attachment_));
  }
  clear_as_of_ = attachments_begun.load();
}

void Storage::stop_watching() {
  auto& all = watched_storage().by_first_byte;
  const std::lock_guard lock(attachment_mutex());
  const auto [first, last] = all.equal_range(first_byte);
  all.erase(std::find_if(first, last, [this](const auto& entry) { return entry.second == this; }));
}

}  // namespace tilery::detail
