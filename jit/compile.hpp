#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "dsl/graph.hpp"
#include "jit/passes/fold_identity.hpp"
#include "jit/plan/plan.hpp"
#include "jit/step/compile_options.hpp"

namespace tilery::detail {

struct Compiled {
  /// The work that depends on constants alone. It has the kernel's parameters, and what it returns follows them among
  /// the parameters of `plan`.
  std::optional<Plan> prelude;
  std::vector<FoldIdentity> folds;  ///< Of what the prelude returns.
  Plan plan;
};

/// Compiles a traced kernel for arguments with these layouts, one for each parameter.
[[nodiscard]] Compiled compile(Graph graph, const std::vector<Layout>& layouts, const CompileOptions& options,
                               const TunedTiles& tiles = {});

/// Runs the passes from graph to graph, and shows `visit` the result of each. Every one takes the kernel's arguments.
void visit_passes(Graph graph, const CompileOptions& options,
                  const std::function<void(std::string_view pass, const Graph& result)>& visit);

}  // namespace tilery::detail
