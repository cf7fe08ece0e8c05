#include <algorithm>
#include <utility>

#include "jit/routines/loop_nest.hpp"
#include "jit/routines/routines.hpp"
#include "jit/routines/select.hpp"

namespace tilery::detail::routines {
namespace {

enum TopKOperand : std::size_t { scores_operand, values_operand, indices_operand };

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
    default: return convert(std::uint8_t{}, itself);
  }
}

class RowSorter {
 public:
  RowSorter(const TensorRef& x, int dim, bool descending, const TensorRef& values, const TensorRef& indices)
      : dtype_(x.dtype),
        count_(x.extents[dim]),
        k_(values.extents[dim]),
        flip_(descending ? 0 : -1),
        strides_{byte_stride(x, dim), byte_stride(values, dim), byte_stride(indices, dim)} {}

  void sort(Core& core, const std::byte* row, std::byte* values, std::byte* indices) const {
    if (count_ <= SelectionBuffers::most_keys) {
      const SelectionBuffers buffers(core.scratch(Scratch::task, SelectionBuffers::bytes_for(count_)), count_);
      if (make_narrow_keys(row, buffers.keys)) {
        select_greatest(buffers, static_cast<int>(count_), static_cast<int>(k_));
        return write(row, values, indices, [order = buffers.order](std::int64_t rank) { return order[rank]; });
      }
    }
    sort_by_wide_keys(core, row, values, indices);
  }

 private:
  // Whether the keys fit in 32 bits, as even those of an i64 mostly do.
  bool make_narrow_keys(const std::byte* row, std::int32_t* keys) const {
    if (dtype_ == f32 && strides_[scores_operand] == sizeof(float)) {
      make_f32_keys(row, static_cast<int>(count_), flip_, keys);
      return true;
    }
    bool fit = true;
    for_each_key(dtype_, row, strides_[scores_operand], count_,
                 [&fit, keys, flip = flip_](std::int64_t place, auto key) {
                   keys[place] = static_cast<std::int32_t>(key) ^ flip;
                   fit &= std::in_range<std::int32_t>(key);
                 });
    return fit;
  }

  void sort_by_wide_keys(Core& core, const std::byte* row, std::byte* values, std::byte* indices) const {
    using Entry = std::pair<std::int64_t, std::int64_t>;
    auto* const entries = reinterpret_cast<Entry*>(core.scratch(Scratch::task, count_ * sizeof(Entry)));
    for_each_key(dtype_, row, strides_[scores_operand], count_, [&](std::int64_t place, std::int64_t key) {
      entries[place] = {~(key ^ flip_), place};
    });
    std::nth_element(entries, entries + k_, entries + count_);
    std::sort(entries, entries + k_);
    write(row, values, indices, [entries](std::int64_t rank) { return entries[rank].second; });
  }

  template <class PlaceOf>
  void write(const std::byte* row, std::byte* values, std::byte* indices, PlaceOf place_of) const {
    with_bits_of(dtype_, [=, k = k_, strides = strides_](auto bits) {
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
  nest.run(core, cost_of_a_row, [&](Core& member, const Offsets& start, const Loop& rows) {
    for (std::int64_t row = 0; row < rows.extent; ++row) {
      const auto at = [&](TopKOperand operand) { return start[operand] + row * rows.strides[operand]; };
      sorter.sort(member, x.data + at(scores_operand), values.data + at(values_operand),
                  indices.data + at(indices_operand));
    }
  });
}

}  // namespace tilery::detail::routines
