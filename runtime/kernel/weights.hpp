// The cache of all that is derived from constants. Each piece belongs to the `Weight` of every array that went into it,
// so it is shared by all kernels and variants, and goes when one of those arrays dies or its memory is written.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "jit/matmul/constant.hpp"
#include "jit/passes/fold_identity.hpp"
#include "jit/step/compile_options.hpp"
#include "runtime/array/array.hpp"

namespace tilery::detail {

class Fold;

/// The contents of a constant between two writes. Safe to use from many threads.
class Weight {
 public:
  /// Null if nothing has been derived from the array since it was last written.
  [[nodiscard]] static std::shared_ptr<Weight> find(const Array& array);
  /// Threads that make one at once all get the first.
  [[nodiscard]] static std::shared_ptr<Weight> attach(const Array& array, Core& core);

  /// Whether plans read a row-major copy of this constant. Some columns of a matrix in a file are read where they lie,
  /// since a copy would stay in memory beside the packed one.
  [[nodiscard]] static bool needs_dense_copy(const Array& array);

  Weight(const Array& array, Core& core);
  ~Weight();
  Weight(const Weight&) = delete;
  Weight& operator=(const Weight&) = delete;

  /// Whether `array` still holds what this was made from. It reads every element.
  [[nodiscard]] bool matches(const Array& array, Core& core) const;

  const std::optional<Array> dense_copy;
  ConstantMemory memory;  ///< With its packed copies.

 private:
  friend class Fold;

  std::size_t fingerprint_;
  std::vector<std::weak_ptr<Fold>> folds_;  ///< Those that hold something made from it.
};

/// For each parameter of a launch, its weight, or null if nothing is derived from it.
using Weights = std::span<const std::shared_ptr<Weight>>;

/// One result of a prelude, for each set of weights that it has been computed from. The variants that compute the same
/// share it, and it goes with the last of them. Safe to use from many threads.
class Fold : public std::enable_shared_from_this<Fold> {
 public:
  [[nodiscard]] static std::vector<std::shared_ptr<Fold>> share(std::span<const FoldIdentity> identities,
                                                                const CompileOptions& options);

  Fold(FoldIdentity identity, CompileOptions options);

  [[nodiscard]] const std::vector<std::size_t>& parameters() const { return identity_.parameters; }

  [[nodiscard]] std::optional<Array> find(Weights weights) const;
  /// Gives `result`, or the one that is there already.
  [[nodiscard]] Array keep(Weights weights, const Array& result);

 private:
  friend class Weight;
  using Sources = std::vector<const Weight*>;

  [[nodiscard]] Sources sources_among(Weights weights) const;
  void forget(const Weight* weight);

  FoldIdentity identity_;
  CompileOptions options_;  ///< They may change its rounding.
  std::map<Sources, Array> results_;
};

}  // namespace tilery::detail
