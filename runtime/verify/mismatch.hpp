// Compares an array with its golden, and says where it is wrong.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/array/array.hpp"
#include "runtime/array/tolerance.hpp"

namespace tilery::detail {

struct WrongElement {
  std::vector<std::int64_t> index;
  std::string got;
  std::string expected;
};

/// The values that a loop's index had when wrong elements were written.
struct LoopSpan {
  std::string name;  ///< The loop's name, or else its line.
  std::int64_t first = 0;
  std::int64_t last = 0;
  bool only_last_iteration = false;
};

/// A store that was the last to write some of the wrong elements, or the op that made a returned tensor.
struct Writer {
  std::string op{};  ///< Empty for the elements that nothing wrote.
  std::string where{};
  std::string label{};
  std::vector<LoopSpan> loops{};
  std::int64_t elements = 0;
};

struct Mismatch {
  std::string name;
  std::string type_error{};  ///< Set if the dtypes or shapes differ. Nothing below is set then.
  std::string criterion{};   ///< What an element had to meet.
  std::int64_t elements = 0;
  std::int64_t wrong = 0;
  double worst_absolute = 0;  ///< Among the wrong elements. Infinite where just one side is NaN.
  double worst_relative = 0;
  std::optional<WrongElement> worst{};
  std::vector<WrongElement> first{};
  std::vector<std::string> regions{};  ///< For each dim that the errors do not fill, where they lie.
  std::vector<Writer> writers{};
  Array mask{};  ///< True at the wrong elements.
};

/// Nothing if `got` passes.
[[nodiscard]] std::optional<Mismatch> find_mismatch(const std::string& name, const Array& got, const Array& golden,
                                                    const Tolerance& tolerance);

/// The report on the elements that `mask` marks, of which there are some.
[[nodiscard]] Mismatch describe_mismatch(const std::string& name, const Array& got, const Array& expected,
                                         const Array& mask);

/// The element at a row-major position of a contiguous f32 or i64 array, with the digits that tell it from any other.
[[nodiscard]] std::string element_text(const Array& wide, std::int64_t position);

/// Several lines, with no newline at the end.
[[nodiscard]] std::string to_text(const Mismatch& mismatch);
[[nodiscard]] std::string to_text(const Writer& writer);
/// A JSON array with an object for each. docs/debugging.md lists the keys.
[[nodiscard]] std::string to_json(std::span<const Mismatch> mismatches);

}  // namespace tilery::detail
