#pragma once

#include <cstdint>
#include <exception>
#include <optional>
#include <unordered_map>
#include <vector>

#include "dsl/graph.hpp"
#include "runtime/array/array.hpp"

namespace tilery::detail {

/// The data that steered one run of a kernel, in the order of the run. With the arguments' extents and scalars, that
/// is all it takes to tell which elements the run read and wrote.
struct Steering {
  std::unordered_map<Expr, std::vector<std::int64_t>> items{};  ///< By the symbol of each `item`.
  /// The `index` of each indexing op. Only the interpreter records these.
  std::optional<std::unordered_map<const Node*, std::vector<Array>>> indices{};
  std::vector<Array> effect_results{};  ///< Only a plan's run records these.
  std::exception_ptr failure{};         ///< The `Error` that ended the run, if one did.
};

}  // namespace tilery::detail
