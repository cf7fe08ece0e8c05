// All five routines pair each element of a dense tensor with the element of another that an index names. A rank-1
// index is one that is broadcast over the other dims.
#include <algorithm>
#include <compare>
#include <span>

#include "dsl/error.hpp"
#include "jit/routines/loop_nest.hpp"
#include "jit/routines/routines.hpp"
#include "jit/support/half.hpp"

namespace tilery::detail::routines {
namespace {

enum IndexingOperand : std::size_t { indexed_operand, index_operand, dense_operand };
enum class Move { read, write, add };

[[noreturn, gnu::noinline]] void refuse_index(std::int64_t value, std::int64_t extent) {
  throw Error("index {} is out of range for an extent of {}", value, extent);
}

// Turns indices into byte offsets along the indexed dim.
class IndexReader {
 public:
  IndexReader(const TensorRef& indexed, int dim, const TensorRef& index)
      : data_(index.data),
        wide_(index.dtype == i64),
        extent_(indexed.extents[dim]),
        stride_(byte_stride(indexed, dim)) {}

  [[nodiscard]] bool is_wide() const { return wide_; }

  template <class Index>
  [[nodiscard]] std::int64_t offset_as(std::int64_t place) const {
    const std::int64_t value = load<Index>(data_ + place);
    if (static_cast<std::uint64_t>(value) >= static_cast<std::uint64_t>(extent_)) refuse_index(value, extent_);
    return value * stride_;
  }

  [[nodiscard]] std::int64_t offset_at(std::int64_t place) const {
    return wide_ ? offset_as<std::int64_t>(place) : offset_as<std::int32_t>(place);
  }

