#include "runtime/kernel/kernel.hpp"

#include <exception>

#include "jit/backends/targets.hpp"
#include "jit/explain/explain.hpp"
#include "runtime/cases/case_writer.hpp"
#include "runtime/kernel/audit.hpp"

namespace tilery {
namespace {

/// Runs `action`, and turns a failed allocation into the one exception type.
template <class Action>
auto within_memory(const std::string& kernel, const Action& action) {
  try {
    return action();
  } catch (const std::bad_alloc&) {
    throw Error("kernel {}: out of memory", kernel);
  }
}

}  // namespace

Kernel::Kernel(detail::KernelSource source) : state_(std::make_shared<detail::KernelState>(std::move(source))) {}

detail::FittedArguments Kernel::fit(detail::ArgumentSpan args) const { return {state_->source, args}; }

std::vector<Array> Kernel::run(detail::ArgumentSpan args) const {
  return within_memory(name(), [&] {
    const detail::Call call(*state_, args);
    std::vector<Array> results = call.variant->allocate_results(args);
    call.run(args, results, Device());
    return results;
  });
}

std::vector<Array> Kernel::enqueue(Stream& stream, detail::ArgumentSpan args) const {
  const detail::Call call = within_memory(name(), [&] { return detail::Call(*state_, args); });
  std::vector<Array> results(call.variant->graph.body.tensor_yields.size());
  try {
    results = within_memory(name(), [&] { return call.variant->allocate_results(args); });
  } catch (const Error&) {
    // A rule on extents is broken. That is an error of the run, and comes out where those do.
    detail::enqueue(stream, [error = std::current_exception()] { std::rethrow_exception(error); });
    return results;
  }
  std::size_t bytes = 0;
  for (const Array& result : results) bytes += result.size() * size_of(result.dtype());
  auto work = [call, own_args = std::vector(args.begin(), args.end()), results, device = stream.device()] {
    within_memory(call.variant->graph.name, [&] { call.run(own_args, results, device); });
  };
  call.note_queued(args, results);
  detail::enqueue(stream, std::move(work), bytes);
  if (call.settings->debug_mode) stream.synchronize();
  return results;
}

void Kernel::prepare(detail::ArgumentSpan args) const {
  within_memory(name(), [&] {
    const detail::Call call(*state_, args);
    detail::audit_compilation(call, args);
    if (call.variant->executable)
      call.variant->executable->pack(args, detail::Launch(Device(), call.settings->cores).core());
  });
}

std::string Kernel::describe(detail::ArgumentSpan args) const {
  const detail::Call call(*state_, args);
  const std::optional<detail::Executable>& executable = call.variant->executable;
  if (!executable) return detail::message("kernel {}, on the interpreter: it has no plan, and runs op by op\n", name());
  const std::string text = detail::explain(executable->plan());
  return executable->prelude()
             ? "once for each set of constants: " + detail::explain(*executable->prelude()) + "\n" + text
             : text;
}

void Kernel::write_case(const std::string& folder, detail::ArgumentSpan args) const {
  const detail::Call call(*state_, args);
  detail::save_case(folder, call.variant->graph, args, *call.settings);
}

void Kernel::set_option(std::string_view name, const OptionValue& value) { state_->options.set(name, value); }

void Kernel::set_verify_golden_data(std::vector<std::optional<Array>> goldens, Tolerance tolerance) {
  state_->edit_goldens([&](detail::Goldens& all) {
    all.arrays = std::move(goldens);
    all.tolerance = tolerance;
  });
}

void Kernel::set_probe_golden(const std::string& probe, const std::optional<Array>& golden, Tolerance tolerance) {
  state_->edit_goldens([&](detail::Goldens& all) {
    all.probes.erase(probe);
    if (golden) all.probes.emplace(probe, detail::ProbeGolden{*golden, tolerance});
  });
}

Report Kernel::audit(detail::ArgumentSpan args) const {
  const ScopedOption with_interpreter("check_accuracy", true);
  return within_memory(name(), [&] {
    const detail::Call call(*state_, args);
    return detail::audit_launch(call, args, call.variant->allocate_results(args), Device());
  });
}

std::map<std::string, Array> Kernel::record_probes(detail::ArgumentSpan args) const {
  return within_memory(name(), [&] {
    detail::Call call(*state_, args);
    call.make_tape(state_->source, args);
    return detail::probed_tensors(call, args, Device());
  });
}

int Kernel::compile_count() const { return state_->compile_count(); }

const std::string& Kernel::name() const { return state_->source.name; }

std::string backend_name() { return std::string(detail::runnable(*detail::current_settings()->target).name()); }

}  // namespace tilery
