#include "tests/random/trial.hpp"

#include <deque>
#include <map>

#include "jit/backends/targets.hpp"
#include "runtime/cases/case_writer.hpp"
#include "runtime/device/device_core.hpp"
#include "runtime/kernel/call.hpp"
#include "runtime/source/tracing.hpp"
#include "runtime/verify/interpreter.hpp"
#include "runtime/verify/oracle.hpp"
#include "tests/random/arguments.hpp"
#include "tests/random/other_orders.hpp"

namespace tilery::fuzz {
namespace {

using namespace detail;
using Kind = Verdict::Kind;
using Options = std::vector<std::pair<std::string, std::string>>;

/// Plays the script once to learn its parameters, which a kernel must know before it is traced.
std::vector<Need> find_needs(const Script& script) {
  Graph graph;
  Trace trace(graph);
  std::vector<Need> needs;
  std::map<std::string, Extent> named;
  Author(script, [&](const Need& need) {
    needs.push_back(need);
    if (need.spec.role == Role::scalar) return trace.add_scalar_parameter(need.spec.name).binding();
    Extents extents;
    for (const Dim& dim : need.spec.dims) {
      const Extent own = dim.kind == Static ? graph.extent(need.shape[extents.size()])
                                            : Extent{graph.exprs.symbol(dim.name, {.low = 0})};
      extents.push_back(dim.name.empty() ? own : named.try_emplace(dim.name, own).first->second);
    }
    return trace.add_parameter(need.spec.name, need.spec.role, need.dtype, extents).binding();
  }).write();
  return needs;
}

KernelSource source_of(const Script& script, const std::vector<Need>& needs) {
  KernelSource source{message("random_{}", script.seed), {}, [&script](std::span<const Binding> parameters) {
                        std::size_t next = 0;
                        return Author(script, [&](const Need& /*need*/) { return parameters[next++]; }).write();
                      }};
  // Only tracing can tell whether anything is stored to a box that was made for it.
  for (const Need& need : needs) {
    ParameterSpec& spec = source.signature.emplace_back(need.spec);
    if (spec.role == Role::inout) spec.role = Role::undeclared;
  }
  return source;
}

std::deque<ScopedOption> scoped(const Options& options) {
  std::deque<ScopedOption> guards;
  for (const auto& [name, value] : options) guards.emplace_back(name, value);
  return guards;
}

class Trial {
 public:
  Trial(const Script& script, const std::vector<Need>& needs)
      : script_(script),
        source_(source_of(script, needs)),
        arguments_(script, needs),
        graph_(trace_kernel(source_, arguments_.reset())) {}

  Verdict run() {
    std::string refusal;
    try {
      oracle_.emplace(graph_, arguments_.reset(), current_settings()->keep_promoted);
    } catch (const Error& error) {
      refusal = error.what();
    }
    for (const Target* target : available_targets()) {
      if (!target->traits.has_plans) continue;
      const ScopedOption chosen("backend", target->name());
      Verdict verdict;
      try {
        verdict = oracle_ ? try_backend() : (kernel_(arguments_.reset()), Verdict{Kind::missing_error, "", refusal});
      } catch (const Error& error) {
        if (oracle_ && interpreter_runs()) verdict = {Kind::false_error, "", error.what()};
        refusal = error.what();
        if (const auto name = arguments_.find_stray_write())
          verdict = {Kind::stray_write, "", *name + ", before " + refusal};
      }
      verdict.backend = target->name();
      if (verdict.is_failure()) return verdict;
    }
    if (!refusal.empty()) return {Kind::refused, "", refusal};
    Verdict verdict = try_other_orders();
    verdict.tightness = oracle_->tightness();
    return verdict;
  }

  [[nodiscard]] const Graph& graph() const { return graph_; }
  void save(const std::string& folder) { save_case(folder, graph_, arguments_.reset()); }

