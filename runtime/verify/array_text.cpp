#include "runtime/verify/array_text.hpp"

#include <algorithm>
#include <cmath>

#include "dsl/error.hpp"
#include "runtime/verify/mismatch.hpp"
#include "runtime/verify/views.hpp"

namespace tilery::detail {
namespace {

constexpr std::int64_t shown_at_each_end = 4;

std::string nested_text(const Array& wide, int dim, std::int64_t position) {
  if (dim == wide.rank()) return element_text(wide, position);
  const std::int64_t extent = wide.shape()[dim];
  const std::string separator = dim + 1 == wide.rank() ? ", " : ",\n" + std::string(dim + 1, ' ');
  std::string text = "[";
  for (std::int64_t i = 0; i < extent; ++i) {
    if (i > 0) text += separator;
    if (i == shown_at_each_end && extent > 2 * shown_at_each_end) {
      text += "..." + separator;
      i = extent - shown_at_each_end;
    }
    text += nested_text(wide, dim + 1, position * extent + i);
  }
  return text + "]";
}

template <class T>
std::string range_text(std::span<const T> elements) {
  const auto is_finite = [](T x) { return std::isfinite(x); };
  const auto first = std::ranges::find_if(elements, is_finite);
  if (first == elements.end()) return "";
  T low = *first, high = *first;
  for (const T x : elements) {
    if (is_finite(x)) std::tie(low, high) = std::pair(std::min(low, x), std::max(high, x));
  }
  return message(", from {} to {}", low, high);
}

}  // namespace

std::string elements_text(const Array& array) { return nested_text(widened(array), 0, 0); }

NonFiniteCount count_non_finite(const Array& array) {
  NonFiniteCount count;
  if (!is_float(array.dtype())) return count;
  const Array wide = widened(array);
  for (const float x : flat<const float>(wide)) {
    count.nans += std::isnan(x) ? 1 : 0;
    count.infinities += std::isinf(x) ? 1 : 0;
  }
  return count;
}

std::string summary_text(const Array& array) {
  const Array wide = widened(array);
  std::string text = to_text(array);
  if (!array.is_contiguous()) text += message(" with strides {}", array.strides());
  text += wide.dtype() == f32 ? range_text(flat<const float>(wide)) : range_text(flat<const std::int64_t>(wide));
  const auto [nans, infinities] = count_non_finite(wide);
  return nans + infinities == 0 ? text : message("{}, with {} NaN and {} infinite", text, nans, infinities);
}

}  // namespace tilery::detail
