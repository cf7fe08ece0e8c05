#include "runtime/array/overlap.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <numeric>

namespace tilery::detail {
namespace {

/// Decides whether a sum of terms `step * x`, each with its own whole x in [0, last], can land in an interval.
class StrideSum {
 public:
  void add(std::int64_t step, std::int64_t last) {
    if (step == 0 || last == 0) return;
    int place = count_++;
    for (; place > 0 && terms_[place - 1].step > step; --place) terms_[place] = terms_[place - 1];
    terms_[place] = {.step = step, .last = last};
  }

  [[nodiscard]] bool can_reach(std::int64_t low, std::int64_t high) {
    merge_terms();
    std::int64_t reach = 0;
    for (int i = 0; i < count_; ++i) {
      terms_[i].reach_of_smaller = reach;
      reach += terms_[i].step * terms_[i].last;
    }
    return search(count_, low, high);
  }

 private:
  struct Term {
    std::int64_t step = 0;
    std::int64_t last = 0;
    std::int64_t reach_of_smaller = 0;
  };

  /// Where a term fills the gaps between the multiples of a larger one, the two act as one term.
  void merge_terms() {
    int kept = 0;
    for (int i = 0; i < count_; ++i) {
      const Term term = terms_[i];
      const auto filler = std::find_if(terms_.begin(), terms_.begin() + kept, [&](const Term& smaller) {
        return term.step % smaller.step == 0 && term.step / smaller.step <= smaller.last + 1;
      });
      if (filler == terms_.begin() + kept) {
        terms_[kept++] = term;
      } else {
        filler->last += term.step / filler->step * term.last;
      }
    }
    count_ = kept;
  }

  /// The larger terms sum to a multiple of their common divisor, and the smaller ones may not bridge what is left.
  [[nodiscard]] bool falls_between_multiples(int count, std::int64_t low, std::int64_t high) const {
    std::int64_t divisor = 0;
    for (int i = count - 1; i >= 0; --i) {
      divisor = std::gcd(divisor, terms_[i].step);
      if (high - high % divisor + terms_[i].reach_of_smaller < low) return true;
    }
    return false;
  }

  /// Tries each x of the largest of the first `count` terms that leaves the others a chance.
  bool search(int count, std::int64_t low, std::int64_t high) {
    if (high < 0) return false;
    if (low <= 0) return true;
    if (count == 0 || falls_between_multiples(count, low, high)) return false;
    const Term& term = terms_[count - 1];
    const std::int64_t first = (std::max<std::int64_t>(low - term.reach_of_smaller, 0) + term.step - 1) / term.step;
    const std::int64_t last = std::min(term.last, high / term.step);
    for (std::int64_t x = first; x <= last; ++x) {
      if (--steps_left_ < 0 || search(count - 1, low - x * term.step, high - x * term.step)) return true;
    }
    return false;
  }

  std::array<Term, std::size_t{2} * max_rank> terms_;  ///< By rising step.
  int count_ = 0;
  std::int64_t steps_left_ = std::int64_t{1} << 22;
};

/// The distance between neighbours in bytes. The stride of a dim of extent 1 can be anything, so it is not read.
std::int64_t byte_step(const ArrayLayout& array, std::size_t dim) {
  return array.shape[dim] == 1 ? 0 : std::abs(array.strides[dim]) * size_of(array.dtype);
}

}  // namespace

bool interleaved_arrays_overlap(const ArrayLayout& a, const ArrayLayout& b) {
  // Walk up from the first byte of `a` and down from the last byte of `b`. They overlap if the walks can meet, and
  // each may also move within an element.
  StrideSum walks;
  for (const ArrayLayout* array : {&a, &b}) {
    for (std::size_t dim = 0; dim < array->shape.size(); ++dim)
      walks.add(byte_step(*array, dim), array->shape[dim] - 1);
  }
  const auto distance = static_cast<std::int64_t>(b.end_byte - 1 - a.first_byte);
  return walks.can_reach(distance - (size_of(a.dtype) - 1) - (size_of(b.dtype) - 1), distance);
}

bool strided_array_overlaps_itself(const ArrayLayout& array) {
  // Let `lead` be the first dim in which two indices of one element differ. They differ by 1 or more there, and by any
  // amount of either sign in the later dims. Each difference is shifted to start at 0.
  for (std::size_t lead = 0; lead < array.shape.size(); ++lead) {
    if (array.shape[lead] == 1) continue;
    StrideSum differences;
    differences.add(byte_step(array, lead), array.shape[lead] - 2);
    std::int64_t target = -byte_step(array, lead);
    for (std::size_t dim = lead + 1; dim < array.shape.size(); ++dim) {
      differences.add(byte_step(array, dim), 2 * (array.shape[dim] - 1));
      target += byte_step(array, dim) * (array.shape[dim] - 1);
    }
    if (differences.can_reach(target, target)) return true;
  }
  return false;
}

}  // namespace tilery::detail
