#pragma once

#include <cstdint>
#include <vector>

#include "dsl/graph.hpp"
#include "runtime/source/kernel_source.hpp"
#include "runtime/verify/views.hpp"

namespace tilery::detail {

/// The values of a graph's integer expressions while it is interpreted. An overflow is an `Error` at `where`.
class Integers {
 public:
  explicit Integers(const ExprPool& exprs) : exprs_(exprs), memos_(exprs.size()) {}

  /// Gives the scalars and dynamic extents of a graph the values that they have in `args`.
  void bind(const Graph& graph, ArgumentSpan args);
  void set(Expr symbol, std::int64_t value);
  /// Sets all at once, so that a swap works.
  void assign(std::span<const Expr> symbols, std::span<const Expr> sources, Location where);
  [[nodiscard]] std::int64_t get(Expr e, Location where);
  [[nodiscard]] Sizes get(const Extents& extents, Location where);

 private:
  struct Memo {
    std::int64_t value = 0;
    std::uint64_t epoch = 0;
  };

  [[nodiscard]] std::int64_t compute(Expr e, Location where);

  const ExprPool& exprs_;
  std::vector<Memo> memos_;
  std::uint64_t epoch_ = 1;  ///< Rises when a symbol changes, which outdates every memo but those of the symbols.
};

}  // namespace tilery::detail
