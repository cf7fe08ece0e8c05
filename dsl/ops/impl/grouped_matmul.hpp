#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "../../impl/linkage.hpp"
#include "../kernels/grouped_matmul.hpp"
#include "../moe.hpp"
#include "checks.hpp"

namespace tilery::detail {

/// The lists of `grouped_matmul`, with a bias or none for each weight.
struct GroupedOperands {
  std::vector<Tensor> x, weights;
  std::vector<std::optional<Tensor>> biases;

  explicit GroupedOperands(const Arguments& args) : x(args.tensors("x")), weights(args.tensors("weight")) {
    if (x.empty() || weights.empty()) refuse("{} is an empty list", x.empty() ? "x" : "weight");
    for (const Tensor& bias : args.tensors("bias")) biases.emplace_back(bias);
    if (args.has("bias") && biases.size() != weights.size()) {
      refuse("bias holds {} tensors, but weight holds {}", biases.size(), weights.size());
    }
    biases.resize(weights.size());
    TensorCheck("x[0]", x[0]).dtype({f32, f16, bf16, i8});
  }

  [[nodiscard]] DType dtype() const { return x[0].dtype(); }

  /// Checks weight `i` and its bias, which has the same shape but for the rows.
  void check_layer(std::size_t i, WantedShape shape) const {
    TensorCheck(message("weight[{}]", i), weights[i]).dtype({dtype()}).shape(shape);
    shape.pop_back();
    shape.back() = weights[i].valid_shape(-1);
    const std::vector<DType> bias_dtypes = dtype() == i8 ? std::vector{i32} : std::vector{dtype(), f32};
    TensorCheck(message("bias[{}]", i), biases[i]).dtype(bias_dtypes).shape(shape);
  }
};

inline std::vector<Tensor> multiply_lists(const Arguments& args, const GroupedOperands& lists) {
  refuse_given(args, {"group_list"}, "when group_type is -1");
  if (lists.x.size() != lists.weights.size()) {
    refuse("x holds {} tensors, but weight holds {}", lists.x.size(), lists.weights.size());
  }
  std::vector<Tensor> results;
  for (std::size_t i = 0; i < lists.x.size(); ++i) {
    const Tensor x = TensorCheck(message("x[{}]", i), lists.x[i]).dtype({lists.dtype()}).least_rank(2).tensor();
    lists.check_layer(i, {x.valid_shape(-1), any_extent});
    results.push_back(matmul(x, lists.weights[i], {.bias = lists.biases[i]}));
  }
  return results;
}

inline Tensor multiply_groups(const Arguments& args, const GroupedOperands& lists, bool is_running_sum) {
  require_given(args, {"group_list"}, "when group_type is 0");
  if (lists.x.size() != 1) refuse("x holds {} tensors, but group_type 0 takes one", lists.x.size());
  const Tensor x = TensorCheck("x[0]", lists.x[0]).shape({any_extent, any_extent}).tensor();
  const Tensor first = TensorCheck("weight[0]", lists.weights[0]).least_rank(2).tensor();
  const bool is_stacked = lists.weights.size() == 1 && first.rank() == 3;
  const Int count = is_stacked ? first.valid_shape(0) : Int(lists.weights.size()), columns = first.valid_shape(-1);
  for (std::size_t i = 0; i < lists.weights.size(); ++i) {
    lists.check_layer(
        i, is_stacked ? WantedShape{count, x.valid_shape(1), columns} : WantedShape{x.valid_shape(1), columns});
  }

  const Tensor counts = check_counts(args, "group_list", count).tensor();
  const kernels::Groups groups("group_list", counts, is_running_sum, x.valid_shape(0));
  const Tensor out = empty({x.valid_shape(0), columns}, lists.dtype() == i8 ? i32 : lists.dtype());
  if (is_stacked) {
    kernels::grouped_matmul(x, first, lists.biases[0], groups, out);
  } else {
    kernels::grouped_matmul(x, lists.weights, lists.biases, groups, out);
  }
  return out;
}

TILERY_INLINE std::vector<Tensor> trace_grouped_matmul(const Arguments& args) {
  const bool splits_rows = mode(args, "group_type", -1, 0) == 0;
  const bool is_running_sum = mode(args, "group_list_type", 0, 1) == 0;
  const GroupedOperands lists(args);
  if (splits_rows) return {multiply_groups(args, lists, is_running_sum)};
  return multiply_lists(args, lists);
}

}  // namespace tilery::detail
