#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "jit/plan/view.hpp"

namespace tilery::detail {

/// The distinct boxes in which one buffer was touched, each with a list of statements. Boxes that were added one after
/// another share a hull, and so do hulls, so a search passes over the runs of boxes that lie elsewhere.
class BoxIndex {
 public:
  explicit BoxIndex(ExprPool& exprs) : exprs_(&exprs) {}

  /// The list for the very box of `view`. It starts empty.
  std::vector<int>& at(const View& view);
  /// Empties that list, if there is one.
  void forget(const View& view);
  /// The statements of all boxes that `may_overlap` the view.
  [[nodiscard]] std::vector<int> overlapping(const View& view) const;

 private:
  struct Entry {
    View view;
    std::vector<int> statements;
  };

  /// A range in each dim of `memory`. With no memory, it is the whole buffer.
  struct Hull {
    ValueId memory = ValueId::none;
    std::vector<Expr> starts{}, stops{};
  };

  [[nodiscard]] Hull hull_of(const View& view) const;
  [[nodiscard]] Hull joined(Hull a, const Hull& b) const;
  [[nodiscard]] bool are_apart(const Hull& a, const Hull& b) const;
  void add_hulls();

  ExprPool* exprs_;
  std::map<std::vector<std::int64_t>, std::size_t> positions_;
  std::vector<Entry> entries_;
  std::vector<std::vector<Hull>> levels_;  ///< A hull of level 0 is around `fan_out` entries, and so on upwards.
};

}  // namespace tilery::detail
