#include "jit/lower/dim_order.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace tilery::detail {
namespace {

/// Grows with each factor, so the strides of dense memory keep their order. A stride of which nothing is known is
/// infinite.
double typical_magnitude(const ExprPool& exprs, Expr e) {
  constexpr std::int64_t usual_extent = 64;
  const ExprNode& node = exprs[e];
  if (node.kind == ExprKind::product) return typical_magnitude(exprs, node.a) * typical_magnitude(exprs, node.b);
  if (node.kind != ExprKind::sum) {
    if (node.range.low < -0x1p62L) return std::numeric_limits<double>::infinity();
    return static_cast<double>(std::max<std::int64_t>(exprs.upper_bound(e).value_or(usual_extent), 2));
  }
  double total = std::fabs(static_cast<double>(node.sum.constant));
  for (const auto [atom, coefficient] : node.sum.terms) {
    total += std::fabs(static_cast<double>(coefficient)) * typical_magnitude(exprs, atom);
  }
  return total;
}

/// The dim along which the elements lie closest, or -1 if that is not known.
int innermost_dim(const ExprPool& exprs, const View& view) {
  int innermost = -1;
  double least = std::numeric_limits<double>::infinity();
  for (int dim = view.rank() - 1; dim >= 0 && view.buffer != BufferId::none; --dim) {
    const double stride = typical_magnitude(exprs, view.dims[dim].stride);
    if (stride == 0 || stride >= least) continue;
    innermost = dim;
    least = stride;
  }
  return innermost;
}

double typical_bytes(const ExprPool& exprs, const View& view) {
  return typical_size(exprs, view) * size_of(view.dtype);
}

/// For each dim, the bytes of the views in which it is innermost.
std::vector<double> votes_for_innermost(const ExprPool& exprs, std::span<const View* const> views) {
  std::vector<double> votes(views[0]->dims.size());
  for (const View* view : views) {
    if (const int dim = innermost_dim(exprs, *view); dim >= 0) votes[dim] += typical_bytes(exprs, *view);
  }
  return votes;
}

/// A tie goes to the later dim.
int most_voted(std::span<const double> votes) {
  return static_cast<int>(votes.rend() - std::max_element(votes.rbegin(), votes.rend())) - 1;
}

DimOrder given_order(int count) {
  DimOrder order(count);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

}  // namespace

double typical_size(const ExprPool& exprs, const View& view) {
  constexpr double longest = 0x1p40;
  double size = 1;
  for (const View::Dim& dim : view.dims) {
    if (!exprs.is(dim.stride, 0) || exprs.is(dim.extent, 0))
      size *= std::min(typical_magnitude(exprs, dim.extent), longest);
  }
  return size;
}

DimOrder order_in_memory(const ExprPool& exprs, std::span<const View* const> views, int count) {
  DimOrder order = given_order(count);
  if (count < 2 || views.empty() || typical_size(exprs, *views[0]) == 0) return order;
  const int innermost = most_voted(votes_for_innermost(exprs, views));
  const View* leader = nullptr;
  for (const View* view : views) {
    if (innermost_dim(exprs, *view) != innermost) continue;
    if (leader == nullptr || typical_bytes(exprs, *view) >= typical_bytes(exprs, *leader)) leader = view;
  }
  if (leader == nullptr) return order;
  std::vector<double> strides;
  for (const int dim : order) strides.push_back(typical_magnitude(exprs, leader->dims[dim].stride));
  if (std::ranges::count(strides, 0.0) > 0) return order;
  std::ranges::stable_sort(order, [&](int a, int b) { return strides[a] > strides[b]; });
  return order;
}

void reorder_dims(std::span<View* const> views, const DimOrder& order) {
  for (View* view : views) {
    const std::vector<View::Dim> dims = view->dims;
    for (std::size_t dim = 0; dim < order.size(); ++dim) view->dims[dim] = dims[order[dim]];
  }
}

void drop_dim(DimOrder& order, int dropped) {
  std::erase(order, dropped);
  for (int& dim : order) dim -= dim > dropped ? 1 : 0;
}

void lay_out(ExprPool& exprs, View& view, const DimOrder& order) {
  Expr stride = exprs.constant(1);
  for (auto dim = order.rbegin(); dim != order.rend(); ++dim) {
    view.dims[*dim].stride = stride;
    stride = exprs.mul(stride, view.dims[*dim].extent);
  }
}

void follow_memory(ExprPool& exprs, std::span<View* const> views, bool reduces) {
  const int count = views[0]->rank() - (reduces ? 1 : 0);
  reorder_dims(views, order_in_memory(exprs, views, count));
  for (int dim = count - 2; dim >= 0; --dim) merge_dims(exprs, views, dim);

  const int rank = views[0]->rank();
  if (rank < 3) return;
  const std::vector<double> votes = votes_for_innermost(exprs, views);
  const int rival = most_voted(std::span(votes).first(rank - 1));
  if (votes[rival] * 8 < votes[rank - 1]) return;
  for (View* view : views) {
    std::rotate(view->dims.begin() + rival, view->dims.begin() + rival + 1, view->dims.end() - 1);
  }
}

}  // namespace tilery::detail
