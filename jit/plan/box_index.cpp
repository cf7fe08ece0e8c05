#include "jit/plan/box_index.hpp"

#include <cmath>
#include <utility>

#include "dsl/builder.hpp"

namespace tilery::detail {
namespace {

constexpr std::size_t fan_out = 16;

/// Equal for views that `may_overlap` cannot tell apart.
std::vector<std::int64_t> box_key(const View& view) {
  if (view.box == nullptr) return {};
  std::vector<std::int64_t> key = {static_cast<std::int64_t>(view.box->tensor("x"))};
  for (const std::string_view part : {"offsets", "shape"}) {
    for (const Extent& extent : view.box->get<Extents>(part)) key.push_back(static_cast<std::int64_t>(extent.valid));
  }
  const auto& steps = view.box->get<std::vector<std::int64_t>>("steps");
  key.insert(key.end(), steps.begin(), steps.end());
  return key;
}

}  // namespace

std::vector<int>& BoxIndex::at(const View& view) {
  const auto [position, is_new] = positions_.try_emplace(box_key(view), entries_.size());
  if (is_new) {
    entries_.push_back({view, {}});
    add_hulls();
  }
  return entries_[position->second].statements;
}

void BoxIndex::forget(const View& view) {
  const auto position = positions_.find(box_key(view));
  if (position != positions_.end()) entries_[position->second].statements.clear();
}

std::vector<int> BoxIndex::overlapping(const View& view) const {
  const Hull own = levels_.empty() ? Hull{} : hull_of(view);
  std::vector<int> found;
  for (std::size_t next = 0; next < entries_.size();) {
    // Of the hulls that start here, the largest that lies apart is skipped.
    std::size_t level = 0, run = 1;
    for (; level < levels_.size() && next % (run * fan_out) == 0 && next + run * fan_out <= entries_.size(); ++level)
      run *= fan_out;
    for (; level > 0 && !are_apart(levels_[level - 1][next / run], own); --level) run /= fan_out;
    const Entry& entry = entries_[next];
    if (level == 0 && !entry.statements.empty() && may_overlap(*exprs_, entry.view, view)) {
      found.insert(found.end(), entry.statements.begin(), entry.statements.end());
    }
    next += run;
  }
  return found;
}

void BoxIndex::add_hulls() {
  for (std::size_t level = 0, count = entries_.size(); count % fan_out == 0; ++level, count /= fan_out) {
    const auto part = [&](std::size_t i) { return level == 0 ? hull_of(entries_[i].view) : levels_[level - 1][i]; };
    Hull hull = part(count - fan_out);
    for (std::size_t i = count - fan_out + 1; i < count; ++i) hull = joined(std::move(hull), part(i));
    if (level == levels_.size()) levels_.emplace_back();
    levels_[level].push_back(std::move(hull));
  }
}

BoxIndex::Hull BoxIndex::hull_of(const View& view) const {
  if (view.box == nullptr) return {};
  const Box box = box_of(*view.box);
  Hull hull{view.box->tensor("x"), box.offsets};
  const auto is_huge = [&](Expr e) { return std::fabs(static_cast<double>((*exprs_)[e].sum.constant)) > 0x1p61; };
  for (std::size_t dim = 0; dim < box.offsets.size(); ++dim) {
    // An empty box may start anywhere, and its end must not overflow.
    if (is_huge(box.offsets[dim]) || is_huge(box.span(*exprs_, dim))) return {};
    hull.stops.push_back(exprs_->add(box.offsets[dim], box.span(*exprs_, dim)));
  }
  return hull;
}

BoxIndex::Hull BoxIndex::joined(Hull a, const Hull& b) const {
  if (a.memory != b.memory) return {};
  for (std::size_t dim = 0; dim < a.starts.size(); ++dim) {
    a.starts[dim] = exprs_->min(a.starts[dim], b.starts[dim]);
    a.stops[dim] = exprs_->max(a.stops[dim], b.stops[dim]);
  }
  return a;
}

bool BoxIndex::are_apart(const Hull& a, const Hull& b) const {
  for (std::size_t dim = 0; a.memory == b.memory && dim < a.starts.size(); ++dim) {
    if (exprs_->proves_less_equal(a.stops[dim], b.starts[dim]) ||
        exprs_->proves_less_equal(b.stops[dim], a.starts[dim]))
      return true;
  }
  return false;
}

}  // namespace tilery::detail
