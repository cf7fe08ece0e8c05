#pragma once

#include <optional>
#include <span>
#include <vector>

#include "dsl/graph.hpp"
#include "runtime/kernel.hpp"
#include "runtime/verify/mismatch.hpp"

namespace tilery::detail {

/// What `Kernel::set_verify_golden_data` was given.
struct Goldens {
  std::vector<std::optional<Array>> arrays;  ///< For the arguments, and then for the returned tensors.
  Tolerance tolerance;
};

/// Throws with a report if an argument or a returned tensor of a finished launch differs from its golden.
void verify_goldens(const Goldens& goldens, const Graph& graph, ArgumentSpan args, std::span<const Array> returned);

/// What reports call an argument or, past those, a returned tensor.
[[nodiscard]] std::string tensor_title(const Graph& graph, std::size_t position);

}  // namespace tilery::detail
