#include "runtime/kernel/call.hpp"

#include "jit/support/float_mode.hpp"
#include "runtime/array/storage.hpp"
#include "runtime/checked/checked_run.hpp"
#include "runtime/checked/tile_limits.hpp"
#include "runtime/execute/profiling.hpp"
#include "runtime/kernel/audit.hpp"
#include "runtime/kernel/probe_tape.hpp"
#include "runtime/options/log.hpp"
#include "runtime/source/tracing.hpp"
#include "runtime/verify/interpreter.hpp"
#include "runtime/verify/views.hpp"

namespace tilery::detail {
namespace {

/// `checker` is null outside checked mode.
void interpret_into(const Graph& graph, ArgumentSpan args, std::span<const Array> results, Observer* checker) {
  const std::vector<Array> computed =
      interpret(graph, args, checker, checker != nullptr ? check_and_run_effect : run_effect);
  for (std::size_t i = 0; i < results.size(); ++i) copy_into(results[i], computed[i]);
}

/// The memory that a launch writes.
struct Written {
  const Graph& graph;
  ArgumentSpan args;
  std::span<const Array> results;

  void tell(void (Storage::*note)()) const {
    for (std::size_t i = 0; i < args.size(); ++i) {
      if (is_stored_to(graph.parameters[i].role)) (Storage::of(*args[i].array).*note)();
    }
    for (const Array& result : results) (Storage::of(result).*note)();
  }
};

/// What was derived from that memory is out of date once the launch ends, even if it fails.
struct WrittenAtExit : Written {
  ~WrittenAtExit() { tell(&Storage::note_written); }
};

/// A launch that passes must not be taken for proof that all of the kernel fits the device.
void warn_of_unhinted_ops(const Graph& graph, const DeviceProfile& profile, const Settings& settings) {
  const HintCount count = count_tile_hints(graph);
  if (count.unhinted == 0 || settings.device_profile == "host") return;
  log_at(settings, LogLevel::warn,
         "{}: {} of the {} ops of kernel {}, from this {} on, have no tile hint and so are not checked against {}",
         count.first_unhinted->where, count.unhinted, count.ops, graph.name, count.first_unhinted->op->name,
         profile.name);
}

}  // namespace

Call::Call(KernelState& kernel, ArgumentSpan args)
    : settings(current_settings(kernel.options)),
      variant(kernel.variant_for(args, *settings)),
      goldens(kernel.goldens()),
      repacking(kernel.repacking) {
  check_aliasing(variant->graph, args);
  if (variant->prints || (goldens && !goldens->probes.empty())) make_tape(kernel.source, args);
}

void Call::make_tape(const KernelSource& source, ArgumentSpan args) {
  require_no_effect(variant->graph, "a probe");
  const DefaultFloatMode float_mode;
  if (!tape) tape = std::make_shared<const ProbeTape>(source, variant->graph, args, variant->options);
}

void Call::note_queued(ArgumentSpan args, std::span<const Array> results) const {
  Written{variant->graph, args, results}.tell(&Storage::note_queued_write);
}

void Call::run(ArgumentSpan args, std::span<const Array> results, const Device& device) const {
  const bool is_audited = goldens || tape || settings->debug_mode || settings->check_accuracy ||
                          settings->verify_passes || !settings->dump_repro.empty();
  abandoning_effects_on_error(variant->graph, [&] {
    if (!is_audited) return compute(args, results, device);
    if (const Report report = audit_launch(*this, args, results, device); !report.passed)
      throw Error("{}", report.text);
  });
}

void Call::compute(ArgumentSpan args, std::span<const Array> results, const Device& device) const {
  const WrittenAtExit written{{variant->graph, args, results}};
  const Launch launch(device, settings->cores);
  KernelLog* const log = profile_log(launch.core().cores());
  const LaunchSpan span(log, SpanKind::launch);
  if (settings->run_mode == RunMode::checked || settings->debug_mode) {
    require_unchanged_weights(variant->graph, args, launch.core());
  }
  const auto run_observed = [&](RunObserver* of_plan, Observer* of_interpreter) {
    if (!variant->executable) return interpret_into(variant->graph, args, results, of_interpreter);
    const NewWeight made = variant->executable->run(args, results, launch.core(), of_plan, log);
    if (repacking) repacking->note_launch(made, variant->graph, *settings);
  };
  if (settings->run_mode == RunMode::native) return run_observed(nullptr, nullptr);
  const std::shared_ptr<const DeviceProfile> profile = find_device_profile(settings->device_profile);
  variant->hint_counts.once(settings->device_profile,
                            [&] { warn_of_unhinted_ops(variant->graph, *profile, *settings); });
  run_checked(variant->graph, variant->executable ? &variant->executable->plan() : nullptr, *profile, args, results,
              run_observed);
}

KernelLog* Call::profile_log(int cores) const {
  if (ticket.recording() == nullptr) return nullptr;
  return &ticket.recording()->kernel_log(variant, cores, [&] {
    return variant->executable ? facts_of(variant->executable->code()) : KernelFacts{variant->graph.name};
  });
}

}  // namespace tilery::detail
