// Tilery's ways to solve a problem.
#pragma once

#include <string>

#include "bench/matmul/problem.hpp"
#include "bench/support/race.hpp"
#include "runtime/kernel/kernel.hpp"

namespace tilery::bench {

/// For a kernel `(a, b, out)`. The rows are dynamic, as those of a layer would be.
[[nodiscard]] Signature signature_of(const Shape& shape);

/// Calls such a kernel.
[[nodiscard]] Contender calling(const Problem& problem, const std::string& name, const Kernel& kernel);

/// One `matmul` of whole tensors, on the back end named or else on that of the options.
[[nodiscard]] Contender whole_tensor(const Problem& problem, const std::string& backend = "");

/// Gives the contender back, or throws if its result is wrong.
[[nodiscard]] Contender checked(const Problem& problem, Contender contender);

}  // namespace tilery::bench
