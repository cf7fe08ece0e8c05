#include "runtime/execute/executor.hpp"

#include <utility>

#include "runtime/execute/frame.hpp"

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

void execute(const Code& code, std::span<const BoundArgument> arguments, DeviceCore& core, RunObserver* observer) {
  Frame(code, arguments, code.plan->local_bytes > 0 ? core.local_memory() : nullptr, observer).run(code.body, &core);
}

}  // namespace tilery::detail
