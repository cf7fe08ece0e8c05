#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "jit/matmul/constant.hpp"
#include "jit/step/core.hpp"
#include "jit/step/target.hpp"
#include "jit/step/tensor_ref.hpp"
#include "jit/support/function_ref.hpp"

namespace tilery::detail {

/// How i8 or u8 codes of `b` become weights, if each `size` of them along k have their own scale and offset.
struct Grouping {
  std::int64_t size = 0;
  bool subtracts = false;     ///< The offset.
  bool offsets_last = false;  ///< `b * scale + offset`, and not `(b + offset) * scale`.
};

/// What is known of a matmul step when it is compiled. The sums are i32 if `a` is i8 or u8, and f32 otherwise.
struct MatmulType {
  DType a = f32;
  DType b = f32;             ///< With a float `a`, an i8 or u8 `b` is widened to f32 at use.
  std::int64_t block_m = 0;  ///< The user's cache blocks, or 0 to pick them from the machine's caches.
  std::int64_t block_k = 0;
  std::int64_t block_n = 0;
  bool dot_instructions = false;          ///< Use VNNI and BF16 where the CPU has them.
  const BlockFormat* b_format = nullptr;  ///< Set if `b` holds blocks. See quantized/engine.hpp.
  Grouping b_grouping{};

  [[nodiscard]] bool is_quantized() const { return b_format != nullptr || b_grouping.size > 0; }
};

/// A finished block of `alpha * a @ b + addend`, still in cache.
struct MatmulBlock {
  const std::int64_t* batch;  ///< One index for each leading dim.
  std::int64_t row, rows, column, columns;
  std::byte* sums;  ///< f32 or i32, with adjacent columns.
  std::int64_t row_stride;
};

/// One run of `alpha * a @ ((b + b_offset) * b_scale) + addend`. All tensors have the same leading extents, broadcast
/// by stride 0, and any strides unless stated. It needs `out` or `epilogue`. With both, the epilogue may
/// find the sums in `out`.
struct MatmulCall {
  const TensorRef* a = nullptr;  ///< [..., m, k]
  const TensorRef* b = nullptr;  ///< [..., k, n]
  /// If set, this is `a` with its k as one or more dims. The last stride of `a` is then only that of the last of them.
  const TensorRef* windows = nullptr;
  ConstantMemory* constant = nullptr;   ///< If `b` lies in a constant.
  const TensorRef* b_offset = nullptr;  ///< f32 [..., k, n] with stride 0 along k. Only with an integer `b`, float `a`.
  const TensorRef* b_scale = nullptr;   ///< Likewise.
  float alpha = 1;                      ///< 1 for i32 sums.
  const TensorRef* addend = nullptr;    ///< [..., m, n] of the sums' dtype, with adjacent columns. It may be `out`.
  const TensorRef* out = nullptr;       ///< [..., m, n] of the sums' dtype, with adjacent columns.
  const FunctionRef<void(const MatmulBlock&)>* epilogue = nullptr;  ///< Gets each element once, on any core.
};

/// A compiled matmul step, for all extents. Safe to run from many threads at once.
class MatmulKernel {
 public:
  virtual ~MatmulKernel() = default;

  /// Large calls are split over the idle cores.
  virtual void run(const MatmulCall& call, Core& core) const = 0;

  /// One line for `explain`: the register block and the cache blocks.
  [[nodiscard]] virtual std::string describe() const = 0;
  [[nodiscard]] virtual std::vector<MachineCode> machine_code() const = 0;

  /// Packs the constant as `run` would for a `b` with these strides, so that the first run need not.
  virtual void pack(ConstantMemory& constant, std::int64_t k_stride, std::int64_t n_stride, Core& core) const = 0;
};

[[nodiscard]] std::shared_ptr<const MatmulKernel> compile_matmul(const MatmulType& type, const Target& target);

}  // namespace tilery::detail
