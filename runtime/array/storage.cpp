#include "runtime/array/storage.hpp"

#include <algorithm>
#include <utility>

#include "dsl/error.hpp"

namespace tilery::detail {
namespace {

/// More than any address space, and small enough that sums of a few offsets cannot overflow.
constexpr std::int64_t max_array_bytes = std::int64_t{1} << 58;

std::vector<std::int64_t> row_major_strides(const std::vector<std::int64_t>& shape) {
  std::vector<std::int64_t> strides(shape.size());
  std::int64_t stride = 1;
  for (std::size_t dim = shape.size(); dim-- > 0;) {
    strides[dim] = stride;
    stride *= std::max<std::int64_t>(shape[dim], 1);
  }
  return strides;
}

/// Derives `contiguous` and the range of addresses from the other fields.
void measure(ArrayLayout& layout) {
  layout.contiguous = true;
  layout.first_byte = layout.end_byte = 0;
  if (layout.size == 0) return;
  const int element = size_of(layout.dtype);
  std::int64_t below = 0;
  std::int64_t above = element;
  std::int64_t dense_stride = 1;
  for (std::size_t dim = layout.shape.size(); dim-- > 0;) {
    if (layout.shape[dim] == 1) continue;
    std::int64_t reach = 0;
    if (__builtin_mul_overflow(layout.strides[dim], (layout.shape[dim] - 1) * element, &reach) ||
        reach > max_array_bytes - above || reach < -max_array_bytes - below) {
      throw Error("strides {} of {}{} reach beyond any memory", layout.strides, layout.dtype, layout.shape);
    }
    (reach < 0 ? below : above) += reach;
    layout.contiguous = layout.contiguous && layout.strides[dim] == dense_stride;
    dense_stride *= layout.shape[dim];
  }
  layout.first_byte = reinterpret_cast<std::uintptr_t>(layout.data) + below;
  layout.end_byte = reinterpret_cast<std::uintptr_t>(layout.data) + above;
}

}  // namespace

std::int64_t checked_byte_size(const std::vector<std::int64_t>& shape, DType dtype) {
  if (shape.size() > max_rank) throw Error("an array has rank {}, but the limit is {}", shape.size(), max_rank);
  std::int64_t bytes = size_of(dtype);
  bool is_empty = false;
  for (const std::int64_t extent : shape) {
    if (extent < 0) throw Error("the shape {} has a negative extent", shape);
    is_empty = is_empty || extent == 0;
    // The other extents of an empty array count too, since its strides are their products.
    if (__builtin_mul_overflow(bytes, std::max<std::int64_t>(extent, 1), &bytes) || bytes > max_array_bytes) {
      throw Error("an array {}{} is too large for any memory", dtype, shape);
    }
  }
  return is_empty ? 0 : bytes;
}

Array Storage::allocate(std::vector<std::int64_t> shape, DType dtype, BlockFill fill) {
  const std::int64_t bytes = checked_byte_size(shape, dtype);
  PooledBlock block(static_cast<std::size_t>(bytes), fill);
  ArrayLayout layout{.data = block.data(), .dtype = dtype, .shape = std::move(shape), .size = bytes / size_of(dtype)};
  layout.strides = row_major_strides(layout.shape);
  measure(layout);
  return Array(std::make_shared<Storage>(std::move(layout), std::move(block), nullptr));
}

Array Storage::wrap(ArrayLayout layout, std::shared_ptr<void> owner) {
  const int element = size_of(layout.dtype);
  layout.size = checked_byte_size(layout.shape, layout.dtype) / element;
  if (layout.strides.empty()) layout.strides = row_major_strides(layout.shape);
  if (layout.strides.size() != layout.shape.size()) {
    throw Error("a view of shape {} needs {} strides, but has {}", layout.shape, layout.shape.size(), layout.strides);
  }
  if (layout.size != 0 && layout.data == nullptr) {
    throw Error("a view {}{} has a null pointer", layout.dtype, layout.shape);
  }
  if (layout.size != 0 && reinterpret_cast<std::uintptr_t>(layout.data) % element != 0) {
    throw Error("the pointer of a view {}{} is not aligned to {} bytes", layout.dtype, layout.shape, element);
  }
  measure(layout);
  return Array(std::make_shared<Storage>(std::move(layout), PooledBlock(), std::move(owner)));
}

Storage::Storage(ArrayLayout layout, PooledBlock block, std::shared_ptr<void> owner)
    : ArrayLayout(std::move(layout)),
      block_(std::move(block)),
      owner_(std::move(owner)),
      // Nothing has been derived from a new block, but the caller's memory may be that of another array.
      clear_as_of_(block_.data() != nullptr ? attachments_begun.load() : 0) {}

}  // namespace tilery::detail
