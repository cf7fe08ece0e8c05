#include "runtime/kernel/call.hpp"

#include "runtime/array/storage.hpp"
#include "runtime/checked/checked_run.hpp"
#include "runtime/device/float_mode.hpp"
#include "runtime/execute/profiling.hpp"
#include "runtime/kernel/audit.hpp"
#include "runtime/kernel/probe_tape.hpp"
#include "runtime/source/tracing.hpp"
#include "runtime/verify/interpreter.hpp"
#include "runtime/verify/views.hpp"

namespace tilery::detail {
namespace {

void interpret_into(const Graph& graph, ArgumentSpan args, std::span<const Array> results, Observer* observer) {
  const std::vector<Array> computed = interpret(graph, args, observer);
  for (std::size_t i = 0; i < results.size(); ++i) copy_into(results[i], computed[i]);
}

}  // namespace

Call::Call(KernelState& kernel, ArgumentSpan args)
    : settings(current_settings(kernel.options)),
      variant(kernel.variant_for(args, *settings)),
      goldens(kernel.goldens()) {
  check_aliasing(variant->graph, args);
  if (variant->prints || (goldens && !goldens->probes.empty())) make_tape(kernel.source, args);
}

void Call::make_tape(const KernelSource& source, ArgumentSpan args) {
  const DefaultFloatMode float_mode;
  if (!tape) tape = std::make_shared<const ProbeTape>(source, variant->graph, args, variant->options);
}

void Call::run(ArgumentSpan args, std::span<const Array> results, const Device& device) const {
  const bool is_audited = goldens || tape || settings->debug_mode || settings->check_accuracy ||
                          settings->verify_passes || !settings->dump_repro.empty();
  if (!is_audited) return compute(args, results, device);
  if (const Report report = audit_launch(*this, args, results, device); !report.passed) throw Error("{}", report.text);
}

void Call::compute(ArgumentSpan args, std::span<const Array> results, const Device& device) const {
  // What was packed from an array is out of date once a launch may have written it, even one that fails.
  for (std::size_t i = 0; i < args.size(); ++i) {
    if (is_stored_to(variant->graph.parameters[i].role)) Storage::of(*args[i].array).note_written();
  }
  const Launch launch(device, settings->cores);
  KernelLog* const log = profile_log(launch.core().cores());
  const LaunchSpan span(log, SpanKind::launch);
  const auto run_observed = [&](RunObserver* of_plan, Observer* of_interpreter) {
    if (!variant->executable) return interpret_into(variant->graph, args, results, of_interpreter);
    variant->executable->run(args, results, launch.core(), of_plan, log);
  };
  if (settings->run_mode == RunMode::native) return run_observed(nullptr, nullptr);
  run_checked(variant->graph, variant->executable ? &variant->executable->plan() : nullptr,
              *find_device_profile(settings->device_profile), args, results, run_observed);
}

KernelLog* Call::profile_log(int cores) const {
  if (ticket.recording() == nullptr) return nullptr;
  return &ticket.recording()->kernel_log(variant, cores, [&] {
    return variant->executable ? facts_of(variant->executable->code()) : KernelFacts{variant->graph.name};
  });
}

}  // namespace tilery::detail
