#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "jit/plan/plan.hpp"

namespace tilery::detail {

/// Finds out how the integers of a loop's body change with its counter, for the `steady` and `slopes` of a `Batch`.
///
/// An integer is affine in the counter for as long as each comparison and quotient within it keeps its outcome. One
/// of affine operands is monotonic, so it keeps its outcome between any two iterations that agree on it.
class Drift {
 public:
  /// `inner` has the symbols that the body defines.
  Drift(ExprPool& exprs, Expr counter, std::set<Expr> inner);

  /// Makes `e` the same in all iterations of a batch. False if that cannot be done.
  [[nodiscard]] bool hold(Expr e);

  /// Holds the view's extents and strides, and gives what each iteration adds to its offset.
  [[nodiscard]] std::optional<Expr> slope_of(const View& view);

  [[nodiscard]] std::vector<Expr> steady() const { return {steady_.begin(), steady_.end()}; }
  [[nodiscard]] const std::vector<Batch::Slope>& slopes() const { return slopes_; }

 private:
  struct Reach {
    bool moves = false;     ///< It has the counter.
    bool is_inner = false;  ///< It has a symbol of the body, so it cannot be computed ahead.
  };

  Reach reach_of(Expr e);
  /// Makes `e`, which has no symbol of the body, affine within a batch.
  bool follow(Expr e);
  [[nodiscard]] bool always_moves(Expr e);
  void watch(Expr e);
  Expr measured_slope(Expr moving);

  ExprPool& exprs_;
  Expr counter_;
  std::set<Expr> inner_, followed_, steady_;
  std::map<Expr, Reach> reaches_;
  std::vector<Batch::Slope> slopes_;
  int fuel_ = 1024;  ///< Bounds the depth of the search, and the work of comparing two iterations.
};

}  // namespace tilery::detail
