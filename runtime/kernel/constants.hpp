// What is derived from a kernel's constants. It hangs on their storage, and dies with that or when a kernel stores to
// it.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "jit/matmul/constant.hpp"
#include "jit/support/function_ref.hpp"
#include "runtime/array/array.hpp"

namespace tilery::detail {

/// A constant as plans read it: row-major, with a place for its packed copies.
struct PreparedConstant {
  explicit PreparedConstant(const Array& array);

  std::optional<Array> dense_copy;  ///< If the array is not row-major itself.
  ConstantMemory memory;
};

[[nodiscard]] std::shared_ptr<PreparedConstant> prepare_constant(const Array& array);

/// The results of one prelude, for the latest weights that each first weight was used with.
class FoldedConstants {
 public:
  using Arrays = std::vector<Array>;

  FoldedConstants() = default;
  ~FoldedConstants();
  FoldedConstants(const FoldedConstants&) = delete;
  FoldedConstants& operator=(const FoldedConstants&) = delete;

  /// What `compute` gave for these weights, which are not none. Threads that meet new weights may each compute it.
  [[nodiscard]] std::shared_ptr<const Arrays> get(std::span<const Array* const> weights, FunctionRef<Arrays()> compute);

 private:
  struct Shelf;

  /// Where it has left results. They go with it, so that weights do not gather what dead kernels made.
  std::vector<std::weak_ptr<Shelf>> shelves_;
};

}  // namespace tilery::detail