 private:
  const std::byte* data_;
  bool wide_;
  std::int64_t extent_;
  std::int64_t stride_;
};

template <class T>
void add_to(std::byte* sum, const std::byte* term) {
  store(sum, static_cast<T>(load<T>(sum) + load<T>(term)));
}

template <class T>
void add_line(std::byte* sums, std::int64_t sum_stride, const std::byte* terms, std::int64_t term_stride,
              std::int64_t count) {
  using Vector [[gnu::vector_size(16)]] = T;
  constexpr std::int64_t lanes = sizeof(Vector) / sizeof(T);
  std::int64_t i = 0;
  if (sum_stride == sizeof(T) && term_stride == sizeof(T)) {
    for (; i + lanes <= count; i += lanes) add_to<Vector>(sums + i * sizeof(T), terms + i * sizeof(T));
  }
  for (; i < count; ++i) add_to<T>(sums + i * sum_stride, terms + i * term_stride);
}

template <Move move, class T, class Index>
void move_each(std::byte* indexed, IndexReader index, std::int64_t index_start, std::byte* dense, Loop line) {
  const auto [indexed_stride, index_stride, dense_stride, unused] = line.strides;
#pragma GCC unroll 4
  for (std::int64_t i = 0; i < line.extent; ++i) {
    std::byte* const named = indexed + i * indexed_stride + index.offset_as<Index>(index_start + i * index_stride);
    if constexpr (move == Move::read) store(dense + i * dense_stride, load<T>(named));
    if constexpr (move == Move::write) store(named, load<T>(dense + i * dense_stride));
    if constexpr (move == Move::add) add_to<T>(named, dense + i * dense_stride);
  }
}

template <Move move, class T>
void move_line(std::byte* indexed, IndexReader index, std::int64_t index_start, std::byte* dense, Loop line) {
  const std::int64_t indexed_stride = line.strides[indexed_operand];
  const std::int64_t dense_stride = line.strides[dense_operand];
  if (line.strides[index_operand] == 0) {
    std::byte* const row = indexed + index.offset_at(index_start);
    if constexpr (move == Move::read) copy_line<T>(dense, dense_stride, row, indexed_stride, line.extent);
    if constexpr (move == Move::write) copy_line<T>(row, indexed_stride, dense, dense_stride, line.extent);
    if constexpr (move == Move::add) add_line<T>(row, indexed_stride, dense, dense_stride, line.extent);
    return;
  }
  const auto each = index.is_wide() ? move_each<move, T, std::int64_t> : move_each<move, T, std::int32_t>;
  each(indexed, index, index_start, dense, line);
}

/// The CPU cannot guess which row comes next, so each is asked for a few rows ahead.
void read_rows(const std::byte* indexed, IndexReader index, std::int64_t index_start, std::byte* dense, Loop rows,
               std::int64_t bytes) {
  constexpr std::int64_t rows_ahead = 8, line = 64, most_bytes_ahead = 512;
  const auto row = [&](std::int64_t i) {
    return indexed + i * rows.strides[indexed_operand] + index.offset_at(index_start + i * rows.strides[index_operand]);
  };
  for (std::int64_t i = -rows_ahead; i < rows.extent; ++i) {
    if (i + rows_ahead < rows.extent) {
      const std::byte* const next = row(i + rows_ahead);
      for (std::int64_t at = 0; at < std::min(bytes, most_bytes_ahead); at += line) __builtin_prefetch(next + at);
    }
    if (i >= 0) std::memcpy(dense + i * rows.strides[dense_operand], row(i), bytes);
  }
}

// `index` has the rank of `dense`, and gives the extents.
template <Move move, class T>
void move_elements(const TensorRef& indexed, int dim, const TensorRef& index, const TensorRef& dense, Core& core) {
  const int last = index.rank - 1;
  const bool by_rows = last >= 0 && index.strides[last] == 0;
  // Rows that are short enough for one core are moved whole.
  const bool reads_whole_rows = move == Move::read && by_rows && last != dim && indexed.strides[last] == 1 &&
                                dense.strides[last] == 1 && index.extents[last] > 1 && index.extents[last] <= 1024;
  LoopNest nest;
  for (int d = 0; d < (reads_whole_rows ? last : index.rank); ++d) {
    nest.add(index.extents[d], {d == dim ? 0 : byte_stride(indexed, d), byte_stride(index, d), byte_stride(dense, d)},
             /*ordered=*/d == dim && move != Move::read);
  }
  constexpr std::int64_t cost_of_a_lookup = 16;
  const IndexReader reader(indexed, dim, index);
  if (reads_whole_rows) {
    const std::int64_t bytes = index.extents[last] * std::int64_t{sizeof(T)};
    return nest.run(core, bytes, [&](Core&, const Offsets& start, const Loop& rows) {
      read_rows(indexed.data + start[indexed_operand], reader, start[index_operand], dense.data + start[dense_operand],
                rows, bytes);
    });
  }
  nest.run(core, by_rows ? sizeof(T) : cost_of_a_lookup, [&](Core&, const Offsets& start, const Loop& line) {
    move_line<move, T>(indexed.data + start[indexed_operand], reader, start[index_operand],
                       dense.data + start[dense_operand], line);
  });
}

template <Move move>
void move_bits(const TensorRef& indexed, int dim, const TensorRef& index, const TensorRef& dense, Core& core) {
  with_bits_of(indexed.dtype,
               [&](auto bits) { move_elements<move, decltype(bits)>(indexed, dim, index, dense, core); });
}

constexpr std::int64_t checked_at_once = 8;

/// Whether so many adjacent indices are all in range. It has no comparisons, so that compilers vectorise it.
template <class Index>
bool are_in_range(const std::byte* first, std::uint64_t extent) {
  std::uint64_t signs = 0;
  for (std::int64_t i = 0; i < checked_at_once; ++i) {
    const auto value = static_cast<std::uint64_t>(load<Index>(first + i * sizeof(Index)));
    signs |= value | (extent - 1 - value);
  }
  return signs >> 63 == 0;
}

template <class Index>
void check_from(const std::byte* first, const TensorRef& index, int dim, std::int64_t extent) {
  const std::int64_t stride = dim < index.rank ? byte_stride(index, dim) : 0;
  std::int64_t count = dim < index.rank ? index.extents[dim] : 1;
  if (stride == 0) count = std::min<std::int64_t>(count, 1);
  for (; dim + 1 < index.rank && count > 0; --count, first += stride) check_from<Index>(first, index, dim + 1, extent);
  while (stride == sizeof(Index) && count >= checked_at_once && are_in_range<Index>(first, extent)) {
    count -= checked_at_once;
    first += checked_at_once * stride;
  }
  for (; count > 0; --count, first += stride) {
    const std::int64_t value = load<Index>(first);
    if (static_cast<std::uint64_t>(value) >= static_cast<std::uint64_t>(extent)) refuse_index(value, extent);
  }
}

// Checks the whole of a rank-1 index first, so that a refused update changes nothing, even where the rows are empty.
TensorRef checked_and_broadcast(const TensorRef& indexed, int dim, const TensorRef& index, const TensorRef& dense) {
  check_indices(index, indexed.extents[dim]);
  TensorRef broadcast = index;
  broadcast.rank = dense.rank;
  for (int d = 0; d < dense.rank; ++d) {
    broadcast.extents[d] = d == dim ? index.extents[0] : dense.extents[d];
    broadcast.strides[d] = d == dim ? index.strides[0] : 0;
  }
  return broadcast;
}

/// Calls `action(i, address)` for each element. Compilers vectorise the loops of fixed length.
template <class Byte, class Action>
void for_each_half(Byte* first, std::int64_t stride, std::int64_t count, const Action& action) {
  constexpr std::int64_t group = 16;
  std::int64_t done = 0;
  for (; stride == 2 && done + group <= count; done += group) {
#if !defined(__clang__)
#pragma GCC ivdep
#endif
    for (std::int64_t i = 0; i < group; ++i) action(done + i, first + 2 * (done + i));
  }
  for (; done < count; ++done) action(done, first + done * stride);
}

struct Addition {
  std::int64_t target;    // A byte offset in `y`.
  std::int64_t position;  // In the index.
  auto operator<=>(const Addition&) const = default;
};

// To round once, all the terms of an element are summed together: the additions are sorted by their target.
template <auto widen, auto narrow>
void add_halves(const TensorRef& y, int dim, const TensorRef& index, const TensorRef& src, Core& core) {
  const std::int64_t count = index.extents[0];
  const std::span additions(reinterpret_cast<Addition*>(core.scratch(Scratch::shared, count * sizeof(Addition))),
                            count);
  const IndexReader reader(y, dim, index);
  for (std::int64_t i = 0; i < count; ++i) additions[i] = {reader.offset_at(i * byte_stride(index, 0)), i};
  std::sort(additions.begin(), additions.end());

  LoopNest nest;
  for (int d = 0; d < y.rank; ++d) {
    if (d != dim) nest.add(y.extents[d], {byte_stride(y, d), 0, byte_stride(src, d)});
  }
  constexpr std::int64_t cost_of_a_term = 32;
  nest.run(core, count * cost_of_a_term, [&](Core& member, const Offsets& start, const Loop& line) {
    auto* const sums = reinterpret_cast<float*>(member.scratch(Scratch::task, line.extent * sizeof(float)));
    const std::int64_t y_stride = line.strides[indexed_operand];
    const std::int64_t src_stride = line.strides[dense_operand];
    for (auto next = additions.begin(); next != additions.end();) {
      const std::int64_t target = next->target;
      std::byte* const row = y.data + start[indexed_operand] + target;
      for_each_half(row, y_stride, line.extent,
                    [sums](std::int64_t i, const std::byte* at) { sums[i] = widen(load<std::uint16_t>(at)); });
      for (; next != additions.end() && next->target == target; ++next) {
        const std::byte* const terms = src.data + start[dense_operand] + next->position * byte_stride(src, dim);
        for_each_half(terms, src_stride, line.extent,
                      [sums](std::int64_t i, const std::byte* at) { sums[i] += widen(load<std::uint16_t>(at)); });
      }
      for_each_half(row, y_stride, line.extent, [sums](std::int64_t i, std::byte* at) { store(at, narrow(sums[i])); });
    }
  });
}

}  // namespace

void check_indices(const TensorRef& index, std::int64_t extent) {
  if (index.size() == 0) return;
  (index.dtype == i64 ? check_from<std::int64_t> : check_from<std::int32_t>)(index.data, index, 0, extent);
}

void gather(const TensorRef& x, int dim, const TensorRef& index, const TensorRef& y, Core& core) {
  move_bits<Move::read>(x, dim, index, y, core);
}

void index_select(const TensorRef& x, int dim, const TensorRef& index, const TensorRef& y, Core& core) {
  check_indices(index, x.extents[dim]);
  TensorRef table = x, spread = index;
  spread.rank = y.rank;
  for (int d = 0; d < y.rank; ++d) {
    const bool is_of_index = d >= dim && d < dim + index.rank;
    table.extents[d] = spread.extents[d] = y.extents[d];
    table.strides[d] = is_of_index ? 0 : x.strides[d < dim ? d : d + 1 - index.rank];
    spread.strides[d] = is_of_index ? index.strides[d - dim] : 0;
  }
  table.rank = y.rank + 1;
  table.extents[y.rank] = x.extents[dim];
  table.strides[y.rank] = x.strides[dim];
  gather(table, y.rank, spread, y, core);
}

void scatter(const TensorRef& y, int dim, const TensorRef& index, const TensorRef& src, Core& core) {
  move_bits<Move::write>(y, dim, index, src, core);
}

void index_copy(const TensorRef& y, int dim, const TensorRef& index, const TensorRef& src, Core& core) {
  scatter(y, dim, checked_and_broadcast(y, dim, index, src), src, core);
}

void index_add(const TensorRef& y, int dim, const TensorRef& index, const TensorRef& src, Core& core) {
  if (y.dtype == f16) return add_halves<f16_to_float, float_to_f16>(y, dim, index, src, core);
  if (y.dtype == bf16) return add_halves<bf16_to_float, float_to_bf16>(y, dim, index, src, core);
  const TensorRef broadcast = checked_and_broadcast(y, dim, index, src);
  if (y.dtype == f32) return move_elements<Move::add, float>(y, dim, broadcast, src, core);
  move_bits<Move::add>(y, dim, broadcast, src, core);  // Unsigned sums wrap as two's complement does.
}

}  // namespace tilery::detail::routines
