#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <string>

namespace tilery::detail {

/// The tile shapes of one step, which take the place of the user's hints. 0 leaves an entry as it would have been.
struct StepTiles {
  std::int64_t m = 0, k = 0, n = 0;  ///< A matmul's cache blocks.
  std::int64_t task_elements = 0;    ///< The size of a vector step's tasks.
  auto operator<=>(const StepTiles&) const = default;
};

/// Such as "m 72, k 512", without the entries that are 0.
inline std::string to_text(const StepTiles& tiles) {
  std::string text;
  const auto add = [&](const char* name, std::int64_t value) {
    if (value > 0) text.append(text.empty() ? "" : ", ").append(name).append(std::to_string(value));
  };
  add("m ", tiles.m);
  add("k ", tiles.k);
  add("n ", tiles.n);
  add("elements in a task ", tiles.task_elements);
  return text;
}

/// By the number of the step in its plan.
using TunedTiles = std::map<int, StepTiles>;

}  // namespace tilery::detail
