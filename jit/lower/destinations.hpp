#pragma once

#include <map>
#include <optional>
#include <vector>

#include "jit/plan/view.hpp"

namespace tilery::detail {

/// How a value or scratch memory gets to where it ends up, with each of its elements once.
struct Route {
  std::vector<const Node*> views{};  ///< The ops on the way, the last first.
  const Node* store = nullptr;       ///< It ends in the box of this store,
  int result = -1;                   ///< or as the returned tensor of this number.
};

/// Looks ahead to what becomes of each value, so that it can be built in the place or order that spares a copy.
class Destinations {
 public:
  explicit Destinations(Graph& graph);

  /// Set if `id` is stored or returned, and no node touches that memory from the making of `id` until then.
  [[nodiscard]] const Route* target_of(ValueId id) const { return find(targets_, id); }
  /// Set if `id` is permuted and then reshaped. The route ends at the input of the `reshape`.
  [[nodiscard]] const Route* reordering_of(ValueId id) const { return find(reorderings_, id); }

 private:
  class Finder;
  using Routes = std::map<ValueId, Route>;

  static const Route* find(const Routes& routes, ValueId id);

  Routes targets_, reorderings_;
};

/// The view for `id` that `route` turns into `end`, if there is one.
[[nodiscard]] std::optional<View> start_of_route(Graph& graph, ValueId id, const Route& route, View end);

/// For each dim of a `permute` or `transpose`, the dim of its input.
[[nodiscard]] std::vector<std::int64_t> order_of_dims(const Graph& graph, const Node& node);

}  // namespace tilery::detail
