#include "runtime/checked/shadow.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <new>
#include <utility>

namespace tilery::detail {
namespace {

std::optional<std::size_t> loop_that_holds(Moment moment, std::span<const EarlierIterations> loops) {
  for (std::size_t loop = 0; loop < loops.size(); ++loop) {
    if (moment >= loops[loop].start && moment < loops[loop].stop) return loop;
  }
  return std::nullopt;
}

// Most runs were last touched by one access, or by none.
bool is_uniform(const Moment* run, std::int64_t length) {
  return std::memcmp(run, run + 1, static_cast<std::size_t>(length - 1) * sizeof(Moment)) == 0;
}

void set_moments(Moment* run, std::int64_t length, Moment now) {
  constexpr std::int64_t group = 8;  // A fixed count becomes vector stores.
  std::int64_t done = 0;
  for (; done + group <= length; done += group) std::fill_n(run + done, group, now);
  std::fill(run + done, run + length, now);
}

std::optional<Conflict> find_conflict(const Moment* table, std::int64_t start, std::int64_t length,
                                      std::span<const EarlierIterations> loops) {
  if (table == nullptr) return std::nullopt;
  const std::int64_t stop = start + (is_uniform(table + start, length) ? 1 : length);
  for (std::int64_t position = start; position < stop; ++position) {
    if (const auto loop = loop_that_holds(table[position], loops)) return Conflict{position, table[position], *loop};
  }
  return std::nullopt;
}

// A read in an earlier iteration is kept: whatever races with the new read races with it too.
void note_read(Moment* run, std::int64_t length, Moment now, std::span<const EarlierIterations> loops) {
  if (is_uniform(run, length)) {
    if (!loop_that_holds(*run, loops)) set_moments(run, length, now);
    return;
  }
  std::replace_if(
      run, run + length, [&](Moment read) { return !loop_that_holds(read, loops); }, now);
}

}  // namespace

Shadow::Shadow(Sizes shape, bool is_written)
    : shape_(std::move(shape)), size_(count_of(shape_)), is_complete_(is_written || size_ == 0) {}

template <class Entry>
Shadow::Table<Entry> Shadow::new_table() const {
  Table<Entry> table(static_cast<Entry*>(std::calloc(static_cast<std::size_t>(size_), sizeof(Entry))));
  if (!table) throw std::bad_alloc();
  return table;
}

template <class Visit>
void Shadow::for_each_run(const Area& area, const Visit& visit) const {
  if (std::ranges::count(area.shape, 0) != 0) return;
  std::array<std::int64_t, max_rank> strides{}, index{};
  std::int64_t position = 0, length = 1, stride = 1;
  std::size_t outer_dims = shape_.size();
  for (std::size_t dim = shape_.size(); dim-- > 0; stride *= shape_[dim]) {
    strides[dim] = stride * area.step(dim);
    position += area.offsets[dim] * stride;
    if (length != stride || area.step(dim) != 1) continue;
    length *= area.shape[dim];
    outer_dims = dim;
  }
  while (true) {
    visit(position, length);
    std::size_t dim = outer_dims;
    for (; dim > 0 && ++index[dim - 1] == area.shape[dim - 1]; --dim) {
      position -= (std::exchange(index[dim - 1], 0) - 1) * strides[dim - 1];
    }
    if (dim == 0) return;
    position += strides[dim - 1];
  }
}

bool Shadow::contains(const Area& area) const {
  if (std::ranges::count(area.shape, 0) != 0) return true;
  for (std::size_t dim = 0; dim < shape_.size(); ++dim) {
    if (area.offsets[dim] < 0 || area.shape[dim] < 0 || area.offsets[dim] >= shape_[dim]) return false;
    if (area.shape[dim] - 1 > (shape_[dim] - 1 - area.offsets[dim]) / area.step(dim)) return false;
  }
  return true;
}

void Shadow::mark_written(const Area& area) {
  if (area.shape == shape_) {
    is_complete_ = true;
    written_.reset();
  }
  if (is_complete_) return;
  if (!written_) written_ = new_table<std::uint8_t>();
  for_each_run(
      area, [&](std::int64_t start, std::int64_t length) { std::fill_n(&written_[start], length, std::uint8_t{1}); });
}

void Shadow::mark_written_except(const Area& area, std::span<const std::int64_t> kept) {
  if (is_complete_) return;
  if (!written_) written_ = new_table<std::uint8_t>();
  auto entry = kept.begin();
  for_each_run(area, [&](std::int64_t start, std::int64_t length) {
    for (std::int64_t position = start; position < start + length; ++position)
      written_[position] = *entry++ == 0 ? 1 : 0;
  });
}

bool Shadow::is_written(const Area& area) const {
  if (is_complete_) return true;
  bool is_all = true;
  for_each_run(area, [&](std::int64_t start, std::int64_t length) {
    is_all = is_all && written_ && std::memchr(&written_[start], 0, static_cast<std::size_t>(length)) == nullptr;
  });
  return is_all;
}

Array Shadow::gaps(const Area& area) const {
  Array gaps = Array::empty(area.shape, i64);
  auto entry = flat<std::int64_t>(gaps).begin();
  for_each_run(area, [&](std::int64_t start, std::int64_t length) {
    for (std::int64_t position = start; position < start + length; ++position) {
      *entry++ = is_complete_ || (written_ && written_[position] != 0) ? 0 : position + 1;
    }
  });
  return gaps;
}

std::pair<std::int64_t, std::int64_t> Shadow::count_gaps() const {
  if (is_written({Sizes(shape_.size()), shape_})) return {0, 0};
  if (!written_) return {size_, 0};
  const std::span table(written_.get(), static_cast<std::size_t>(size_));
  return {std::ranges::count(table, 0), std::ranges::find(table, 0) - table.begin()};
}

std::optional<Conflict> Shadow::access(const Area& area, bool is_write, Moment now,
                                       std::span<const EarlierIterations> loops) {
  Table<Moment>& own = is_write ? writes_ : reads_;
  std::optional<Conflict> conflict;
  for_each_run(area, [&](std::int64_t start, std::int64_t length) {
    if (!conflict) conflict = find_conflict(writes_.get(), start, length, loops);
    if (!conflict && is_write) conflict = find_conflict(reads_.get(), start, length, loops);
    if (conflict) return;
    if (!own) own = new_table<Moment>();
    is_write ? set_moments(&own[start], length, now) : note_read(&own[start], length, now, loops);
  });
  return conflict;
}

}  // namespace tilery::detail
