#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "dsl/int.hpp"
#include "dsl/trace.hpp"

namespace tilery::fuzz {

/// Every combination of values that the symbols can have at a point of the program being traced. It answers exactly
/// what the compiler can only try to prove, so a program may rely on more than the compiler knows.
class Situations {
 public:
  using Values = std::map<detail::Expr, std::int64_t>;

  /// Notes the value of an argument's extent or of a scalar.
  void fix(const Int& n, std::int64_t value);
  /// If `n` is a new symbol, it takes each value in [0, count) from now on, or 0 where there is none.
  void add_each(const Int& n, const Int& count);
  /// If `n` is a new symbol, it equals `value` from now on.
  void add_equal(const Int& n, const Int& value);

  [[nodiscard]] std::int64_t least(const Int& n) const;
  [[nodiscard]] std::int64_t most(const Int& n) const;
  [[nodiscard]] bool are_equal(const Int& a, const Int& b) const;
  [[nodiscard]] bool follows_from_arguments(const Int& n) const;

  /// A block puts back what it found here.
  std::vector<Values> all{1};

 private:
  [[nodiscard]] bool is_new(detail::Expr e) const;
  [[nodiscard]] std::int64_t value_of(detail::Expr e, const Values& values) const;

  detail::Trace& trace_ = detail::Trace::current({});
  Values fixed_;
};

[[nodiscard]] detail::Expr expr_of(const Int& n);

}  // namespace tilery::fuzz
