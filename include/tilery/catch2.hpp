// Matchers for Catch2 2 and 3. Link with `tilery::tilery` and with Catch2.
//
//     CHECK_THAT(kernel(x)[0], tl::matches(golden, {.rtol = 1e-5}));
//     CHECK_THAT(kernel, tl::verifies_on(x));
#pragma once

#include <string>
#include <utility>
#include <vector>

#if __has_include(<catch2/matchers/catch_matchers.hpp>) && !defined(TWOBLUECUBES_SINGLE_INCLUDE_CATCH_HPP_INCLUDED)
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers.hpp>
#else
#include <catch2/catch.hpp>
#endif

#include "tilery.hpp"

namespace tilery {
namespace detail {

// Catch2 2 keeps `MatcherBase` in `Catch`, and Catch2 3 in `Catch::Matchers`.
namespace catch2 {
using namespace ::Catch;
using namespace ::Catch::Matchers;
}  // namespace catch2

/// Passes if `judge` does, and otherwise shows its report.
template <class Subject, class Judge>
class ReportMatcher : public catch2::MatcherBase<Subject> {
 public:
  ReportMatcher(std::string claim, Judge judge) : claim_(std::move(claim)), judge_(std::move(judge)) {}

  bool match(const Subject& subject) const override { return (report_ = judge_(subject)).passed; }
  std::string describe() const override { return report_.passed ? claim_ : claim_ + "\n" + report_.text; }

 private:
  std::string claim_;
  Judge judge_;
  mutable Report report_;
};

}  // namespace detail

/// For an `Array`: see `compare`.
inline auto matches(const Array& golden, const Tolerance& tolerance = {}) {
  const auto judge = [golden, tolerance](const Array& got) { return compare(got, golden, tolerance); };
  return detail::ReportMatcher<Array, decltype(judge)>("matches its golden", judge);
}

/// For a `Kernel`: see `Kernel::verify`.
template <class... Args>
auto verifies_on(const Args&... args) {
  const auto judge = [args...](const Kernel& kernel) { return kernel.verify(args...); };
  return detail::ReportMatcher<Kernel, decltype(judge)>("agrees with the interpreter and with its goldens", judge);
}

}  // namespace tilery

template <>
struct Catch::StringMaker<tilery::Array> {
  static std::string convert(const tilery::Array& array) { return to_text(array); }
};

template <>
struct Catch::StringMaker<tilery::Kernel> {
  static std::string convert(const tilery::Kernel& kernel) { return "kernel " + kernel.name(); }
};
