#include "runtime/verify/interpreter.hpp"

#include "jit/graph/walk.hpp"
#include "jit/support/float_mode.hpp"
#include "runtime/source/tracing.hpp"
#include "runtime/verify/reference_table.hpp"
#include "runtime/verify/walker.hpp"

namespace tilery::detail {
namespace {

class Interpreter : Walker {
 public:
  Interpreter(const Graph& graph, Observer* observer, const EffectHandler& handle_effect)
      : Walker(graph, 1), observer_(observer), handle_effect_(handle_effect) {}

  std::vector<Array> results(ArgumentSpan args) {
    bind(args);
    run(graph_.body);
    std::vector<Array> returned;
    // A value may be a view of an argument or of another result.
    for (const ValueId value : graph_.body.tensor_yields) returned.push_back(copy_of(planes_[0][value]));
    return returned;
  }

 private:
  void compute(const Node& node) override {
    const std::vector<Array> arrays = has_effect(node) ? results_of_effect(node) : evaluate_op(call(node));
    for (std::size_t i = 0; i < arrays.size(); ++i) planes_[0].set(node.results[i], arrays[i]);
    tell_observer(node);
  }

  std::vector<Array> results_of_effect(const Node& node) {
    std::vector<Array> arrays;
    for (const ValueId input : node.inputs()) arrays.push_back(planes_[0][input].contiguous());
    for (std::size_t i = 0; i < node.results.size(); ++i)
      arrays.push_back(Array::empty(call(node).shape(i), graph_[node.results[i]].dtype));
    std::vector<TensorRef> operands;
    for (const Array& array : arrays) operands.push_back(ref_of(array));
    handle_effect_({node, operands});
    return {arrays.end() - std::ssize(node.results), arrays.end()};
  }

  std::int64_t item(const Node& node) override {
    const std::int64_t value = *call(node).tensor("x").to(i64).data<std::int64_t>();
    if (observer_ != nullptr) observer_->read_item(node, value);
    return value;
  }
  void stored(const Node& store) override { tell_observer(store); }

  void tell_observer(const Node& node) {
    if (observer_ != nullptr) observer_->ran(call(node), loops_);
  }

  Observer* observer_;
  const EffectHandler& handle_effect_;
};

}  // namespace

std::vector<Array> interpret(const Graph& graph, ArgumentSpan args, Observer* observer,
                             const EffectHandler& handle_effect) {
  const DefaultFloatMode float_mode;
  return Interpreter(graph, observer, handle_effect).results(args);
}

std::vector<KernelArgument> with_own_outputs(const Graph& graph, ArgumentSpan args) {
  std::vector<KernelArgument> own(args.begin(), args.end());
  for (std::size_t i = 0; i < own.size(); ++i) {
    if (is_stored_to(graph.parameters[i].role)) own[i].array = copy_of(*own[i].array);
  }
  return own;
}

}  // namespace tilery::detail
