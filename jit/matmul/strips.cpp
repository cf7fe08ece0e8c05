#include "jit/matmul/strips.hpp"

#include <bit>

namespace tilery::detail {
namespace {

void skip_columns(MicroCall& call, std::int64_t columns, PanelFormat format) {
  call.b += format.panels(columns) * call.panel_stride;
  call.cursor.start += format.panels(columns) * call.cursor.panel_stride;
  call.out.data += columns * word_bytes;
  if (call.addend.data != nullptr) call.addend.data += columns * word_bytes;
  if (call.kept != nullptr) call.kept += columns * call.steps * word_bytes;
  if (call.offsets != nullptr) call.offsets += columns;
  if (call.scales != nullptr) call.scales += columns;
}

/// A block's stores stall the multipliers for several steps, unless they are spread among other work.
Store store_for_whole_vectors(const MicroShape& shape, const MicroCall& call) {
  if (call.steps == 0 || shape.rows < 4 || call.scales != nullptr || call.alpha != 1) return Store::whole;
  return call.addend.data == nullptr ? Store::overlapped : Store::overlapped_adding;
}

}  // namespace

void multiply_strips(MicroKernels& kernels, MicroShape shape, MicroCall& call, std::int64_t columns) {
  const MicroKernels::Traits& traits = kernels.traits();
  const PanelFormat format = kernels.format();
  const std::int64_t wide = (shape.keeps ? 1 : traits.wide_panels[shape.rows - 1]) * format.columns;
  const bool three_fit = !shape.keeps && shape.rows <= traits.rows_by_three_vectors;
  const Store whole_store = store_for_whole_vectors(shape, call);
  while (true) {
    std::int64_t block = wide <= columns ? wide : format.columns;
    call.blocks = columns >> std::countr_zero(static_cast<std::uint64_t>(block));
    if (call.blocks == 0 || (three_fit && columns == 3 * std::int64_t{traits.lanes})) {
      call.blocks = 1;
      block = columns;
    }
    call.last_lanes = block & (traits.lanes - 1);
    shape.store = call.last_lanes != 0 ? Store::masked : whole_store;
    shape.vectors = static_cast<int>(binary_pieces(block, traits.lanes));
    kernels.get(shape)(&call);
    columns -= call.blocks * block;
    if (columns == 0) return;
    skip_columns(call, call.blocks * block, format);
  }
}

}  // namespace tilery::detail
