// The part of `Fusion` that decides where a value lies in memory, and in which order.
#include <array>
#include <optional>
#include <vector>

#include "jit/lower/fusion.hpp"

namespace tilery::detail {

DimOrder Fusion::order_of(ValueId id) const {
  const Source& source = (*this)[id];
  if (source.view) {
    const View view = squeezed(exprs_, *source.view);
    return order_in_memory(exprs_, std::array{&view}, view.rank());
  }
  if (source.group == nullptr || source.group->product) return {};
  const Group& group = *source.group;
  std::vector<const View*> views;
  for (const Term* load : group.loads) {
    if (load->view.rank() == group.rank()) views.push_back(&load->view);
  }
  for (const Padding& padding : group.paddings) views.push_back(&padding.term->view);
  DimOrder order = order_in_memory(exprs_, views, group.rank());
  if (squeezed(exprs_, graph_[id].extents).size() < order.size()) drop_dim(order, group.axis);
  return order;
}

View Fusion::make_home(ValueId id, const DimOrder& order) {
  const std::vector<Expr> extents = valid_extents(graph_[id].extents);
  const std::size_t rank = squeezed(exprs_, graph_[id].extents).size();
  const bool is_turned = order.size() == rank && rank > 1 && order.back() != static_cast<int>(rank) - 1;
  const auto suits = [&](const std::optional<View>& home) {
    if (!home) return false;
    const std::vector<View::Dim> dims = squeezed(exprs_, *home).dims;
    return dims.empty() || exprs_.is(dims.back().stride, 1) || (is_turned && exprs_.is(dims[order.back()].stride, 1));
  };
  if (const Route* route = destinations_.target_of(id)) {
    const View target = route->store != nullptr ? box_of_store(*route->store) : writer_.plan.results()[route->result];
    if (const auto home = start_of_route(graph_, id, *route, target); suits(home) && !is_in_use(target)) return *home;
  }
  const View fresh = writer_.allocate(graph_[id]);
  if (const Route* route = destinations_.reordering_of(id)) {
    const std::vector<Expr> end = valid_extents(graph_[route->views[0]->results[0]].extents);
    const auto home = start_of_route(graph_, id, *route, dense_view(exprs_, fresh.buffer, fresh.dtype, end));
    if (suits(home)) return *home;
  }
  if (!is_turned) return fresh;
  View turned = squeezed(exprs_, fresh);
  lay_out(exprs_, turned, order);
  return unsqueezed(exprs_, turned, extents);
}

}  // namespace tilery::detail
