// Whether strided arrays use the same memory. The answers are exact, so disjoint column views of one buffer do not
// overlap. The general problem is NP-hard: strides contrived to take millions of steps count as overlapping.
#pragma once

#include "runtime/array/storage.hpp"

namespace tilery::detail {

[[nodiscard]] bool interleaved_arrays_overlap(const ArrayLayout& a, const ArrayLayout& b);
[[nodiscard]] bool strided_array_overlaps_itself(const ArrayLayout& array);

/// Whether some byte belongs to an element of both.
[[nodiscard]] inline bool share_elements(const ArrayLayout& a, const ArrayLayout& b) {
  return a.first_byte < b.end_byte && b.first_byte < a.end_byte && interleaved_arrays_overlap(a, b);
}
[[nodiscard]] inline bool share_elements(const Array& a, const Array& b) {
  return share_elements(Storage::of(a), Storage::of(b));
}

/// Whether two indices name the same element.
[[nodiscard]] inline bool overlaps_itself(const Array& array) {
  return !array.is_contiguous() && strided_array_overlaps_itself(Storage::of(array));
}

}  // namespace tilery::detail
