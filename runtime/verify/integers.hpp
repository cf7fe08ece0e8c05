#pragma once

#include <cstdint>
#include <vector>

#include "dsl/graph.hpp"
#include "runtime/verify/views.hpp"

namespace tilery::detail {

/// The values of a graph's integer expressions while it is interpreted. An overflow is an `Error` at `where`.
class Integers {
 public:
  explicit Integers(const ExprPool& exprs) : exprs_(exprs), memos_(exprs.size()) {}

  void set(Expr symbol, std::int64_t value);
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
