#pragma once

#include <functional>
#include <span>
#include <vector>

#include "dsl/graph.hpp"
#include "runtime/source/kernel_source.hpp"
#include "runtime/verify/effects.hpp"

namespace tilery::detail {

struct LoopPosition;
struct OpCall;

/// Is told of each primitive op and store that the interpreter has run, with the loops around it.
class Observer {
 public:
  virtual void ran(const OpCall& call, std::span<const LoopPosition> loops) = 0;
  virtual void read_item(const Node& /*item*/, std::int64_t /*value*/) {}

 protected:
  ~Observer() = default;
};

using EffectHandler = std::function<void(const EffectCall&)>;

/// Runs a graph node by node, with no compiler involved. Stores go into the arguments. Gives the returned tensors.
/// Each op computes in f64 and rounds its result to f32, and then to its dtype.
std::vector<Array> interpret(const Graph& graph, ArgumentSpan args, Observer* observer = nullptr,
                             const EffectHandler& handle_effect = refuse_effect);

/// `args` with copies of those that the graph stores to, for a run that must leave no trace.
[[nodiscard]] std::vector<KernelArgument> with_own_outputs(const Graph& graph, ArgumentSpan args);

}  // namespace tilery::detail
