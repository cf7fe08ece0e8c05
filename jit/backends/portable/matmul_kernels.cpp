#include "jit/backends/portable/matmul_kernels.hpp"

#include <cstring>
#include <type_traits>

#include "jit/support/lasting.hpp"
#include "jit/support/sized_vectors.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "jit/backends/portable/matmul_kernels.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>

#include "jit/matmul/matmul_words-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tilery::detail::HWY_NAMESPACE {
namespace {

// To the blocking, a panel is one vector of twice the lanes. So partial panels need no kernels of their own.
constexpr std::int64_t panel_columns = 2 * word_lanes;
constexpr std::array<int, strip_rows> wide_panels = {4, 2, 1, 1, 1, 1};

template <Widen widen>
HWY_INLINE Words load_b(const std::byte* step, int half, const float* offsets) {
  const Words words = load_words<widen>(step + half * word_lanes * stored_bytes(widen));
  if constexpr (widen == Widen::i8 || widen == Widen::u8) {
    if (offsets != nullptr) return add_floats(words, hn::LoadU(FloatTag(), offsets + half * word_lanes));
  }
  return words;
}

/// Where a register block's first row and column are.
struct BlockPlace {
  std::int64_t strip, column;

  [[nodiscard]] std::byte* in(const MicroRows& rows) const {
    return rows.data + strip * rows.strip_stride + column * word_bytes;
  }
};

/// Scales a register block that was spilled to `sums`, adds the addend and stores it.
template <class Tag>
HWY_NOINLINE void finish(const MicroCall& call, const hn::Vec<Tag>* sums, int rows, int vectors, BlockPlace place) {
  const std::int64_t end = place.column + (call.last_lanes != 0 ? call.last_lanes : vectors * word_lanes);
  const std::int64_t addend_stride = call.addend.row_stride, out_stride = call.out.row_stride;
  for (; place.column < end; place.column += word_lanes, ++sums) {
    const std::int64_t bytes = HWY_MIN(word_lanes, end - place.column) * word_bytes;
    const bool whole = bytes == word_lanes * word_bytes;
    const auto alpha = hn::Set(FloatTag(), call.alpha);
    const auto scale =
        call.scales != nullptr ? hn::LoadU(FloatTag(), call.scales + place.column) : hn::Set(FloatTag(), 1);
    const std::byte* addend = call.addend.data != nullptr ? place.in(call.addend) : nullptr;
    std::byte* out = place.in(call.out);
    for (int row = 0; row < rows; ++row) {
      auto sum = sums[row * vectors];
      if constexpr (std::is_same_v<Tag, FloatTag>) sum = hn::Mul(hn::Mul(sum, scale), alpha);
      if (addend != nullptr) {
        const std::byte* source = addend + row * addend_stride;
        sum = hn::Add(sum, hn::BitCast(Tag(), whole ? load_words<Widen::none>(source)
                                                    : load_last_words<Widen::none>(source, bytes)));
      }
      alignas(cache_line) std::byte partial[word_lanes * word_bytes];
      store_words(hn::BitCast(WordTag(), sum), whole ? out + row * out_stride : partial);
      if (!whole) std::memcpy(out + row * out_stride, partial, bytes);
    }
  }
}

/// The same for a whole panel that needs no scaling, straight from the registers.
template <class Tag, int rows>
HWY_INLINE void finish_plainly(const MicroCall& call, hn::Vec<Tag> (&sums)[rows * 2], BlockPlace place) {
  const auto offset = [](int index, std::int64_t stride) {
    return index / 2 * stride + index % 2 * word_lanes * word_bytes;
  };
  if (call.addend.data != nullptr) {
    const std::byte* addend = place.in(call.addend);
#pragma GCC unroll 12
    for (int i = 0; i < rows * 2; ++i) {
      sums[i] =
          hn::Add(sums[i], hn::BitCast(Tag(), load_words<Widen::none>(addend + offset(i, call.addend.row_stride))));
    }
  }
  std::byte* out = place.in(call.out);
  const std::int64_t out_stride = call.out.row_stride;
#pragma GCC unroll 12
  for (int i = 0; i < rows * 2; ++i) store_words(hn::BitCast(WordTag(), sums[i]), out + offset(i, out_stride));
}

template <class Tag, Widen widen, int rows, int panels>
HWY_INLINE void multiply_block(const MicroCall& call, std::int64_t strip, std::int64_t first_panel) {
  constexpr int vectors = 2 * panels;
  const std::int64_t a_stride = call.a.row_stride, step_stride = call.step_stride, panel_stride = call.panel_stride;
  const float* offsets = call.offsets == nullptr ? nullptr : call.offsets + first_panel * panel_columns;
  const std::byte* a = call.a.data + strip * call.a.strip_stride;
  const std::byte* b = call.b + strip * call.b_strip_stride + first_panel * panel_stride;
  // One cursor also serves to look ahead in `b`, if only in the first panel.
  const bool has_cursor = call.ahead == 0;
  const std::int64_t cursor_stride = has_cursor ? call.cursor.stride : step_stride;
  std::uintptr_t cursor =
      has_cursor ? call.cursor.start + strip * call.cursor.strip_stride + first_panel * call.cursor.panel_stride
                 : reinterpret_cast<std::uintptr_t>(b) + call.ahead;
  hn::Vec<Tag> sums[rows * vectors];
#pragma GCC unroll 12
  for (int i = 0; i < rows * vectors; ++i) sums[i] = hn::Zero(Tag());

  for (const std::byte* end = a + call.steps * word_bytes; a != end; a += word_bytes, b += step_stride) {
    hwy::Prefetch(reinterpret_cast<const char*>(cursor));
    cursor += cursor_stride;
#pragma GCC unroll 4
    for (int panel = 0; panel < panels; ++panel) {
      const float* own_offsets = offsets == nullptr ? nullptr : offsets + panel * panel_columns;
      const Words left = load_b<widen>(b + panel * panel_stride, 0, own_offsets);
      const Words right = load_b<widen>(b + panel * panel_stride, 1, own_offsets);
#pragma GCC unroll 6
      for (int row = 0; row < rows; ++row) {
        float word = 0;  // As a float, it is broadcast straight from memory.
        std::memcpy(&word, a + row * a_stride, sizeof word);
        const Words splat = hn::BitCast(WordTag(), hn::Set(FloatTag(), word));
        const int index = row * vectors + 2 * panel;
        sums[index] = multiply_add(splat, left, sums[index]);
        sums[index + 1] = multiply_add(splat, right, sums[index + 1]);
      }
    }
  }

  const BlockPlace place{strip, first_panel * panel_columns};
  if constexpr (widen == Widen::none && panels == 1) {
    const bool is_plain = call.last_lanes == 0 && call.scales == nullptr && call.alpha == 1;
    if (is_plain) return finish_plainly<Tag, rows>(call, sums, place);
  }
  hn::Vec<Tag> spilled[rows * vectors];  // Passing on `sums` itself would keep it in memory throughout.
#pragma GCC unroll 12
  for (int i = 0; i < rows * vectors; ++i) spilled[i] = sums[i];
  finish<Tag>(call, spilled, rows, vectors, place);
}

template <class Tag, Widen widen, int rows, int panels>
void multiply_blocks(const MicroCall* call) {
  for (std::int64_t strip = 0; strip < call->strips; ++strip) {
    for (std::int64_t block = 0; block < call->blocks; ++block) {
      multiply_block<Tag, widen, rows, panels>(*call, strip, block * panels);
    }
  }
}

template <class Tag, Widen widen>
MicroKernel plain_kernel(int rows, int panels) {
  switch (rows) {
    case 1: return panels == 1 ? multiply_blocks<Tag, widen, 1, 1> : multiply_blocks<Tag, widen, 1, wide_panels[0]>;
    case 2: return panels == 1 ? multiply_blocks<Tag, widen, 2, 1> : multiply_blocks<Tag, widen, 2, wide_panels[1]>;
    case 3: return multiply_blocks<Tag, widen, 3, 1>;
    case 4: return multiply_blocks<Tag, widen, 4, 1>;
    case 5: return multiply_blocks<Tag, widen, 5, 1>;
    default: return multiply_blocks<Tag, widen, strip_rows, 1>;
  }
}

/// Widens the panels in a pass of its own, and then multiplies by those.
template <Widen widen>
HWY_NOINLINE void keep_then(MicroKernel multiply, MicroCall call) {
  std::byte* kept = call.kept;
  for (std::int64_t panel = 0; panel < call.blocks; ++panel) {
    const float* offsets = call.offsets == nullptr ? nullptr : call.offsets + panel * panel_columns;
    const std::byte* b = call.b + panel * call.panel_stride;
    for (std::int64_t step = 0; step < call.steps; ++step, b += call.step_stride) {
      for (int half = 0; half < 2; ++half, kept += word_lanes * word_bytes) {
        store_words(load_b<widen>(b, half, offsets), kept);
      }
    }
  }
  call.b = call.kept;
  call.step_stride = panel_columns * word_bytes;
  call.panel_stride = call.steps * call.step_stride;
  multiply(&call);
}

template <class Tag, Widen widen, int rows>
void keeping_kernel(const MicroCall* call) {
  keep_then<widen>(multiply_blocks<Tag, Widen::none, rows, 1>, *call);
}

template <class Tag, Widen widen>
MicroKernel kernel_for(const MicroShape& shape) {
  if (!shape.keeps) return plain_kernel<Tag, widen>(shape.rows, shape.vectors);
  constexpr MicroKernel by_rows[] = {keeping_kernel<Tag, widen, 1>, keeping_kernel<Tag, widen, 2>,
                                     keeping_kernel<Tag, widen, 3>, keeping_kernel<Tag, widen, 4>,
                                     keeping_kernel<Tag, widen, 5>, keeping_kernel<Tag, widen, strip_rows>};
  return by_rows[shape.rows - 1];
}

MicroKernel find_kernel(bool float_sums, const MicroShape& shape) {
  switch (shape.widen) {
    case Widen::f16: return kernel_for<FloatTag, Widen::f16>(shape);
    case Widen::bf16: return kernel_for<FloatTag, Widen::bf16>(shape);
    case Widen::i8: return kernel_for<FloatTag, Widen::i8>(shape);
    case Widen::u8: return kernel_for<FloatTag, Widen::u8>(shape);
    case Widen::i8_pairs: return kernel_for<IntTag, Widen::i8_pairs>(shape);
    case Widen::u8_pairs: return kernel_for<IntTag, Widen::u8_pairs>(shape);
    default: return float_sums ? kernel_for<FloatTag, Widen::none>(shape) : kernel_for<IntTag, Widen::none>(shape);
  }
}

}  // namespace

HighwayKernels describe_target(bool float_sums) {
  return {{.name = hwy::TargetName(HWY_TARGET),
           .multiply = float_sums ? Multiply::floats : Multiply::i16_pairs,
           .lanes = panel_columns,
           .panel_vectors = 1,
           .steps_per_prefetch = 1,
           .wide_panels = wide_panels},
          find_kernel};
}

}  // namespace tilery::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tilery::detail {
namespace {

HWY_EXPORT(describe_target);

class PortableKernels final : public MicroKernels {
 public:
  explicit PortableKernels(const HighwayKernels& target) : MicroKernels(target.traits), find_(target.find) {}

 private:
  MicroKernel make(const MicroShape& shape) override { return find_(has_float_sums(traits().multiply), shape); }

  decltype(HighwayKernels::find) find_;
};

}  // namespace

MicroKernels& portable_micro_kernels(bool float_sums) {
  if (float_sums) return lasting([] { return PortableKernels(HWY_DYNAMIC_DISPATCH(describe_target)(true)); });
  return lasting([] { return PortableKernels(HWY_DYNAMIC_DISPATCH(describe_target)(false)); });
}

}  // namespace tilery::detail
#endif
