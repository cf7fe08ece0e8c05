#include "runtime/kernel/call.hpp"

#include <cstring>

#include "runtime/kernel/tracing.hpp"
#include "runtime/storage.hpp"
#include "runtime/verify/interpreter.hpp"

namespace tilery::detail {
namespace {

void interpret_into(const Graph& graph, ArgumentSpan args, std::span<const Array> results) {
  const std::vector<Array> computed = interpret(graph, args);
  for (std::size_t i = 0; i < results.size(); ++i) {
    const auto bytes = static_cast<std::size_t>(results[i].size() * size_of(results[i].dtype()));
    if (bytes > 0) std::memcpy(results[i].raw_data(), computed[i].contiguous().raw_data(), bytes);
  }
}

}  // namespace

Call::Call(KernelState& kernel, ArgumentSpan args)
    : settings(current_settings(kernel.options)),
      variant(kernel.variant_for(args, *settings)),
      goldens(kernel.goldens()) {
  check_aliasing(variant->graph, args);
}

void Call::run(ArgumentSpan args, std::span<const Array> results, const Device& device) const {
  // What was packed from an array is out of date once a launch may have written it, even one that fails.
  for (std::size_t i = 0; i < args.size(); ++i) {
    if (is_stored_to(variant->graph.parameters[i].role)) Storage::of(*args[i].array).note_written();
  }
  compute(args, results, device);
  if (goldens) verify_goldens(*goldens, variant->graph, args, results);
}

void Call::compute(ArgumentSpan args, std::span<const Array> results, const Device& device) const {
  if (!variant->executable) return interpret_into(variant->graph, args, results);
  const Launch launch(device, settings->cores);
  variant->executable->run(args, results, launch.core());
}

}  // namespace tilery::detail
