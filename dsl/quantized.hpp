// Block-quantised data: a u8 tensor whose last dim holds whole blocks, byte for byte as in a GGUF file.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "apply.hpp"

namespace tilery {
namespace detail {

/// All that tracing knows of a format.
struct BlockSize {
  std::string_view name;
  int values, bytes;
  bool is_written = false;  ///< Whether `quantize` can make it.
};

inline constexpr BlockSize block_sizes[] = {
    {"q8_0", 32, 34, true}, {"q4_0", 32, 18, true}, {"q4_1", 32, 20},   {"q5_0", 32, 22},
    {"q5_1", 32, 24},       {"q4_k", 256, 144},     {"q5_k", 256, 176}, {"q6_k", 256, 210},
};

/// Null if there is no such format.
constexpr const BlockSize* find_block_size(std::string_view format) {
  for (const BlockSize& size : block_sizes) {
    if (size.name == format) return &size;
  }
  return nullptr;
}

void infer_quantize(Inference& call);
void infer_dequantize(Inference& call);
void infer_quantized_matmul(Inference& call);

inline constexpr OpParameter dequantize_parameters[] = {
    {"x"}, {"format", Takes::word}, {"dtype", Takes::dtype, R"("f32")"}};
inline constexpr OpSignature dequantize_op{.name = "dequantize",
                                           .kind = OpKind::quantized,
                                           .parameters = dequantize_parameters,
                                           .infer = infer_dequantize,
                                           .summary = "The values of the blocks along the last dim of the u8 `x`."};

inline constexpr OpSignature quantize_op{
    .name = "quantize",
    .kind = OpKind::quantized,
    .parameters = std::span(dequantize_parameters).first(2),
    .infer = infer_quantize,
    .summary = "The u8 blocks of a float `x` along its last dim, in `q8_0` or `q4_0`."};

inline constexpr OpParameter quantized_matmul_parameters[] = {
    {"a"}, {"b"}, {"format", Takes::word}, {"bias", Takes::tensor, "null"}, {"a_format", Takes::word, "null"}};
inline constexpr OpSignature quantized_matmul_op{
    .name = "quantized_matmul",
    .kind = OpKind::quantized,
    .parameters = quantized_matmul_parameters,
    .infer = infer_quantized_matmul,
    .summary =
        "`a @ dequantize(b, format)ᵀ + bias` in the dtype of `a`, summed in f32. With an `a_format` of `q8_0`, `a` is "
        "first rounded as by `quantize`."};

}  // namespace detail

inline Tensor quantize(const TensorOperand& x, const std::string& format) {
  return detail::apply(detail::quantize_op, {x, format});
}

struct DequantizeOptions {
  DType dtype = f32;
};

inline Tensor dequantize(const TensorOperand& x, const std::string& format, const DequantizeOptions& options = {}) {
  return detail::apply(detail::dequantize_op, {x, format, options.dtype});
}

struct QuantizedMatmulOptions {
  std::optional<Tensor> bias{};
  std::optional<std::string> a_format{};
};

inline Tensor quantized_matmul(const TensorOperand& a, const Tensor& b, const std::string& format,
                               const QuantizedMatmulOptions& options = {}) {
  return detail::apply(detail::quantized_matmul_op, {a, b, format, options.bias, options.a_format});
}

}  // namespace tilery
