#include "runtime/execute/executor.hpp"

#include <utility>

#include "runtime/device/recording.hpp"
#include "runtime/execute/frame.hpp"
#include "runtime/execute/observer.hpp"

namespace tilery::detail {

std::vector<Array> allocate_results(const Code& code, std::span<const BoundArgument> parameters) {
  Frame frame(code, parameters, nullptr, nullptr);
  frame.run(code.result_shapes, nullptr);
  std::vector<Array> results;
  results.reserve(code.result_extents.size());
  for (const std::vector<Register>& extents : code.result_extents) {
    std::vector<std::int64_t> shape(extents.size());
    for (std::size_t dim = 0; dim < shape.size(); ++dim) shape[dim] = frame[extents[dim]];
    results.push_back(Array::empty(std::move(shape), code.plan->results()[results.size()].dtype));
  }
  return results;
}

void execute(const Code& code, std::span<const BoundArgument> arguments, DeviceCore& core, RunObserver* observer,
             KernelLog* log) {
  Frame frame(code, arguments, code.plan->local_bytes > 0 ? core.local_memory() : nullptr, observer);
  if (observer != nullptr) observer->started(arguments);
  const std::span<const Instruction> body = code.body;
  std::size_t done = 0;
  if (log != nullptr) {
    core.log_to(log->cores);
    for (int phase = 0; phase < std::ssize(log->phases); ++phase) {
      const LaunchSpan span(log, SpanKind::phase, phase);
      const std::size_t start = std::exchange(done, log->facts.phases[phase].end);
      frame.run(body.subspan(start, done - start), &core);
    }
  }
  frame.run(body.subspan(done), &core);
}

}  // namespace tilery::detail
