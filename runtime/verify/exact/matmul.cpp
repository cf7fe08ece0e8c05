#include <algorithm>
#include <array>

#include "runtime/verify/exact/ops.hpp"

namespace tilery::detail {
namespace {

/// Columns are summed in groups, so that the compiler keeps the sums in vector registers.
constexpr std::int64_t panel_width = 16;
using PanelRow = std::array<double, panel_width>;

struct MatrixView {
  MatrixView(const Array& stack, const Sizes& batch)
      : data(stack.data<const float>() + offset_of(batch, stack.strides())),
        row_step(stack.strides()[batch.size()]),
        column_step(stack.strides().back()) {}

  [[nodiscard]] double at(std::int64_t row, std::int64_t column) const {
    return data[row * row_step + column * column_step];
  }

  const float* data;
  std::int64_t row_step, column_step;
};

PanelRow row_times_panel(const MatrixView& a, std::int64_t row, const std::vector<PanelRow>& panel) {
  PanelRow sums{};
  for (std::int64_t k = 0; k < std::ssize(panel); ++k) {
    const double factor = a.at(row, k);
#pragma GCC unroll 16
    for (std::int64_t j = 0; j < panel_width; ++j) sums[j] += factor * panel[k][j];
  }
  return sums;
}

void multiply_matrices(const MatrixView& a, const MatrixView& b, std::int64_t m, std::int64_t k, std::int64_t n,
                       double* out) {
  std::vector<PanelRow> panel(k);
  for (std::int64_t first = 0; first < n; first += panel_width) {
    const std::int64_t width = std::min(panel_width, n - first);
    for (std::int64_t row = 0; row < k; ++row) {
      for (std::int64_t j = 0; j < width; ++j) panel[row][j] = b.at(row, first + j);
    }
    for (std::int64_t row = 0; row < m; ++row) {
      std::copy_n(row_times_panel(a, row, panel).begin(), width, out + row * n + first);
    }
  }
}

Sizes with_matrix(Sizes batch, std::int64_t rows, std::int64_t columns) {
  batch.insert(batch.end(), {rows, columns});
  return batch;
}

Sizes common_batch(const Array& a, const Array& b) {
  Sizes batch(std::max(a.rank(), b.rank()) - 2, 1);
  for (const Array& stack : {a, b}) {
    for (int back = 3; back <= stack.rank(); ++back) {
      const std::int64_t extent = stack.shape()[stack.rank() - back];
      if (extent != 1) batch[batch.size() + 2 - back] = extent;
    }
  }
  return batch;
}

}  // namespace

Array matrix_operand(const OpCall& call, std::string_view name) {
  const Array& x = call.tensor(name);
  const bool is_left = name == "a";
  if (x.rank() == 1) return reshaped(x, is_left ? Sizes{1, x.size()} : Sizes{x.size(), 1});
  return call.node.get<bool>(is_left ? "transpose_a" : "transpose_b") ? swapped(x, x.rank() - 2, x.rank() - 1) : x;
}

std::vector<double> product_in_f64(const Array& a, const Array& b) {
  const std::int64_t m = a.shape()[a.rank() - 2], k = a.shape().back(), n = b.shape().back();
  const Sizes batch = common_batch(a, b);
  std::vector<double> product(count_of(with_matrix(batch, m, n)));
  if (product.empty() || k == 0) return product;
  const Array left = expanded(a, with_matrix(batch, m, k)), right = expanded(b, with_matrix(batch, k, n));
  double* out = product.data();
  for_each_index(batch, [&](const Sizes& index) {
    multiply_matrices({left, index}, {right, index}, m, k, n, out);
    out += m * n;
  });
  return product;
}

Array exact_matmul(const OpCall& call) {
  const Node& node = call.node;
  const DType wide = wide_dtype(call.dtype());
  const Array result = Array::empty(call.shape(), wide);
  const auto as_f32 = [](const Array& x) { return x.dtype() == f32 ? x : x.to(f32); };
  const std::vector<double> sums = product_in_f64(as_f32(matrix_operand(call, "a")), as_f32(matrix_operand(call, "b")));
  const Array alpha = call.operand(node.arg("alpha"), wide);
  const Array bias =
      expanded(call.operand(node.has("bias") ? node.arg("bias") : -0.0, wide), result.shape()).contiguous();
  const bool sums_in_i32 = !is_float(call.tensor("a").dtype());
  const auto wrapped = [](double sum) { return static_cast<std::int32_t>(static_cast<std::int64_t>(sum)); };
  for (std::size_t i = 0; i < sums.size(); ++i) {
    if (wide == i64) {
      flat<std::int64_t>(result)[i] = wrapped(sums[i]) * flat<std::int64_t>(alpha)[0] + flat<std::int64_t>(bias)[i];
    } else {
      const double sum = sums_in_i32 ? static_cast<float>(wrapped(sums[i])) : sums[i];
      flat<float>(result)[i] = static_cast<float>(sum * flat<float>(alpha)[0] + flat<float>(bias)[i]);
    }
  }
  return dense_as(result, call.dtype());
}

}  // namespace tilery::detail
