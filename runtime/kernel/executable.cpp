#include "runtime/kernel/executable.hpp"

#include <set>
#include <utility>

#include "jit/graph/walk.hpp"
#include "jit/support/small_buffer.hpp"
#include "runtime/array/storage.hpp"

namespace tilery::detail {

/// The arguments of one run, as the executor takes them.
class Executable::Bindings {
 public:
  explicit Bindings(const Plan& plan) : plan_(plan), entries_(plan.arguments.size()) {}

  /// For their shapes alone.
  void add_unprepared(ArgumentSpan args) {
    for (const KernelArgument& arg : args)
      entries_[count_++] = {arg.array ? &Storage::of(*arg.array) : nullptr, arg.integer, nullptr};
  }

  void add(ArgumentSpan args, const std::vector<bool>& is_packed) {
    for (const KernelArgument& arg : args) arg.array ? add(*arg.array, is_packed) : add_unprepared({&arg, 1});
  }

  void add(std::span<const Array> arrays, const std::vector<bool>& is_packed) {
    for (const Array& array : arrays) add(array, is_packed);
  }

  [[nodiscard]] std::span<const BoundArgument> all() const { return {entries_.data(), count_}; }

 private:
  void add(const Array& array, const std::vector<bool>& is_packed) {
    const bool wants_packing = count_ < is_packed.size() && is_packed[count_];
    const bool needs_copy = !array.is_contiguous() && plan_[plan_.arguments[count_].buffer].is_constant;
    BoundArgument& entry = entries_[count_++] = {&Storage::of(array), 0, nullptr};
    if (!wants_packing && !needs_copy) return;
    if (constants_.empty()) constants_.reserve(plan_.arguments.size());
    PreparedConstant& constant = *constants_.emplace_back(prepare_constant(array));
    if (constant.dense_copy) entry.array = &Storage::of(*constant.dense_copy);
    if (wants_packing) entry.constant = &constant.memory;
  }

  const Plan& plan_;
  std::size_t count_ = 0;
  std::vector<std::shared_ptr<PreparedConstant>> constants_;
  SmallBuffer<BoundArgument, 32> entries_;
};

Executable::Executable(Compiled compiled)
    : compiled_(std::move(compiled)), code_(encode(plan())), is_packed_(plan().graph->parameters.size()) {
  for (const StepCode& step : code_.steps) {
    if (step.constant >= 0) is_packed_[step.constant] = true;
  }
  if (!prelude()) return;
  prelude_code_ = encode(*prelude());
  const Graph& graph = *prelude()->graph;
  std::set<ValueId> read;
  for_each_node(graph.body, [&](const Node& node) { for_each_input(node, [&](ValueId id) { read.insert(id); }); });
  for (std::size_t i = 0; i < graph.parameters.size(); ++i) {
    if (read.contains(graph.parameters[i].value)) weights_.push_back(i);
  }
}

std::vector<Array> Executable::allocate_results(ArgumentSpan args) const {
  if (code_.result_extents.empty()) return {};
  Bindings bindings(plan());
  bindings.add_unprepared(args);
  return detail::allocate_results(code_, bindings.all());
}

std::shared_ptr<const std::vector<Array>> Executable::folded_constants(ArgumentSpan args, DeviceCore& core) const {
  if (weights_.empty()) return nullptr;
  const SmallBuffer<const Array*, 32> weights(weights_.size());
  for (std::size_t i = 0; i < weights_.size(); ++i) weights[i] = &*args[weights_[i]].array;
  return folded_.get({weights.data(), weights_.size()}, [&] {
    Bindings bindings(*prelude());
    bindings.add(args, {});
    std::vector<Array> results = detail::allocate_results(*prelude_code_, bindings.all());
    bindings.add(results, {});
    execute(*prelude_code_, bindings.all(), core, nullptr);
    return results;
  });
}

void Executable::run(ArgumentSpan args, std::span<const Array> results, DeviceCore& core, RunObserver* observer,
                     KernelLog* log) const {
  const auto folded = folded_constants(args, core);
  Bindings bindings(plan());
  bindings.add(args, is_packed_);
  if (folded) bindings.add(*folded, is_packed_);
  bindings.add(results, is_packed_);
  execute(code_, bindings.all(), core, observer, log);
}

void Executable::pack(ArgumentSpan args, DeviceCore& core) const {
  const auto folded = folded_constants(args, core);
  Bindings bindings(plan());
  bindings.add(args, is_packed_);
  if (folded) bindings.add(*folded, is_packed_);
  for (const StepCode& step : code_.steps) {
    if (step.constant < 0) continue;
    const std::span<const View::Dim> dims = std::span(step.step->operands[1].view.dims).last(2);
    const std::optional<std::int64_t> k_stride = plan().graph->exprs.as_constant(dims[0].stride);
    const std::optional<std::int64_t> n_stride = plan().graph->exprs.as_constant(dims[1].stride);
    if (k_stride && n_stride)
      step.step->body->pack(*bindings.all()[step.constant].constant, *k_stride, *n_stride, core);
  }
}

}  // namespace tilery::detail
