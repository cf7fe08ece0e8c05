#include "jit/routines/quantization.hpp"

#include <array>

#include "jit/routines/loop_nest.hpp"
#include "jit/support/half.hpp"

namespace tilery::detail::routines {
namespace {

using BlockValues = std::array<float, UnpackedBlock::most_values>;
/// A block is smaller than its values would be with two bytes each.
using BlockBytes = std::array<std::byte, std::size_t{2} * UnpackedBlock::most_values>;

/// Calls `body(values, blocks, line)` for lines of blocks. The strides of a line come in that order too.
template <class Body>
void for_each_line_of_blocks(const TensorRef& values, const TensorRef& blocks, BlockSize size, Core& core,
                             const Body& body) {
  const int last = values.rank - 1;
  LoopNest nest;
  for (int dim = 0; dim < last; ++dim) nest.add(values.extents[dim], {byte_stride(values, dim), blocks.strides[dim]});
  nest.add(values.extents[last] / size.values,
           {byte_stride(values, last) * size.values, blocks.strides[last] * size.bytes});
  nest.run(core, std::int64_t{8} * size.values, [&](Core& /*worker*/, const Offsets& start, const Loop& line) {
    body(values.data + start[0], blocks.data + start[1], line);
  });
}

void decode_block(const UnpackedBlock& terms, const Coding& coding, BlockValues& values) {
  constexpr int run = 16;  // A length that the compiler knows, and makes vector code of.
  const float block_scale = f16_to_float(terms.scale), block_min = coding.has_min ? f16_to_float(terms.min) : 0;
  for (int group = 0, first = 0; first < coding.values; ++group) {
    const auto times = [&](float whole, const auto& factors) {
      return coding.has_factors() ? whole * static_cast<float>(factors[group]) : whole;
    };
    // Adding -0 changes no value, and no sign of a zero.
    const float scale = times(block_scale, terms.scale_factors);
    const float min = coding.has_min ? times(block_min, terms.min_factors) : -0.0F;
    for (const int end = first + coding.group; first < end; first += run) {
      const auto codes = load<std::array<std::int8_t, run>>(reinterpret_cast<const std::byte*>(&terms.codes[first]));
      for (int i = 0; i < run; ++i) values[first + i] = scale * static_cast<float>(codes[i] - coding.zero) + min;
    }
  }
}

void store_values(const BlockValues& values, int count, DType dtype, std::byte* to, std::int64_t stride) {
  if (dtype == f32)
    return copy_line<float>(to, stride, reinterpret_cast<const std::byte*>(values.data()), sizeof(float), count);
  for (int i = 0; i < count; ++i)
    store(to + i * stride, dtype == f16 ? float_to_f16(values[i]) : float_to_bf16(values[i]));
}

}  // namespace

void unpack_block(const std::byte* block, std::int64_t stride, const BlockFormat& format, UnpackedBlock& terms) {
  if (stride == 1) return format.unpack(block, terms);
  BlockBytes adjacent;
  copy_line<std::uint8_t>(adjacent.data(), 1, block, stride, format.size.bytes);
  format.unpack(adjacent.data(), terms);
}

void quantize(const TensorRef& values, const BlockFormat& format, const TensorRef& blocks, Core& core) {
  const BlockSize size = format.size;
  const std::int64_t value_stride = byte_stride(values, values.rank - 1),
                     block_stride = blocks.strides[values.rank - 1];
  for_each_line_of_blocks(values, blocks, size, core, [&](const std::byte* from, std::byte* to, const Loop& line) {
    if (value_stride == sizeof(float) && block_stride == 1 && line.strides[0] == size.values * value_stride &&
        line.strides[1] == size.bytes) {
      return format.quantize(reinterpret_cast<const float*>(from), line.extent, to);
    }
    BlockValues adjacent;
    BlockBytes block;
    for (std::int64_t i = 0; i < line.extent; ++i) {
      copy_line<float>(reinterpret_cast<std::byte*>(adjacent.data()), sizeof(float), from + i * line.strides[0],
                       value_stride, size.values);
      format.quantize(adjacent.data(), 1, block.data());
      copy_line<std::uint8_t>(to + i * line.strides[1], block_stride, block.data(), 1, size.bytes);
    }
  });
}

void dequantize(const TensorRef& blocks, const BlockFormat& format, const TensorRef& values, Core& core) {
  const int last = values.rank - 1;
  for_each_line_of_blocks(
      values, blocks, format.size, core, [&](std::byte* to, const std::byte* from, const Loop& line) {
        UnpackedBlock terms;
        BlockValues adjacent;
        for (std::int64_t i = 0; i < line.extent; ++i) {
          unpack_block(from + i * line.strides[1], blocks.strides[last], format, terms);
          decode_block(terms, format.coding, adjacent);
          store_values(adjacent, format.size.values, values.dtype, to + i * line.strides[0], byte_stride(values, last));
        }
      });
}

}  // namespace tilery::detail::routines
