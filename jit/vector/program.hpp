#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "dsl/dtype.hpp"
#include "jit/vector/lane_graph.hpp"

namespace tilery::detail {

class VectorProgram;

/// What is known of a stride when the code is generated.
enum class Stride { zero, unit, any };

/// One tensor of a vector step. The last dim of the step is its columns, and the one before is its rows.
struct VectorOperand {
  DType dtype = f32;
  Stride along_rows = Stride::any;
  Stride along_columns = Stride::unit;
};

/// One value for each element of the step. f16 and bf16 are held in f32, and may have more precision than their dtype.
struct Lanes {
  VectorProgram* program = nullptr;
  int id = -1;
  DType dtype = f32;
};

enum class Reduction { sum, product, maximum, minimum };

/// The lane-wise IR of one vector step. It is built as a dataflow graph, which shares equal values and folds constants.
class VectorProgram {
 public:
  /// Declares the next tensor of the call, and gives its number.
  int add_operand(VectorOperand operand);

  Lanes load(int operand);

  /// The operand has no memory: its `data` is an integer, and the value is that plus each index times its stride.
  /// This gives `arange` and run-time scalars. Its dtype is i64, or i32 where the values are known to fit.
  Lanes index(int operand);

  Lanes float_constant(float value, DType dtype = f32);
  Lanes integer_constant(std::int64_t value, DType dtype);

  /// Combines the columns of each row. Sums and products take f32 or i64. The result broadcasts along its row.
  Lanes reduce(Reduction reduction, Lanes value);

  /// `value` has the operand's dtype; f16 and bf16 are rounded. An operand whose columns have `Stride::zero` gets one
  /// value for each row, even if there are no columns. `overwrites_input` says that another operand is the same
  /// elements in the same order, so that an element must not be stored until its last load.
  void store(int operand, Lanes value, bool overwrites_input);

  /// If `value` is a product, it is rounded before any sum takes it.
  void keep_out_of_fma(Lanes value) { unmerged_.push_back(value.id); }

  struct Store {
    int node;
    bool overwrites_input;
  };

  /// For a store whose node is in the graph already.
  void add_store(Store store) { stores_.push_back(store); }

  [[nodiscard]] lanes::LaneGraph& graph() { return graph_; }
  [[nodiscard]] const lanes::LaneGraph& graph() const { return graph_; }
  [[nodiscard]] const std::vector<VectorOperand>& operands() const { return operands_; }
  [[nodiscard]] const std::vector<Store>& stores() const { return stores_; }
  [[nodiscard]] const std::vector<int>& unmerged() const { return unmerged_; }

 private:
  lanes::LaneGraph graph_;
  std::vector<VectorOperand> operands_;
  std::vector<Store> stores_;
  std::vector<int> unmerged_;
};

/// The op `cast`. To f16 or bf16 it rounds, even from the same dtype.
Lanes cast(Lanes value, DType dtype, Rounding rounding = Rounding::trunc);

/// Like `cast`, but to f16 and bf16 it stops at f32. This is how an op promotes its operands.
Lanes promote(Lanes value, DType dtype);

/// The same bits as another dtype of the same size.
Lanes bitcast(Lanes value, DType dtype);

/// An elementwise op by its name. The operands are already promoted to one dtype, except the `boolean` first one of
/// `where`; those of the logical ops are all `boolean`. `leaky_relu` takes its slope as a second operand, the tanh form
/// of `gelu` is "gelu_tanh", and there is no `clamp`. i8 and u8 results are wrapped; f16 and bf16 are not rounded.
Lanes apply_elementwise(std::string_view op, std::span<const Lanes> operands);

}  // namespace tilery::detail
