#include <algorithm>
#include <utility>

#include "jit/routines/long_sort.hpp"
#include "jit/routines/loop_nest.hpp"
#include "jit/routines/routines.hpp"
#include "jit/routines/select.hpp"

namespace tilery::detail::routines {
namespace {

enum TopKOperand : std::size_t { scores_operand, values_operand, indices_operand };

constexpr std::int64_t least_piece = 1 << 15;

// Calls `sink(place, key)` for each element of a row. Keys are ordered as the elements are.
template <class Sink>
void for_each_key(DType dtype, const std::byte* row, std::int64_t stride, std::int64_t count, const Sink& sink) {
  const auto convert = [&]<class T>(T /*element*/, auto key_of) {
    for (std::int64_t place = 0; place < count; ++place) sink(place, key_of(load<T>(row + place * stride)));
  };
  const auto itself = [](std::int64_t value) { return value; };
  switch (dtype) {
    case f32: return convert(std::uint32_t{}, [](auto bits) { return float_key(bits, f32_sign_bit, f32_infinity); });
    case f16: return convert(std::uint16_t{}, [](auto bits) { return float_key(bits, 0x8000, 0x7c00); });
    case bf16: return convert(std::uint16_t{}, [](auto bits) { return float_key(bits, 0x8000, 0x7f80); });
    case i64: return convert(std::int64_t{}, itself);
    case i32: return convert(std::int32_t{}, itself);
    case i8: return convert(std::int8_t{}, itself);
    case u8:
    case boolean: return convert(std::uint8_t{}, itself);
  }
}

class RowSorter {
 public:
  RowSorter(const TensorRef& x, int dim, bool descending, const TensorRef& values, const TensorRef& indices)
      : dtype_(x.dtype),
        count_(x.extents[dim]),
        k_(values.extents[dim]),
        piece_(std::min(count_, std::max(least_piece, 16 * k_))),
        flip_(descending ? 0 : -1),
        strides_{byte_stride(x, dim), byte_stride(values, dim), byte_stride(indices, dim)} {}

  /// Whether so much of so long a row is sorted that buckets pay.
  [[nodiscard]] bool is_long() const { return count_ >= least_piece && k_ > count_ / 16; }

  void sort(Core& core, const std::byte* row, std::byte* values, std::byte* indices, bool shares) const {
    if (!is_long() && piece_ <= SelectionBuffers::most_keys && sort_by_narrow_keys(core, row, values, indices)) return;
    const auto make_keys = [&](std::int64_t first, std::int64_t count, std::uint64_t* keys) {
      const std::int64_t stride = strides_[scores_operand], flip = ~std::int64_t{flip_} ^ INT64_MIN;
      for_each_key(dtype_, row + first * stride, stride, count,
                   [=](std::int64_t place, std::int64_t key) { keys[place] = key ^ flip; });
    };
    const auto take = [&](std::int64_t first, std::int64_t count, const std::uint64_t* places) {
      write(row, values + first * strides_[values_operand], indices + first * strides_[indices_operand], count,
            [places](std::int64_t rank) { return static_cast<std::int64_t>(places[rank]); });
    };
    sort_by_long_keys(count_, k_, make_keys, take, core, shares);
  }

 private:
  // A long row goes piece by piece, to bound the scratch. The winners so far come first, which keeps equals in order.
  bool sort_by_narrow_keys(Core& core, const std::byte* row, std::byte* values, std::byte* indices) const {
    const std::size_t buffer_bytes = SelectionBuffers::bytes_for(piece_);
    std::byte* const memory =
        core.scratch(Scratch::task, buffer_bytes + (piece_ < count_ ? 2 * k_ * sizeof(std::int64_t) : 0));
    const SelectionBuffers buffers(memory, piece_);
    auto* winners = reinterpret_cast<std::int64_t*>(memory + buffer_bytes);
    std::int64_t* next_winners = piece_ < count_ ? winners + k_ : nullptr;
    for (std::int64_t first = 0, carried = 0;; carried = k_) {
      const std::int64_t fresh = std::min(count_ - first, piece_ - carried);
      if (!make_narrow_keys(row + first * strides_[scores_operand], fresh, buffers.keys + carried)) return false;
      select_greatest(buffers, static_cast<int>(carried + fresh), static_cast<int>(k_));
      const auto place_of = [=, order = buffers.order](std::int64_t rank) {
        return order[rank] < carried ? winners[order[rank]] : first + order[rank] - carried;
      };
      first += fresh;
      if (first == count_) {
        write(row, values, indices, k_, place_of);
        return true;
      }
      for (std::int64_t rank = 0; rank < k_; ++rank) {
        next_winners[rank] = place_of(rank);
        make_narrow_keys(row + next_winners[rank] * strides_[scores_operand], 1, buffers.keys + rank);
      }
      std::swap(winners, next_winners);
    }
  }

  // Whether the keys fit in 32 bits, as even those of an i64 mostly do.
  bool make_narrow_keys(const std::byte* row, std::int64_t count, std::int32_t* keys) const {
    if (dtype_ == f32 && strides_[scores_operand] == sizeof(float)) {
      make_f32_keys(row, static_cast<int>(count), flip_, keys);
      return true;
    }
    bool fit = true;
    for_each_key(dtype_, row, strides_[scores_operand], count,
                 [&fit, keys, flip = flip_](std::int64_t place, auto key) {
                   keys[place] = static_cast<std::int32_t>(key) ^ flip;
                   fit &= std::in_range<std::int32_t>(key);
                 });
    return fit;
  }

  template <class PlaceOf>
  void write(const std::byte* row, std::byte* values, std::byte* indices, std::int64_t k, PlaceOf place_of) const {
    with_bits_of(dtype_, [=, strides = strides_](auto bits) {
      for (std::int64_t rank = 0; rank < k; ++rank) {
        const std::int64_t place = place_of(rank);
        store(values + rank * strides[values_operand], load<decltype(bits)>(row + place * strides[scores_operand]));
        store(indices + rank * strides[indices_operand], place);
      }
    });
  }

  DType dtype_;
  std::int64_t count_;
  std::int64_t k_;
  std::int64_t piece_;
  std::int32_t flip_;  // All ones to reverse the order of the keys.
  Offsets strides_;
};

}  // namespace

void top_k(const TensorRef& x, int dim, bool descending, const TensorRef& values, const TensorRef& indices,
           Core& core) {
  if (values.extents[dim] == 0) return;
  LoopNest nest;
  for (int d = 0; d < x.rank; ++d) {
    if (d != dim) nest.add(x.extents[d], {byte_stride(x, d), byte_stride(values, d), byte_stride(indices, d)});
  }
  const RowSorter sorter(x, dim, descending, values, indices);
  const std::int64_t cost_of_a_row = 512 + 8 * x.extents[dim] + 128 * values.extents[dim];
  // A few long rows go one by one, each on all cores.
  const bool shares_rows = sorter.is_long() && x.size() / x.extents[dim] < 4 * core.available();
  nest.run(core, shares_rows ? 0 : cost_of_a_row, [&](Core& member, const Offsets& start, const Loop& rows) {
    for (std::int64_t row = 0; row < rows.extent; ++row) {
      const auto at = [&](TopKOperand operand) { return start[operand] + row * rows.strides[operand]; };
      sorter.sort(member, x.data + at(scores_operand), values.data + at(values_operand),
                  indices.data + at(indices_operand), shares_rows);
    }
  });
}

}  // namespace tilery::detail::routines
