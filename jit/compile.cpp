#include "jit/compile.hpp"

#include <set>
#include <span>
#include <utility>

#include "jit/lower/lower.hpp"
#include "jit/lower/products.hpp"
#include "jit/matmul/matmul.hpp"
#include "jit/matmul/micro_kernel.hpp"
#include "jit/passes/carried.hpp"
#include "jit/passes/constants.hpp"
#include "jit/passes/decompose.hpp"
#include "jit/passes/early_stores.hpp"
#include "jit/passes/group_scales.hpp"
#include "jit/passes/inline.hpp"
#include "jit/passes/join_products.hpp"
#include "jit/passes/late_dequantize.hpp"
#include "jit/passes/masked_pads.hpp"
#include "jit/passes/optional_casts.hpp"
#include "jit/passes/parallel_loops.hpp"
#include "jit/passes/patterns.hpp"
#include "jit/passes/simplify.hpp"
#include "jit/passes/sink_permutes.hpp"
#include "jit/passes/windows.hpp"
#include "jit/plan/memory.hpp"
#include "jit/plan/super_kernels.hpp"

namespace tilery::detail {
namespace {

struct GraphPass {
  std::string_view name;
  Graph (*run)(Graph);
  bool (*is_on)(const CompileOptions&) = nullptr;  ///< Null if it always is.
};

bool rewrites_patterns(const CompileOptions& options) { return options.pattern_rewrites; }

/// A product that decodes its own weights does not round them to 16 bits.
bool fuses_weights(const CompileOptions& options) { return options.matmul_fusion && options.keep_promoted; }

bool widens_bf16(const CompileOptions& options) {
  const Target& target = *options.target;
  if (!target.traits.has_plans) return false;
  return target.micro_kernels({.a = bf16, .b = bf16, .dot_instructions = true}).traits().multiply == Multiply::floats;
}

// Work on constants is split off between the two lists, while a `cat` of weights is still one node.
constexpr GraphPass early_passes[] = {
    {"rewrite_patterns", rewrite_patterns, rewrites_patterns},
    {"join_products", join_products, rewrites_patterns},
    {"inline_library_ops", inline_library_ops},
    {"skip_optional_casts", skip_optional_casts, widens_bf16},
    {"decompose", decompose},
    {"dequantize_late", dequantize_late, fuses_weights},
    {"sink_permutes", sink_permutes},
    {"simplify", simplify},
    {"store_updates_early", store_updates_early},
};

constexpr GraphPass late_passes[] = {
    {"decompose_joins", decompose_joins},
    {"find_parallel_loops", find_parallel_loops},
    {"carry_tensors_in_memory", carry_tensors_in_memory},
};

using PassVisitor = std::function<void(std::string_view, const Graph&)>;

Graph run_passes(std::span<const GraphPass> passes, Graph graph, const CompileOptions& options,
                 const PassVisitor& visit = {}) {
  for (const GraphPass& pass : passes) {
    if (pass.is_on != nullptr && !pass.is_on(options)) continue;
    graph = pass.run(std::move(graph));
    if (visit) visit(pass.name, graph);
  }
  return graph;
}

Plan make_plan(Graph graph, std::vector<Layout> layouts, const CompileOptions& options, const TunedTiles& tiles,
               const std::set<ValueId>& unmerged) {
  layouts.resize(graph.parameters.size());
  graph = run_passes(late_passes, mask_pads(std::move(graph)), options);
  if (fuses_weights(options)) graph = fuse_group_scales(std::move(graph));
  Plan plan = lower(multiply_windows_in_place(std::move(graph)), layouts, options, tiles, unmerged);
  if (options.super_kernels) plan = form_super_kernels(std::move(plan));
  return place_buffers(std::move(plan));
}

}  // namespace

Compiled compile(Graph graph, const std::vector<Layout>& layouts, const CompileOptions& options,
                 const TunedTiles& tiles) {
  graph = run_passes(early_passes, std::move(graph), options);
  const std::set<ValueId> unmerged = sums_of_two_products(graph);
  ConstantSplit split = split_off_constant_work(std::move(graph));
  Compiled compiled;
  if (split.prelude) {
    compiled.folds = identify_folds(*split.prelude);
    compiled.prelude = make_plan(std::move(*split.prelude), layouts, options, {}, unmerged);
  }
  compiled.plan = make_plan(std::move(split.rest), layouts, options, tiles, unmerged);
  return compiled;
}

void visit_passes(Graph graph, const CompileOptions& options, const PassVisitor& visit) {
  run_passes(late_passes, run_passes(early_passes, std::move(graph), options, visit), options, visit);
}

}  // namespace tilery::detail
