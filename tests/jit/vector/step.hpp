// Builds and runs vector steps on every instruction set of this machine.
#pragma once

#include <hwy/targets.h>

#include <functional>
#include <string>
#include <vector>

#include "jit/backends/targets.hpp"
#include "jit/vector/kernel.hpp"
#include "tests/support/step_operands.hpp"

namespace tilery::detail::step_test {

/// Calls `test(backend, name)` for the x86 back ends, and for Highway on each of its targets.
template <class Test>
void on_each_instruction_set(const Test& test) {
  for (const char* name : {"avx512", "avx2"}) {
    if (target_named(name).traits.runs_here) test(target_named(name), std::string(name));
  }
  struct Restore {
    ~Restore() { choose(0); }
    static void choose(std::int64_t targets) {
      hwy::SetSupportedTargetsForTest(targets);
      hwy::GetChosenTarget().Update(hwy::SupportedTargets());
    }
  };
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    if (target == HWY_SSSE3) continue;  // The library leaves it out.
    const Restore restore;
    Restore::choose(target);
    test(target_named("highway"), std::string("highway ") + hwy::TargetName(target));
  }
}

using Values = std::vector<Lanes>;
using Formula = std::function<Values(VectorProgram&, const Values&)>;

template <class... Operands>
Lanes op(std::string_view name, Operands... operands) {
  return apply_elementwise(name, std::array<Lanes, sizeof...(Operands)>{operands...});
}

/// A step whose code is for the dtypes and the strides of these tensors.
class Step {
 public:
  using Refs = std::vector<TensorRef>;

  Step(const Target& backend, Refs inputs, const Refs& outputs, const Formula& formula,
       const VectorKernelOptions& options = {})
      : operands(std::move(inputs)) {
    VectorProgram program;
    Values loaded;
    for (const TensorRef& input : operands) loaded.push_back(program.load(program.add_operand(declaration(input))));
    const Values results = formula(program, loaded);
    for (std::size_t index = 0; index < outputs.size(); ++index) {
      const auto is_this = [&](const TensorRef& other) { return other.data == outputs[index].data; };
      program.store(program.add_operand(declaration(outputs[index])), results[index],
                    std::any_of(operands.begin(), operands.end(), is_this));
      operands.push_back(outputs[index]);
    }
    kernel = compile_vector(program, backend, options);
  }

  void run(Core&& core = PretendedCores()) const { kernel->run(operands, core); }

  Refs operands;
  std::shared_ptr<const VectorKernel> kernel;

 private:
  static VectorOperand declaration(const TensorRef& tensor) {
    const auto known = [](int64_t stride) {
      return stride == 0 ? Stride::zero : (stride == 1 ? Stride::unit : Stride::any);
    };
    return {tensor.dtype, known(tensor.strides[tensor.rank - 2]), known(tensor.strides[tensor.rank - 1])};
  }
};

/// One value for each row, as an operand with `columns` columns.
inline TensorRef per_row(const Operand& values, int64_t columns) {
  TensorRef ref = values.ref;
  ref.extents[2] = columns;
  ref.strides[2] = 0;
  return ref;
}

}  // namespace tilery::detail::step_test
