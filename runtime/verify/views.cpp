#include "runtime/verify/views.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "runtime/array/storage.hpp"

namespace tilery::detail {
namespace {

bool lists(const Sizes& dims, std::int64_t dim) { return std::find(dims.begin(), dims.end(), dim) != dims.end(); }

template <class Word>
void copy_words(const Array& target, const Array& source) {
  auto* to = reinterpret_cast<Word*>(target.raw_data());
  const auto* from = reinterpret_cast<const Word*>(source.raw_data());
  if (target.rank() == 0) {
    *to = *from;
    return;
  }
  const std::int64_t length = target.shape().back();
  const std::int64_t to_step = target.strides().back(), from_step = source.strides().back();
  for_each_index({target.shape().begin(), target.shape().end() - 1}, [&](const Sizes& row) {
    Word* to_row = to + offset_of(row, target.strides());
    const Word* from_row = from + offset_of(row, source.strides());
    for (std::int64_t i = 0; i < length; ++i) to_row[i * to_step] = from_row[i * from_step];
  });
}

}  // namespace

std::int64_t count_of(std::span<const std::int64_t> shape) {
  std::uint64_t count = 1;  // The extents before a 0 may overflow.
  for (const std::int64_t extent : shape) count *= static_cast<std::uint64_t>(extent);
  return static_cast<std::int64_t>(count);
}

void for_each_index(const Sizes& shape, FunctionRef<void(const Sizes&)> visit) {
  Sizes index(shape.size());
  for (std::int64_t left = count_of(shape); left > 0; --left) {
    visit(index);
    for (std::size_t dim = shape.size(); dim-- > 0 && ++index[dim] == shape[dim];) index[dim] = 0;
  }
}

Sizes index_at(const Sizes& shape, std::int64_t position) {
  Sizes index(shape.size());
  for (std::size_t dim = shape.size(); dim-- > 0; position /= shape[dim]) index[dim] = position % shape[dim];
  return index;
}

std::int64_t offset_of(const Sizes& index, const Sizes& strides) {
  return std::inner_product(index.begin(), index.end(), strides.begin(), std::int64_t{0});
}

Array restrided(const Array& x, std::int64_t offset, Sizes shape, Sizes strides) {
  if (count_of(shape) == 0) return Array::empty(std::move(shape), x.dtype());
  // Sharing the owner keeps views of views, as a long loop makes them, from forming a chain.
  const std::shared_ptr<void>& owner = Storage::of(x).owner();
  return Storage::wrap({.data = x.raw_data() + offset * size_of(x.dtype()),
                        .dtype = x.dtype(),
                        .shape = std::move(shape),
                        .strides = std::move(strides)},
                       owner ? owner : std::make_shared<Array>(x));
}

Array permuted(const Array& x, const Sizes& order) {
  Sizes shape, strides;
  for (const std::int64_t dim : order) {
    shape.push_back(x.shape()[dim]);
    strides.push_back(x.strides()[dim]);
  }
  return restrided(x, 0, shape, strides);
}

Array swapped(const Array& x, std::int64_t first_dim, std::int64_t second_dim) {
  Sizes order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[first_dim], order[second_dim]);
  return permuted(x, order);
}

Array expanded(const Array& x, const Sizes& shape) {
  if (x.shape() == shape) return x;
  Sizes strides(shape.size());
  const std::size_t added = shape.size() - x.shape().size();
  for (int dim = 0; dim < x.rank(); ++dim) strides[added + dim] = x.shape()[dim] == 1 ? 0 : x.strides()[dim];
  return restrided(x, 0, shape, strides);
}

Array narrowed(const Array& x, std::int64_t dim, std::int64_t start, std::int64_t length, std::int64_t step) {
  Sizes shape = x.shape(), strides = x.strides();
  shape[dim] = length;
  if (length > 1) strides[dim] *= step;
  return restrided(x, start * x.strides()[dim], shape, strides);
}

Array box_view(const Array& x, const Sizes& offsets, const Sizes& shape, const Sizes& steps, const Sizes& dropped) {
  Sizes kept, strides;
  for (int dim = 0; dim < x.rank(); ++dim) {
    if (lists(dropped, dim)) continue;
    kept.push_back(shape[dim]);
    strides.push_back(x.strides()[dim] * (steps.empty() || shape[dim] < 2 ? 1 : steps[dim]));
  }
  return restrided(x, count_of(kept) == 0 ? 0 : offset_of(offsets, x.strides()), kept, strides);
}

Array reshaped(const Array& x, Sizes shape) {
  return x.shape() == shape ? x.contiguous() : restrided(x.contiguous(), 0, std::move(shape), {});
}

void copy_into(const Array& target, const Array& source) {
  if (target.size() == 0) return;
  const Array stretched = expanded(source, target.shape());
  switch (size_of(target.dtype())) {
    case 8: return copy_words<std::uint64_t>(target, stretched);
    case 4: return copy_words<std::uint32_t>(target, stretched);
    case 2: return copy_words<std::uint16_t>(target, stretched);
    default: return copy_words<std::uint8_t>(target, stretched);
  }
}

Rows::Rows(const Array& x, Sizes dims) : data_(x) {
  std::sort(dims.begin(), dims.end());
  for (int dim = 0; dim < x.rank(); ++dim) {
    if (lists(dims, dim)) continue;
    order_.push_back(dim);
    kept_.push_back(x.shape()[dim]);
  }
  order_.insert(order_.end(), dims.begin(), dims.end());
  const Array moved = widened(permuted(x, order_));
  data_ = reshaped(moved, {count_of(kept_), count_of(std::span(moved.shape()).last(dims.size()))});
}

Array Rows::restore(const Array& rows) const {
  Sizes shape = kept_, back(order_.size());
  shape.push_back(rows.shape()[1]);
  for (std::size_t i = 0; i < order_.size(); ++i) back[order_[i]] = static_cast<std::int64_t>(i);
  return permuted(reshaped(rows, shape), back);
}

}  // namespace tilery::detail
