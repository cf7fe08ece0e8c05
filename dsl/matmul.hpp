#pragma once

#include <optional>

#include "apply.hpp"

namespace tilery {
namespace detail {

void infer_matmul(Inference& call);

inline constexpr OpParameter matmul_parameters[] = {{"a"},
                                                    {"b"},
                                                    {"bias", Takes::tensor, "null"},
                                                    {"transpose_a", Takes::flag, "false"},
                                                    {"transpose_b", Takes::flag, "false"},
                                                    {"alpha", Takes::operand, "1"},
                                                    {"out_dtype", Takes::dtype, "null"}};
inline constexpr OpSignature matmul_op{
    .name = "matmul",
    .kind = OpKind::matmul,
    .parameters = matmul_parameters,
    .infer = infer_matmul,
    .summary = "`alpha * (a @ b) + bias`, with NumPy's `@`. Floats sum in f32; i8 and u8 sum exactly in i32."};

}  // namespace detail

struct MatmulOptions {
  std::optional<Tensor> bias{};
  bool transpose_a = false;
  bool transpose_b = false;
  detail::ScalarOrTensor alpha = 1;
  std::optional<DType> out_dtype{};
};

inline Tensor matmul(const TensorOperand& a, const Tensor& b, const MatmulOptions& options = {}) {
  return detail::apply(detail::matmul_op, {a, b, options.bias, options.transpose_a, options.transpose_b, options.alpha,
                                           options.out_dtype});
}

}  // namespace tilery
