#include "runtime/checked/checked_run.hpp"

#include <algorithm>
#include <utility>

#include "dsl/structure.hpp"
#include "jit/graph/walk.hpp"
#include "runtime/checked/gaps.hpp"
#include "runtime/checked/replay.hpp"
#include "runtime/checked/strict_device.hpp"
#include "runtime/checked/tile_limits.hpp"
#include "runtime/verify/interpreter.hpp"

namespace tilery::detail {
namespace {

class SteeringLog final : public Observer {
 public:
  explicit SteeringLog(Steering& steering) : items_(steering.items), indices_(steering.indices.emplace()) {}

  void ran(const OpCall& call, std::span<const LoopPosition> /*loops*/) override {
    if (moves_by_index(call.node)) indices_[&call.node].push_back(call.tensor("index"));
  }
  void read_item(const Node& item, std::int64_t value) override { items_[item.symbols[0]].push_back(value); }

 private:
  std::unordered_map<Expr, std::vector<std::int64_t>>& items_;
  std::unordered_map<const Node*, std::vector<Array>>& indices_;
};

void poison_array(const Array& array) {
  const Array target = array.is_contiguous() ? array : Array::empty({}, array.dtype());
  std::fill_n(target.raw_data(), target.size() * size_of(target.dtype()), poison);
  if (!array.is_contiguous()) copy_into(array, target);
}

/// Whether a replay could ask for indices: an op may index what was read from scratch or from an output.
bool may_index_gaps(const Graph& graph) {
  bool indexes = false, has_scratch = false, reads_output = false;
  const auto is_output = [&](ValueId id) {
    return std::ranges::any_of(graph.parameters,
                               [&](const Parameter& p) { return p.value == id && p.role == Role::output; });
  };
  for_each_node(graph.body, [&](const Node& node) {
    indexes = indexes || moves_by_index(node);
    has_scratch = has_scratch || node.is(empty_op);
    reads_output = reads_output || (node.is(window_op) && is_output(node.tensor("x")));
  });
  return indexes && (has_scratch || reads_output);
}

/// Gives effects the results that they had in the launch, since they must not run again.
EffectHandler recalling(std::vector<Array> results) {
  return [results = std::move(results), next = std::size_t{0}](const EffectCall& call) mutable {
    for (const TensorRef& ref : call.operands.last(call.node.results.size())) {
      const Array target = array_on(ref);
      if (next == results.size() || results[next].dtype() != target.dtype() || results[next].shape() != target.shape())
        throw Error("checked mode cannot follow the launch, which took another way than the interpreter does");
      copy_into(target, results[next++]);
    }
  };
}

/// The failure may follow from a fault that only the replay can name, such as an index read from poison.
void keep_failure(Steering& steering, FunctionRef<void()> run) {
  try {
    run();
  } catch (const Error&) {
    steering.failure = std::current_exception();
  }
}

}  // namespace

void run_checked(const Graph& graph, const Plan* plan, const DeviceProfile& profile, ArgumentSpan args,
                 std::span<const Array> results, ObservedLaunch launch) {
  check_tile_hints(graph, profile);
  for (std::size_t i = 0; i < args.size(); ++i) {
    if (graph.parameters[i].role == Role::output) poison_array(*args[i].array);
  }
  for (const Array& result : results) poison_array(result);
  const std::vector<KernelArgument> before =
      plan != nullptr && may_index_gaps(graph) ? with_own_outputs(graph, args) : std::vector<KernelArgument>();

  Steering steering;
  keep_failure(steering, [&] {
    if (plan != nullptr) {
      StrictDevice device(*plan, steering);
      return launch(&device, nullptr);
    }
    SteeringLog log(steering);
    launch(nullptr, &log);
  });
  ReplayEnd end = replay_accesses(graph, args, steering);
  const std::exception_ptr failure = steering.failure;
  if (end == ReplayEnd::needs_indices) {
    const EffectHandler recall = recalling(std::move(steering.effect_results));
    steering = {};
    SteeringLog log(steering);
    keep_failure(steering, [&] { interpret(graph, before, &log, recall); });
    end = replay_accesses(graph, args, steering);
  }
  if (failure || steering.failure) std::rethrow_exception(failure ? failure : steering.failure);
  if (end != ReplayEnd::complete)
    throw Error("internal error: checked mode lost the way that kernel {} took", graph.name);
}

}  // namespace tilery::detail
