// What checked mode knows of each element of one memory. Elements go by their row-major positions.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <optional>
#include <span>

#include "runtime/verify/views.hpp"

namespace tilery::detail {

/// A box of a memory, at run time.
struct Area {
  Sizes offsets;
  Sizes shape;
  Sizes steps{};  ///< Empty if all are 1.

  [[nodiscard]] std::int64_t step(std::size_t dim) const { return steps.empty() || shape[dim] < 2 ? 1 : steps[dim]; }
};

/// Counts the accesses within `.parallel` loops, from 1.
using Moment = std::uint32_t;

/// The moments of the iterations that an open `.parallel` loop has finished: `[start, stop)`.
struct EarlierIterations {
  Moment start, stop;
};

/// An access in one of those iterations to an element that is accessed again now.
struct Conflict {
  std::int64_t position;
  Moment moment;
  std::size_t loop;  ///< Among the open `.parallel` loops.
};

class Shadow {
 public:
  Shadow(Sizes shape, bool is_written);

  [[nodiscard]] const Sizes& shape() const { return shape_; }
  [[nodiscard]] bool contains(const Area& area) const;

  void mark_written(const Area& area);
  /// Leaves out the elements of the area whose entry in `kept`, which is row-major, is not 0.
  void mark_written_except(const Area& area, std::span<const std::int64_t> kept);
  [[nodiscard]] bool is_written(const Area& area) const;
  /// A row-major i64 for each element of the area: 0 if it is written, or else its position plus 1.
  [[nodiscard]] Array gaps(const Area& area) const;
  /// How many elements are not written, and the position of the first.
  [[nodiscard]] std::pair<std::int64_t, std::int64_t> count_gaps() const;

  /// Notes an access at `now`, unless it races with an earlier one. `loops` are the open ones, outermost first.
  [[nodiscard]] std::optional<Conflict> access(const Area& area, bool is_write, Moment now,
                                               std::span<const EarlierIterations> loops);

 private:
  struct Free {
    void operator()(void* table) const { std::free(table); }
  };
  template <class Entry>
  using Table = std::unique_ptr<Entry[], Free>;

  /// Zeros, whose pages cost nothing until they are touched.
  template <class Entry>
  [[nodiscard]] Table<Entry> new_table() const;
  /// Calls `visit(position, length)` for each run of adjacent elements, in order.
  template <class Visit>
  void for_each_run(const Area& area, const Visit& visit) const;

  Sizes shape_;
  std::int64_t size_;
  bool is_complete_;
  Table<std::uint8_t> written_;  ///< Null while none is, or all are.
  Table<Moment> writes_, reads_;
};

}  // namespace tilery::detail
