#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "dsl/dtype.hpp"
#include "jit/step/target.hpp"

namespace tilery::detail {

/// The options that affect a plan or its code. docs/options.md describes them.
struct CompileOptions {
  const Target* target = nullptr;
  bool keep_promoted = true;
  bool matmul_fusion = true;
  bool post_reduce_fusion = true;
  bool horizontal_fusion = true;
  bool pattern_rewrites = true;
  bool super_kernels = true;
  int view_fusion_level = 2;
  std::string tuning_cache{};

  bool operator==(const CompileOptions&) const = default;
};

/// What is compiled in of an argument's strides.
struct Layout {
  bool is_dense = true;  ///< Without gaps. Otherwise the strides are passed at run time,
  int unit_dim = -1;     ///< except that of this dim, which is 1.
  /// The dims of a dense argument as they lie in memory, the outermost first.
  std::array<std::int8_t, max_rank> order{0, 1, 2, 3, 4, 5, 6, 7};
};

}  // namespace tilery::detail
