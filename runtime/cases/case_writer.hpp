#pragma once

#include <string>

#include "dsl/graph.hpp"
#include "runtime/options/settings.hpp"
#include "runtime/source/kernel_source.hpp"

namespace tilery::detail {

struct Goldens;

/// Writes `graph` and its arguments as a case in `folder`, with the interpreter's results as the goldens.
/// The graph is as traced, before any pass. The arguments are left as they are. If the run fails, the case has no
/// goldens, and fails in the same way. The `given` goldens take the place of the interpreter's.
void save_case(const std::string& folder, const Graph& graph, ArgumentSpan args,
               const Settings& settings = *current_settings(), const Goldens* given = nullptr);

}  // namespace tilery::detail
