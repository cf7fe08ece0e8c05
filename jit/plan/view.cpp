#include "jit/plan/view.hpp"

#include <algorithm>

#include "dsl/inference.hpp"

namespace tilery::detail {
namespace {

bool is_followed_by(ExprPool& exprs, View::Dim outer, View::Dim inner) {
  return outer.stride == exprs.mul(inner.stride, inner.extent);
}

bool ends_before(ExprPool& exprs, const Box& a, const Box& b, std::size_t dim) {
  const auto is_huge = [&](Expr offset) { return exprs[offset].range.low > 0x1p61L; };
  return !is_huge(a.offsets[dim]) &&
         exprs.proves_less_equal(exprs.add(a.offsets[dim], a.span(exprs, dim)), b.offsets[dim]);
}

}  // namespace

std::vector<Expr> View::extents() const {
  std::vector<Expr> list;
  list.reserve(dims.size());
  for (const Dim& dim : dims) list.push_back(dim.extent);
  return list;
}

bool View::is_same_as(const View& other) const {
  const auto same_stride = [](const Dim& a, const Dim& b) { return a.stride == b.stride; };
  return buffer == other.buffer && dtype == other.dtype && offset == other.offset &&
         std::equal(dims.begin(), dims.end(), other.dims.begin(), other.dims.end(), same_stride);
}

View dense_view(ExprPool& exprs, BufferId buffer, DType dtype, std::span<const Expr> extents) {
  View view{buffer, dtype, exprs.constant(0), std::vector<View::Dim>(extents.size())};
  Expr stride = exprs.constant(1);
  for (std::size_t dim = extents.size(); dim-- > 0;) {
    view.dims[dim] = {extents[dim], stride};
    stride = exprs.mul(stride, extents[dim]);
  }
  return view;
}

bool may_overlap(ExprPool& exprs, const View& a, const View& b) {
  if (a.buffer != b.buffer || a.buffer == BufferId::none) return false;
  // Two memories of different shapes can have one buffer.
  if (a.box == nullptr || b.box == nullptr || a.box->tensor("x") != b.box->tensor("x")) return true;
  const Box first = box_of(*a.box), second = box_of(*b.box);
  for (std::size_t dim = 0; dim < first.offsets.size(); ++dim) {
    if (ends_before(exprs, first, second, dim) || ends_before(exprs, second, first, dim)) return false;
  }
  return true;
}

void advance(ExprPool& exprs, View& view, std::size_t dim, Expr count, Expr extent, std::int64_t step) {
  // An empty view may start anywhere, and its offset must not overflow.
  if (exprs[count].range.high > 0x1p31L) count = exprs.min(count, view.dims[dim].extent);
  view.offset = exprs.add(view.offset, exprs.mul(count, view.dims[dim].stride));
  // Nor must a step beyond the extent, which is never taken.
  const Expr taken = step < 1 << 20 ? exprs.constant(step) : exprs.min(exprs.constant(step), view.dims[dim].extent);
  view.dims[dim] = {extent, step == 1 ? view.dims[dim].stride : exprs.mul(view.dims[dim].stride, taken)};
}

View box_view(ExprPool& exprs, View base, const Node& node) {
  const Box box = box_of(node);
  for (std::size_t dim = box.offsets.size(); dim-- > 0;) {
    advance(exprs, base, dim, box.offsets[dim], box.extents[dim].valid, box.step(dim));
    if (!box.keeps(dim)) base.dims.erase(base.dims.begin() + static_cast<std::ptrdiff_t>(dim));
  }
  return base;
}

View broadcast(ExprPool& exprs, View view, const Extents& from, const Extents& to) {
  const std::size_t added = to.size() - from.size();
  view.dims.insert(view.dims.begin(), added, View::Dim{});
  for (std::size_t dim = 0; dim < to.size(); ++dim) {
    if (dim < added || stretches(from[dim - added], to[dim])) view.dims[dim].stride = exprs.constant(0);
    view.dims[dim].extent = to[dim].valid;
  }
  return view;
}

View squeezed(const ExprPool& exprs, View view) {
  std::erase_if(view.dims, [&](const View::Dim& dim) { return exprs.is(dim.extent, 1); });
  return view;
}

std::vector<Expr> squeezed(const ExprPool& exprs, const Extents& extents) {
  std::vector<Expr> valid = valid_extents(extents);
  std::erase_if(valid, [&](Expr extent) { return exprs.is(extent, 1); });
  return valid;
}

View unsqueezed(ExprPool& exprs, View view, std::span<const Expr> extents) {
  for (std::size_t dim = 0; dim < extents.size(); ++dim) {
    if (exprs.is(extents[dim], 1)) {
      view.dims.insert(view.dims.begin() + static_cast<std::ptrdiff_t>(dim), {extents[dim], exprs.constant(1)});
    }
    view.dims[dim].extent = extents[dim];
  }
  return view;
}

// From the back, each run of dims that lie evenly in memory must be made up by some of the new dims.
std::optional<View> reshaped(ExprPool& exprs, const View& view, std::span<const Expr> extents) {
  View result = view;
  result.dims.resize(extents.size());
  std::vector<View::Dim> old_dims = squeezed(exprs, view).dims;
  if (old_dims.empty()) old_dims.push_back({exprs.constant(1), exprs.constant(1)});
  std::size_t left = extents.size();
  while (!old_dims.empty()) {
    View::Dim run = old_dims.back();
    for (old_dims.pop_back(); !old_dims.empty() && is_followed_by(exprs, old_dims.back(), run); old_dims.pop_back()) {
      run.extent = exprs.mul(run.extent, old_dims.back().extent);
    }
    // The element counts have been checked, so the last run is whatever is left.
    Expr count = exprs.constant(1);
    for (; left > 0 && (count != run.extent || old_dims.empty()); --left) {
      result.dims[left - 1] = {extents[left - 1], exprs.mul(run.stride, count)};
      count = exprs.mul(count, extents[left - 1]);
    }
    if (count != run.extent && !old_dims.empty()) return std::nullopt;
  }
  return result;
}

bool merge_dims(ExprPool& exprs, std::span<View* const> views, std::size_t dim) {
  const auto allows = [&](const View* view) { return is_followed_by(exprs, view->dims[dim], view->dims[dim + 1]); };
  if (!std::all_of(views.begin(), views.end(), allows)) return false;
  for (View* view : views) {
    view->dims[dim + 1].extent = exprs.mul(view->dims[dim].extent, view->dims[dim + 1].extent);
    view->dims.erase(view->dims.begin() + static_cast<std::ptrdiff_t>(dim));
  }
  return true;
}

}  // namespace tilery::detail
