#include "runtime/verify/mismatch.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "dsl/error.hpp"
#include "runtime/verify/views.hpp"

namespace tilery::detail {
namespace {

constexpr std::size_t listed_elements = 5;

struct Distance {
  double absolute;
  double magnitude;  ///< Of the expected value.
};

Distance distance_at(const Array& got, const Array& expected, std::int64_t i) {
  if (got.dtype() == i64) {
    const std::int64_t a = flat<std::int64_t>(got)[i], b = flat<std::int64_t>(expected)[i];
    const auto gap = static_cast<std::uint64_t>(std::max(a, b)) - static_cast<std::uint64_t>(std::min(a, b));
    return {static_cast<double>(gap), std::fabs(static_cast<double>(b))};
  }
  const double a = flat<float>(got)[i], b = flat<float>(expected)[i];
  if (a == b || (std::isnan(a) && std::isnan(b))) return {0, 0};
  return std::isfinite(a) && std::isfinite(b) ? Distance{std::fabs(a - b), std::fabs(b)} : Distance{HUGE_VAL, 0};
}

/// Words for the positions along one dim that hold an error, or nothing if there is no pattern.
std::string region_text(const std::vector<bool>& is_hit, std::size_t dim) {
  Sizes hits;
  for (std::size_t i = 0; i < is_hit.size(); ++i) {
    if (is_hit[i]) hits.push_back(static_cast<std::int64_t>(i));
  }
  const std::int64_t extent = std::ssize(is_hit), first = hits.front(), last = hits.back();
  if (std::ssize(hits) == extent) return "";
  const std::string place = message("dim {}, which has {}", dim, extent);
  if (hits.size() == 1) return message("only index {} of {}", first, place);
  std::int64_t step = 0;
  for (const std::int64_t hit : hits) step = std::gcd(step, hit - first);
  if (step > 1 && hits.size() > 2)
    return message("only indices {} to {} in steps of {} of {}", first, last, step, place);
  if (step > 1 || hits.size() == 2) return message("only indices {} and {} of {}", first, last, place);
  return first == 0 && last == extent - 1 ? "" : message("only indices {} to {} of {}", first, last, place);
}

std::vector<std::string> regions_of(const Array& mask) {
  std::vector<std::vector<bool>> hits;
  for (const std::int64_t extent : mask.shape()) hits.emplace_back(extent);
  const std::uint8_t* is_wrong = flat<std::uint8_t>(mask).data();
  for_each_index(mask.shape(), [&](const Sizes& index) {
    if (*is_wrong++ == 0) return;
    for (std::size_t dim = 0; dim < index.size(); ++dim) hits[dim][index[dim]] = true;
  });
  std::vector<std::string> regions;
  for (std::size_t dim = 0; dim < hits.size(); ++dim) regions.push_back(region_text(hits[dim], dim));
  return regions;
}

}  // namespace

std::string element_text(const Array& wide, std::int64_t position) {
  if (wide.dtype() == i64) return to_text(flat<std::int64_t>(wide)[position]);
  const float value = flat<float>(wide)[position];
  return std::isnan(value) ? "nan" : to_text(value);
}

Mismatch describe_mismatch(const std::string& name, const Array& got, const Array& expected, const Array& mask) {
  Mismatch mismatch{.name = name, .elements = got.size(), .regions = regions_of(mask), .mask = mask};
  const Array a = widened(got), b = widened(expected);
  const auto element = [&](std::int64_t i) {
    return WrongElement{index_at(got.shape(), i), element_text(a, i), element_text(b, i)};
  };
  std::int64_t worst = -1;
  for (std::int64_t i = 0; i < got.size(); ++i) {
    if (flat<std::uint8_t>(mask)[i] == 0) continue;
    ++mismatch.wrong;
    if (mismatch.first.size() < listed_elements) mismatch.first.push_back(element(i));
    const auto [absolute, magnitude] = distance_at(a, b, i);
    if (worst < 0 || absolute > mismatch.worst_absolute)
      std::tie(worst, mismatch.worst_absolute) = std::pair(i, absolute);
    mismatch.worst_relative = std::max(mismatch.worst_relative, absolute / magnitude);
  }
  mismatch.worst = element(worst);
  return mismatch;
}

std::optional<Mismatch> find_mismatch(const std::string& name, const Array& got, const Array& golden,
                                      const Tolerance& tolerance) {
  if (!(tolerance.rtol >= 0 && tolerance.atol >= 0 && tolerance.max_mismatch >= 0)) {
    throw Error("a tolerance must not be negative, but has rtol {}, atol {} and max_mismatch {}", tolerance.rtol,
                tolerance.atol, tolerance.max_mismatch);
  }
  if (got.dtype() != golden.dtype() || got.shape() != golden.shape()) {
    return Mismatch{.name = name, .type_error = message("it is {}, but its golden is {}", got, golden)};
  }
  const Array a = widened(got), b = widened(golden), mask = Array::empty(got.shape(), boolean);
  std::int64_t wrong = 0;
  for (std::int64_t i = 0; i < got.size(); ++i) {
    const auto [absolute, magnitude] = distance_at(a, b, i);
    const bool is_wrong = std::isinf(absolute) || absolute > tolerance.atol + tolerance.rtol * magnitude;
    wrong += flat<std::uint8_t>(mask)[i] = is_wrong;
  }
  if (static_cast<double>(wrong) <= tolerance.max_mismatch * static_cast<double>(got.size())) return std::nullopt;
  Mismatch mismatch = describe_mismatch(name, a, b, mask);
  mismatch.criterion = message("rtol {}, atol {}", tolerance.rtol, tolerance.atol);
  if (tolerance.max_mismatch > 0) mismatch.criterion += message(", max_mismatch {}", tolerance.max_mismatch);
  return mismatch;
}

}  // namespace tilery::detail
