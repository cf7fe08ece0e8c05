#include "runtime/kernel/audit.hpp"

#include <algorithm>
#include <filesystem>

#include "jit/explain/explain.hpp"
#include "jit/support/text.hpp"
#include "runtime/cases/case_writer.hpp"
#include "runtime/kernel/probe_tape.hpp"
#include "runtime/kernel/probes.hpp"
#include "runtime/options/log.hpp"
#include "runtime/verify/accuracy.hpp"
#include "runtime/verify/array_text.hpp"
#include "runtime/verify/interpreter.hpp"
#include "runtime/verify/non_finite.hpp"

namespace tilery::detail {
namespace {

/// Creating a folder claims its number, also against other threads and processes.
std::string new_case_folder(const std::string& parent, std::string name) {
  name.resize(std::min<std::size_t>(name.size(), 100));
  std::ranges::replace_if(
      name, [](char c) { return (c < '0' || c > '9') && ((c | 32) < 'a' || (c | 32) > 'z'); }, '_');
  std::error_code failure;
  std::filesystem::create_directories(parent, failure);
  for (int number = 0; !failure || (number > 0 && failure == std::errc::file_exists); ++number) {
    const std::filesystem::path folder = std::filesystem::path(parent) / message("{}_{}", name, number);
    if (std::filesystem::create_directory(folder, failure)) return folder;
  }
  throw Error("dump_repro: cannot create a folder in {}: {}", parent, failure.message());
}

/// Asking for `debug_mode` is asking for its lines, so only the log level `off` hides them.
void log_debugging(const Settings& settings, const std::string& text) {
  if (settings.log_level != LogLevel::off) write_log_line(LogLevel::debug, text);
}

void log_launch(const Call& call, ArgumentSpan args) {
  const Variant& variant = *call.variant;
  std::string text = message("launch of kernel {} on {}", variant.graph.name, variant.options.target->name());
  for (std::size_t i = 0; i < args.size(); ++i) {
    const Parameter& parameter = variant.graph.parameters[i];
    text += message("\n  {}: {}", parameter.name,
                    !args[i].array                   ? to_text(args[i].integer)
                    : parameter.role == Role::output ? to_text(*args[i].array)
                                                     : summary_text(*args[i].array));
  }
  if (variant.executable) text += "\n" + explain(variant.executable->plan());
  log_debugging(*call.settings, text.substr(0, text.find_last_not_of('\n') + 1));
}

void log_outcome(const Outcome& outcome, const Settings& settings) {
  std::string text = message("kernel {} is done", outcome.graph.name);
  bool is_finite = true;
  for (std::size_t i = 0; i < outcome.size(); ++i) {
    if (!outcome.is_output(i)) continue;
    text += message("\n  {}: {}", outcome.title(i), summary_text(outcome[i]));
    const auto [nans, infinities] = count_non_finite(outcome[i]);
    is_finite = is_finite && nans + infinities == 0;
  }
  if (!is_finite) {
    for (const std::string& line : non_finite_origins(outcome.graph, outcome.before)) text += "\n  " + line;
  }
  log_debugging(settings, text);
}

ProbeHits record_probes(const Call& call, ArgumentSpan args, const Device& device) {
  Call recording = call;
  recording.variant = call.tape->variant;
  return call.tape->record(
      args, [&](ArgumentSpan own) { recording.compute(own, recording.variant->allocate_results(own), device); });
}

std::vector<Mismatch> audit_probes(const Call& call, ArgumentSpan args, const Device& device) {
  if (!call.tape) return {};
  const auto [hits, failure] = record_probes(call, args, device);
  print_probes(hits);
  if (failure) std::rethrow_exception(failure);
  return call.goldens ? find_departures(hits, call.goldens->probes) : std::vector<Mismatch>();
}

void require_known_probes(const Variant& variant, const ProbeGoldens& goldens) {
  std::vector<std::string> names;
  for (const auto& [name, prints] : probes_in(variant.graph)) names.push_back(name);
  for (const auto& [name, golden] : goldens) {
    if (std::ranges::count(names, name) != 0) continue;
    throw Error("kernel {} has a golden for the probe {}, but its probes are {}", variant.graph.name, in_quotes(name),
                names);
  }
}

/// The mismatches of a launch, under headings.
class Findings {
 public:
  void add(const std::string& heading, const std::vector<Mismatch>& found) {
    if (found.empty()) return;
    text_ += (text_.empty() ? "" : "\n") + heading;
    for (const Mismatch& mismatch : found) text_ += "\n" + to_text(mismatch);
    all_.insert(all_.end(), found.begin(), found.end());
  }
  [[nodiscard]] Report report() const { return {all_.empty(), text_, to_json(all_)}; }

 private:
  std::string text_;
  std::vector<Mismatch> all_;
};

}  // namespace

std::map<std::string, Array> probed_tensors(const Call& call, ArgumentSpan args, const Device& device) {
  const auto [hits, failure] = record_probes(call, args, device);
  if (failure) std::rethrow_exception(failure);
  return assemble_probes(hits);
}

void audit_compilation(const Call& call, ArgumentSpan args) {
  const Settings& settings = *call.settings;
  const Variant& variant = *call.variant;
  if (settings.check_accuracy) require_no_effect(variant.graph, "check_accuracy");
  if (settings.verify_passes) require_no_effect(variant.graph, "verify_passes");
  if (!settings.dump_repro.empty()) {
    require_no_effect(variant.graph, "dump_repro");
    variant.dumps.once(settings.dump_repro, [&] {
      const std::string folder = new_case_folder(settings.dump_repro, variant.graph.name);
      save_case(folder, variant.graph, args, settings, call.goldens.get());
      log_at(settings, LogLevel::info, "dumped kernel {} to {}", variant.graph.name, folder);
    });
  }
  if (settings.verify_passes && variant.executable) {
    verify_passes(variant.graph, args, settings,
                  [&](const PassVisitor& visit) { visit_passes(variant.graph, variant.options, visit); });
  }
}

Report audit_launch(const Call& call, ArgumentSpan args, std::span<const Array> results, const Device& device) {
  const Settings& settings = *call.settings;
  const Graph& graph = call.variant->graph;
  const std::string subject = "kernel " + graph.name;
  if (call.goldens) require_known_probes(*call.variant, call.goldens->probes);
  audit_compilation(call, args);
  if (settings.debug_mode) log_launch(call, args);

  const bool looks_back = call.goldens || settings.debug_mode || settings.check_accuracy;
  const std::vector<KernelArgument> before = looks_back ? with_own_outputs(graph, args) : std::vector<KernelArgument>();
  Findings findings;
  if (const std::vector<Mismatch> departures = audit_probes(call, args, device); !departures.empty()) {
    findings.add(message("{} first departs from its goldens at {}", subject, departures[0].name), departures);
  }
  call.compute(args, results, device);

  const Outcome outcome{graph, before, args, results};
  if (settings.debug_mode) log_outcome(outcome, settings);
  if (call.goldens) findings.add(subject + " does not match its goldens", compare_with_goldens(*call.goldens, outcome));
  if (settings.check_accuracy) {
    const std::string on_backend = message("{} on {}", subject, call.variant->options.target->name());
    findings.add(on_backend + " differs from the interpreter",
                 AccuracyCheck(graph, before, settings).judge(args, results, on_backend));
  }
  return findings.report();
}

}  // namespace tilery::detail
