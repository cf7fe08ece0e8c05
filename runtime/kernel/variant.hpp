#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "jit/step/compile_options.hpp"
#include "runtime/kernel/executable.hpp"
#include "runtime/kernel/kernel.hpp"
#include "runtime/kernel/once_each.hpp"
#include "runtime/options/settings.hpp"

namespace tilery::detail {

/// A kernel for one set of dtypes, static extents, layouts and options. It never changes.
struct Variant {
  /// The arguments must have passed `check_arguments`.
  Variant(const KernelSource& source, ArgumentSpan args, const CompileOptions& wanted);
  /// `other` with these tiles in place of its own. It must have an executable.
  Variant(const Variant& other, const TunedTiles& tiles);

  /// Whether it was compiled for such arguments and options. They must have passed `check_arguments` too.
  [[nodiscard]] bool serves(const KernelSource& source, ArgumentSpan args, const CompileOptions& wanted) const;

  /// New arrays for what the kernel returns.
  [[nodiscard]] std::vector<Array> allocate_results(ArgumentSpan args) const;

  CompileOptions options;
  std::vector<std::int64_t> key;
  std::vector<Layout> layouts;
  Graph graph;                           ///< As traced.
  std::optional<Executable> executable;  ///< None for the interpreter.
  bool prints = false;                   ///< Whether a probe asks to be printed.
  mutable OnceEach dumps;                ///< By the folder of `dump_repro`.
  mutable OnceEach hint_counts;          ///< By `device_profile`.
};

}  // namespace tilery::detail
