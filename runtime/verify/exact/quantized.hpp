#pragma once

#include "runtime/verify/block_formats.hpp"
#include "runtime/verify/op_call.hpp"
#include "runtime/verify/views.hpp"

namespace tilery::detail {

Array exact_quantize(const OpCall& call);
Array exact_dequantize(const OpCall& call);
Array exact_quantized_matmul(const OpCall& call);

[[nodiscard]] inline const FormatRule& format_of(const Node& node, std::string_view name = "format") {
  return format_rule(node.get<std::string>(name));
}

/// The row-major blocks of floats.
[[nodiscard]] Array blocks_of(const Array& values, const FormatRule& format);
/// A row-major f32 for each value of the blocks.
[[nodiscard]] Array map_terms(const Array& blocks, const FormatRule& format, FunctionRef<float(BlockTerms)> function);
[[nodiscard]] Array values_of(const Array& blocks, const FormatRule& format);

/// The row-major elements of `a @ bᵀ` for f32 operands, summed in f64. `a` may be one row of rank 1.
[[nodiscard]] std::vector<double> product_of_rows(const Array& a, const Array& b);

}  // namespace tilery::detail
