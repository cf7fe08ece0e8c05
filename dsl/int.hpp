// Integers and truth values that may be known only at run time.
#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <vector>

#include "error.hpp"
#include "variable.hpp"

namespace tilery {

namespace detail {
template <std::integral T>
constexpr std::int64_t to_int64(T number) {
  if constexpr (std::unsigned_integral<T> && sizeof(T) == 8) {
    if (number >> 63 != 0)
      throw Error(Error::Kind::overflow, {}, "Int overflow: {} does not fit 64 signed bits", number);
  }
  return static_cast<std::int64_t>(number);
}
}  // namespace detail

struct IntOperand;

/// A 64-bit integer, known while tracing or at run time. Division rounds down, and overflow is an error.
class Int {
 public:
  Int() : Int(0) {}
  template <std::integral T>
  Int(T constant) : Int(detail::Binding{.number = detail::to_int64(constant)}) {}
  explicit Int(detail::Binding binding) : variable_(detail::Variable::Kind::integer, binding) {}

  /// The value of a constant, such as a static extent. Anything else is an error.
  [[nodiscard]] std::int64_t value(Location where = Location::current()) const;
  /// Whether `value()` has an answer.
  [[nodiscard]] bool is_constant(Location where = Location::current()) const;

  Int& operator+=(IntOperand other);
  Int& operator-=(IntOperand other);
  Int& operator*=(IntOperand other);
  Int& operator/=(IntOperand other);

  [[nodiscard]] const detail::Binding& binding() const { return variable_.binding(); }

 private:
  detail::Variable variable_;
};

using Shape = std::vector<Int>;

/// An `Int` or a C++ integer as an argument. It notes the caller's line, which an operator cannot take by itself.
struct IntOperand {
  IntOperand(const Int& n, Location at = Location::current()) : binding(n.binding()), where(at) {}
  template <std::integral T>
  IntOperand(T n, Location at = Location::current()) : binding{.number = detail::to_int64(n)}, where(at) {}

  detail::Binding binding;
  Location where;
};

Int operator+(IntOperand a, IntOperand b);
Int operator-(IntOperand a, IntOperand b);
Int operator*(IntOperand a, IntOperand b);
Int operator/(IntOperand a, IntOperand b);
Int operator%(IntOperand a, IntOperand b);
Int operator-(IntOperand a);
Int min(IntOperand a, IntOperand b);
Int max(IntOperand a, IntOperand b);
Int ceil_div(IntOperand a, IntOperand b);

inline Int& Int::operator+=(IntOperand other) { return *this = IntOperand(*this, other.where) + other; }
inline Int& Int::operator-=(IntOperand other) { return *this = IntOperand(*this, other.where) - other; }
inline Int& Int::operator*=(IntOperand other) { return *this = IntOperand(*this, other.where) * other; }
inline Int& Int::operator/=(IntOperand other) { return *this = IntOperand(*this, other.where) / other; }

/// A comparison of integers. It does not convert to `bool`: branch on it with `cond`.
class Bool {
 public:
  template <std::same_as<bool> T>
  Bool(T constant) : truth_(constant) {}
  explicit Bool(detail::Binding truth) : truth_(truth) {}

  /// 1 or 0.
  [[nodiscard]] const Int& as_int() const { return truth_; }

 private:
  Int truth_;
};

Bool operator==(IntOperand a, IntOperand b);
Bool operator<(IntOperand a, IntOperand b);
Bool operator<=(IntOperand a, IntOperand b);
inline Bool operator!(const Bool& a) { return Bool((1 - a.as_int()).binding()); }
inline Bool operator&&(const Bool& a, const Bool& b) { return Bool(min(a.as_int(), b.as_int()).binding()); }
inline Bool operator||(const Bool& a, const Bool& b) { return Bool(max(a.as_int(), b.as_int()).binding()); }
inline Bool operator!=(IntOperand a, IntOperand b) { return !(a == b); }
inline Bool operator>(IntOperand a, IntOperand b) { return b < a; }
inline Bool operator>=(IntOperand a, IntOperand b) { return b <= a; }

namespace detail {

/// A message with the line that it was written on.
struct Pattern {
  Pattern(const char* pattern, Location at = Location::current()) : text(pattern), where(at) {}
  const char* text;
  Location where;
};

void add_check(const Bool& condition, Location where, const std::string& pattern, const std::vector<Int>& values);

}  // namespace detail

/// Stops the kernel with an `Error` unless `condition` holds, while tracing or else at run time. Each `{}` takes the
/// next value: `require(k <= n, "k is {}, but there are {} experts", k, n)`.
template <class... Values>
void require(const Bool& condition, detail::Pattern pattern, const Values&... values) {
  std::vector<Int> later;
  [[maybe_unused]] const auto now = [&]<class T>(const T& value) -> std::string {
    if constexpr (std::same_as<T, Int>) {
      later.push_back(value);
      return "{}";
    } else {
      return detail::message("{}", value);
    }
  };
  const std::string text = detail::fill_in(pattern.text, std::vector<std::string>{now(values)...});
  detail::add_check(condition, pattern.where, text, later);
}

}  // namespace tilery