 private:
  bool interpreter_runs() {
    try {
      interpret(graph_, arguments_.reset());
      return true;
    } catch (const Error&) {
      return false;
    }
  }

  [[nodiscard]] Verdict judge(Kind kind, ArgumentSpan args, const std::vector<Array>& returned) const {
    const std::vector<Mismatch> mismatches = oracle_->judge(args, returned);
    return mismatches.empty() ? Verdict() : Verdict{kind, "", to_text(mismatches[0])};
  }

  [[nodiscard]] std::vector<Array> outputs_of(ArgumentSpan args, std::vector<Array> returned) const {
    for (std::size_t i = 0; i < args.size(); ++i) {
      if (is_stored_to(graph_.parameters[i].role)) returned.push_back(copy_of(*args[i].array));
    }
    return returned;
  }

  Verdict try_backend() {
    const std::vector<KernelArgument>& args = arguments_.reset();
    const std::vector<Array> returned = kernel_(args);
    if (Verdict verdict = judge(Kind::wrong_value, args, returned); verdict.is_failure()) return verdict;
    const std::vector<Array> first = outputs_of(args, returned);
    if (const auto name = arguments_.find_stray_write())
      return {Kind::stray_write, "", "a stray write in or near " + *name};
    if (script_.second_run.empty()) return {};

    const auto guards = scoped(script_.second_run);
    const std::vector<Array> second = outputs_of(args, kernel_(arguments_.reset()));
    for (std::size_t i = 0; i < first.size(); ++i) {
      const auto mismatch = find_mismatch(message("output {} of the second run", i), second[i], first[i], {});
      if (mismatch) return {Kind::unsteady, "", to_text(*mismatch)};
    }
    return {};
  }

  Verdict try_other_orders() {
    const auto has_blocks = [](const Node& node) { return !node.blocks.empty(); };
    if (graph_.contexts.size() == 1 && std::ranges::none_of(graph_.body.nodes, has_blocks)) return {};
    const std::vector<KernelArgument>& args = arguments_.reset();
    const std::shared_ptr<const Variant> variant = Call(KernelState::of(kernel_), args).variant;
    Graph last;
    visit_passes(graph_, variant->options, [&](std::string_view /*pass*/, const Graph& result) { last = result; });
    if (const std::optional<Graph> reversed = with_parallel_loops_reversed(last)) {
      if (Verdict verdict = judge(Kind::wrong_order, args, interpret(*reversed, args)); verdict.is_failure())
        return verdict;
    }
    std::optional<Plan> plan = with_super_kernels_reordered(last, variant->layouts, variant->options);
    if (!plan) return {};
    Compiled compiled;
    compiled.plan = std::move(*plan);
    const Executable executable(std::move(compiled));
    const std::vector<Array> returned = executable.allocate_results(args);
    executable.run(arguments_.reset(), returned, Launch(Device(), 1).core());
    return judge(Kind::wrong_order, args, returned);
  }

  const Script& script_;
  KernelSource source_;
  Kernel kernel_{source_};
  GuardedArguments arguments_;
  Graph graph_;
  std::optional<Oracle> oracle_;
};

}  // namespace

Verdict try_script(const Script& script) {
  const ScopedOption one_core("cores", 1);
  const auto guards = scoped(script.options);
  std::optional<Trial> trial;
  try {
    trial.emplace(script, find_needs(script));
  } catch (const Error& error) {
    return {Kind::refused, "", error.what()};
  }
  try {
    return trial->run();
  } catch (const Error& error) {
    return {Kind::wrong_order, "", error.what()};
  }
}

Graph trace_script(const Script& script) { return Trial(script, find_needs(script)).graph(); }

void save_script(const Script& script, const std::string& backend, const std::string& folder) {
  const auto guards = scoped(script.options), more_guards = scoped(script.second_run);
  const ScopedOption chosen("backend", backend.empty() ? "auto" : backend);
  Trial(script, find_needs(script)).save(folder);
}

}  // namespace tilery::fuzz
