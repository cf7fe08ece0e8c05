// Convolution and pooling of `[batch, channels, ...]` with one to three spatial dims, with PyTorch's meanings.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <utility>
#include <vector>

#include "library_op.hpp"

namespace tilery {
namespace detail {

std::vector<Tensor> trace_convolution(const Arguments& args);
std::vector<Tensor> trace_max_pool(const Arguments& args);
std::vector<Tensor> trace_avg_pool(const Arguments& args);

inline constexpr OpParameter convolution_parameters[] = {{"x"},
                                                         {"weight"},
                                                         optional_parameter("bias"),
                                                         {"stride", Takes::integers, "1"},
                                                         {"padding", Takes::integers, "0"},
                                                         {"dilation", Takes::integers, "1"},
                                                         {"transposed", Takes::flag, "false"},
                                                         {"output_padding", Takes::integers, "0"},
                                                         {"groups", Takes::integer, "1"}};
inline constexpr OpSignature convolution_op =
    library_op("convolution", convolution_parameters, trace_convolution,
               "Slides `weight` over the spatial dims of `x`, as `torch.convolution` does. It sums in f32.");

inline constexpr OpParameter max_pool_parameters[] = {{"x"},
                                                      {"kernel_size", Takes::integers},
                                                      optional_parameter("stride", Takes::integers),
                                                      {"padding", Takes::integers, "0"},
                                                      {"dilation", Takes::integers, "1"},
                                                      {"ceil_mode", Takes::flag, "false"}};
inline constexpr OpSignature max_pool_op =
    library_op("max_pool", max_pool_parameters, trace_max_pool,
               "The greatest element of each window. Padding never wins, and a NaN does.");

inline constexpr OpParameter avg_pool_parameters[] = {{"x"},
                                                      {"kernel_size", Takes::integers},
                                                      optional_parameter("stride", Takes::integers),
                                                      {"padding", Takes::integers, "0"},
                                                      {"ceil_mode", Takes::flag, "false"},
                                                      {"count_include_pad", Takes::flag, "true"}};
inline constexpr OpSignature avg_pool_op =
    library_op("avg_pool", avg_pool_parameters, trace_avg_pool, "The mean of each window. It sums in f32.");

}  // namespace detail

/// An integer for each spatial dim, or one for all of them.
struct PerDim {
  template <std::integral T>
  PerDim(T value) : list{detail::to_int64(value)} {}
  PerDim(std::initializer_list<std::int64_t> values) : list(values) {}
  PerDim(std::vector<std::int64_t> values) : list(std::move(values)) {}

  std::vector<std::int64_t> list;
};

struct ConvolutionOptions {
  std::optional<Tensor> bias{};
  PerDim stride = 1;
  PerDim padding = 0;
  PerDim dilation = 1;
  bool transposed = false;
  PerDim output_padding = 0;  ///< Lengthens a transposed result at its far end.
  std::int64_t groups = 1;
};

/// `weight` is `[outputs, channels / groups, ...]`, or `[channels, outputs / groups, ...]` if transposed.
inline Tensor convolution(const TensorOperand& x, const Tensor& weight, const ConvolutionOptions& options = {}) {
  return detail::apply(detail::convolution_op,
                       {x, weight, options.bias, options.stride.list, options.padding.list, options.dilation.list,
                        options.transposed, options.output_padding.list, options.groups});
}

struct MaxPoolOptions {
  PerDim stride = std::vector<std::int64_t>();  ///< The kernel's size unless given.
  PerDim padding = 0;
  PerDim dilation = 1;
  bool ceil_mode = false;  ///< Keeps a last window that reaches past the padding.
};

inline Tensor max_pool(const TensorOperand& x, const PerDim& kernel_size, const MaxPoolOptions& options = {}) {
  return detail::apply(detail::max_pool_op, {x, kernel_size.list, options.stride.list, options.padding.list,
                                             options.dilation.list, options.ceil_mode});
}

struct AvgPoolOptions {
  PerDim stride = std::vector<std::int64_t>();  ///< The kernel's size unless given.
  PerDim padding = 0;
  bool ceil_mode = false;
  bool count_include_pad = true;
};

inline Tensor avg_pool(const TensorOperand& x, const PerDim& kernel_size, const AvgPoolOptions& options = {}) {
  return detail::apply(detail::avg_pool_op, {x, kernel_size.list, options.stride.list, options.padding.list,
                                             options.ceil_mode, options.count_include_pad});
}

}  // namespace tilery
