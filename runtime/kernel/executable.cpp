#include "runtime/kernel/executable.hpp"

#include <utility>

#include "jit/support/small_buffer.hpp"
#include "runtime/array/storage.hpp"

namespace tilery::detail {

/// The arguments of one run, as the executor takes them.
class Executable::Bindings {
 public:
  Bindings(const Plan& plan, ArgumentSpan args, Weights weights) : weights_(weights), entries_(plan.arguments.size()) {
    for (const KernelArgument& arg : args) {
      if (arg.array) {
        add({&*arg.array, 1});
      } else {
        entries_[count_++] = {nullptr, arg.integer, nullptr};
      }
    }
  }

  void add(std::span<const Array> arrays) {
    for (const Array& array : arrays) {
      Weight* const weight = count_ < weights_.size() ? weights_[count_].get() : nullptr;
      const Array& dense = weight != nullptr && weight->dense_copy ? *weight->dense_copy : array;
      entries_[count_++] = {&Storage::of(dense), 0, weight != nullptr ? &weight->memory : nullptr};
    }
  }

  [[nodiscard]] std::span<const BoundArgument> all() const { return {entries_.data(), count_}; }

 private:
  Weights weights_;
  std::size_t count_ = 0;
  SmallBuffer<BoundArgument, 32> entries_;
};

Executable::Executable(Compiled compiled)
    : compiled_(std::move(compiled)),
      code_(encode(plan())),
      folds_(Fold::share(compiled_.folds, plan().options)),
      is_derived_from_(plan().graph->parameters.size()) {
  for (const StepCode& step : code_.steps) {
    if (step.constant >= 0) is_derived_from_[step.constant] = true;
  }
  for (const std::shared_ptr<Fold>& fold : folds_) {
    for (const std::size_t parameter : fold->parameters()) is_derived_from_[parameter] = true;
  }
  if (prelude()) prelude_code_ = encode(*prelude());
}

std::vector<Array> Executable::allocate_results(ArgumentSpan args) const {
  if (code_.result_extents.empty()) return {};
  return detail::allocate_results(code_, Bindings(plan(), args, {}).all());
}

Executable::Constants Executable::prepare_constants(ArgumentSpan args, DeviceCore& core) const {
  Constants constants;
  const std::vector<Parameter>& parameters = plan().graph->parameters;
  const auto prepare = [&](std::size_t i, const Array& array) {
    if (!is_derived_from_[i] && array.is_contiguous()) return;
    constants.weights.resize(parameters.size());
    std::shared_ptr<Weight>& weight = constants.weights[i] = Weight::find(array);
    if (weight) return;
    weight = Weight::attach(array, core);
    if (!constants.first_new.weight && i < args.size()) constants.first_new = {i, weight};
  };
  for (std::size_t i = 0; i < args.size(); ++i) {
    if (parameters[i].role == Role::constant) prepare(i, *args[i].array);
  }
  if (!folds_.empty()) constants.folded = fold(args, constants.weights, core);
  for (std::size_t i = 0; i < folds_.size(); ++i) prepare(args.size() + i, constants.folded[i]);
  return constants;
}

std::vector<Array> Executable::fold(ArgumentSpan args, Weights weights, DeviceCore& core) const {
  std::vector<Array> folded;
  folded.reserve(folds_.size());
  for (const std::shared_ptr<Fold>& fold : folds_) {
    if (const std::optional<Array> known = fold->find(weights)) folded.push_back(*known);
  }
  if (folded.size() == folds_.size()) return folded;

  Bindings bindings(*prelude(), args, weights.first(args.size()));
  folded = detail::allocate_results(*prelude_code_, bindings.all());
  bindings.add(folded);
  execute(*prelude_code_, bindings.all(), core, nullptr);
  for (std::size_t i = 0; i < folds_.size(); ++i) folded[i] = folds_[i]->keep(weights, folded[i]);
  return folded;
}

NewWeight Executable::run(ArgumentSpan args, std::span<const Array> results, DeviceCore& core, RunObserver* observer,
                          KernelLog* log) const {
  Constants constants = prepare_constants(args, core);
  Bindings bindings(plan(), args, constants.weights);
  bindings.add(constants.folded);
  bindings.add(results);
  execute(code_, bindings.all(), core, observer, log);
  return std::move(constants.first_new);
}

void Executable::pack(ArgumentSpan args, DeviceCore& core) const {
  for (std::size_t i = 0; i < args.size(); ++i) {
    if (plan().graph->parameters[i].role == Role::constant && Storage::of(*args[i].array).awaits_write()) return;
  }
  const Constants constants = prepare_constants(args, core);
  for (const StepCode& step : code_.steps) {
    if (step.constant < 0) continue;
    const std::span<const View::Dim> dims = std::span(step.step->operands[1].view.dims).last(2);
    const std::optional<std::int64_t> k_stride = plan().graph->exprs.as_constant(dims[0].stride);
    const std::optional<std::int64_t> n_stride = plan().graph->exprs.as_constant(dims[1].stride);
    if (k_stride && n_stride)
      step.step->body->pack(constants.weights[step.constant]->memory, *k_stride, *n_stride, core);
  }
}

}  // namespace tilery::detail
