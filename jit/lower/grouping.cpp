// The half of `Fusion` that decides what may share a step.
#include <algorithm>
#include <utility>

#include "dsl/inference.hpp"
#include "jit/graph/walk.hpp"
#include "jit/lower/fusion.hpp"
#include "jit/lower/op_table.hpp"

namespace tilery::detail {
namespace {

// Beyond these a step gains nothing more, and its compilation would stop being linear.
constexpr std::size_t most_members = 256, most_operands = 32, most_open_groups = 16;

/// What the groups that an op would merge add up to.
class Union {
 public:
  Union(int rank, int axis, bool can_fail) : rank_(rank), axis_(axis), can_fail_(can_fail) {}

  /// False if the group cannot be part of it.
  bool add(const Group& group) {
    members_ += group.members.size();
    operands_ += group.operand_count();
    if (members_ > most_members || operands_ > most_operands) return false;
    if (group.fallible != nullptr && std::exchange(can_fail_, true)) return false;
    if (group.rank() > rank_) return add_rows_of(group);
    if (group.is_elementwise()) return true;
    if (has_product_ || rows_of_ != nullptr) return false;
    if (group.product) return has_product_ = axis_ == Group::no_axis;
    if (axis_ == Group::no_axis) axis_ = group.axis;
    return axis_ == group.axis;
  }

 private:
  /// The op works on the values that this group has for each row.
  bool add_rows_of(const Group& group) {
    if (has_product_ || axis_ != Group::no_axis) return false;
    const Group* earlier = std::exchange(rows_of_, &group);
    return earlier == nullptr || (earlier->extents == group.extents && earlier->axis == group.axis);
  }

  int rank_, axis_;
  bool can_fail_;
  bool has_product_ = false;
  const Group* rows_of_ = nullptr;
  std::size_t members_ = 0, operands_ = 0;
};

}  // namespace

std::vector<const View*> Group::views() const {
  std::vector<const View*> list;
  if (product) list = {&product->a, &product->b};
  if (product && product->b_offset) list.push_back(&*product->b_offset);
  if (product && product->b_scale) list.push_back(&*product->b_scale);
  if (pick) list.insert(list.end(), {&pick->term->view, &pick->index});
  for (const Padding& padding : paddings) list.insert(list.end(), {&padding.term->view, &padding.value});
  if (quantization) list.push_back(&quantization->blocks);
  for (const Term* load : loads) list.push_back(&load->view);
  for (const Output& output : outputs) list.push_back(&output.view);
  return list;
}

std::optional<std::vector<int>> stretched_dims(const ExprPool& exprs, const Extents& from, const Extents& to) {
  std::vector<int> stretched;
  const std::size_t added = to.size() - from.size();
  int position = 0;
  for (std::size_t dim = 0; dim < to.size(); ++dim) {
    const bool is_absent = dim < added || exprs.is(from[dim - added].valid, 1);
    if (exprs.is(to[dim].valid, 1)) {
      if (!is_absent) return std::nullopt;
      continue;
    }
    if (is_absent) stretched.push_back(position);
    if (!is_absent && stretches(from[dim - added], to[dim])) return std::nullopt;
    ++position;
  }
  return stretched;
}

bool fits_unstretched(const ExprPool& exprs, const Extents& from, const Extents& to) {
  const std::optional<std::vector<int>> stretched = stretched_dims(exprs, from, to);
  return stretched && stretched->empty();
}

Group* Fusion::find_misfit(const Node& node, const Extents& extents, int axis) const {
  const std::vector<ValueId> inputs = node.inputs();
  const std::vector<Expr> shape = squeezed(exprs_, extents);
  const int rank = static_cast<int>(shape.size());
  // A row's value may be stretched to any length, but only its own row's is in the group.
  const auto has_rows_of = [&](const Group& group) {
    const auto is_whole = [&](ValueId id) {
      return (*this)[id].group == &group && fits_unstretched(exprs_, graph_[id].extents, extents);
    };
    return group.rank() == rank &&
           (group.extents[group.axis] == shape[group.axis] || std::any_of(inputs.begin(), inputs.end(), is_whole));
  };
  std::vector<Group*> groups;
  for (const ValueId id : inputs) {
    const Source& source = (*this)[id];
    if (source.group == nullptr) continue;
    const Group& group = *source.group;
    const std::optional<std::vector<int>> stretched = stretched_dims(exprs_, graph_[id].extents, extents);
    const bool fits =
        stretched && (stretched->empty() || (*stretched == std::vector{group.axis} && has_rows_of(group)));
    const bool is_barred = source.term->kind == Term::Kind::reduce && !writer_.options.post_reduce_fusion;
    if (!fits || is_barred) return source.group;
    if (std::find(groups.begin(), groups.end(), &group) == groups.end()) groups.push_back(source.group);
  }
  // A matmul's epilogue cannot pick, and gains more from fusion than the pick would.
  const auto picks = std::ranges::find_if(groups, [](const Group* group) { return group->pick.has_value(); });
  const auto multiplies = [](const Group* group) { return group->product.has_value(); };
  if (picks != groups.end() && std::ranges::any_of(groups, multiplies)) return *picks;
  // A step that pads is cut into boxes, which only elementwise work allows.
  const auto pads = std::ranges::find_if(groups, [](const Group* group) { return !group->paddings.empty(); });
  const auto is_plain = [](const Group* group) { return group->is_elementwise() && !group->pick; };
  if (pads != groups.end() && (axis != Group::no_axis || !std::ranges::all_of(groups, is_plain))) return *pads;
  // Of two matmuls the later one stays open.
  Union all(rank, axis, can_fail(graph_, node));
  const auto misfit =
      std::find_if(groups.rbegin(), groups.rend(), [&](const Group* group) { return !all.add(*group); });
  return misfit != groups.rend() ? *misfit : nullptr;
}

Group& Fusion::group_for(const Node& node, const Extents& extents, int axis) {
  while (Group* misfit = find_misfit(node, extents, axis)) close(*misfit);
  Group* host = nullptr;
  for (const ValueId id : node.inputs()) {
    Group* other = (*this)[id].group;
    if (other == nullptr || other == host) continue;
    if (host == nullptr ||
        std::pair(other->rank(), other->members.size()) > std::pair(host->rank(), host->members.size())) {
      std::swap(host, other);
    }
    if (other != nullptr) merge(*host, *other);
  }
  Group& group = host != nullptr ? *host : open_group(extents);
  if (axis != Group::no_axis) std::tie(group.axis, group.extents) = std::pair(axis, squeezed(exprs_, extents));
  if (can_fail(graph_, node)) group.fallible = &node;
  return group;
}

Group& Fusion::open_group(const Extents& extents) {
  return open_.emplace_back(Group{.extents = squeezed(exprs_, extents), .cause = writer_.node});
}

void Fusion::limit_open_groups() {
  while (open_.size() > most_open_groups) close(open_.front());
}

void Fusion::merge(Group& group, Group& other) {
  if (other.axis != Group::no_axis) group.axis = other.axis;
  if (other.product) group.product = std::move(other.product);
  if (other.pick) group.pick = std::move(other.pick);
  if (other.fallible != nullptr) group.fallible = other.fallible;
  group.paddings.insert(group.paddings.end(), other.paddings.begin(), other.paddings.end());
  group.loads.insert(group.loads.end(), other.loads.begin(), other.loads.end());
  group.outputs.insert(group.outputs.end(), other.outputs.begin(), other.outputs.end());
  group.members.insert(group.members.end(), other.members.begin(), other.members.end());
  for (const ValueId member : other.members) sources_[index_of(member)].group = &group;
  open_.remove_if([&](const Group& candidate) { return &candidate == &other; });
}

// Two groups over the same input save a pass over it by running together. That must not cost `other` a fusion with
// what is still to come, so whatever it has left to give must be small or bound for memory anyway.
bool Fusion::is_sibling(const Group& group, const Group& other) const {
  if (&other == &group || other.extents != group.extents || group.product || other.product) return false;
  if (group.quantization || !group.paddings.empty() || !other.paddings.empty()) return false;
  Union both(group.rank(), Group::no_axis, false);
  if (!both.add(group) || !both.add(other)) return false;
  const auto is_settled = [&](ValueId id) {
    return !liveness_.is_live(id) || destinations_.target_of(id) != nullptr ||
           squeezed(exprs_, graph_[id].extents).size() < other.extents.size();
  };
  const auto is_shared = [&](const Term* load) {
    return load->view.buffer != BufferId::none && load->view.rank() == group.rank() &&
           std::any_of(group.loads.begin(), group.loads.end(),
                       [&](const Term* own) { return own->view.is_same_as(load->view); });
  };
  return std::any_of(other.loads.begin(), other.loads.end(), is_shared) &&
         std::all_of(other.members.begin(), other.members.end(), is_settled);
}

// A step has no order among its elements, so it may overwrite only the very element that it has just read.
bool Fusion::can_store(const Group& group, const View& target) const {
  if (group.operand_count() >= most_operands) return false;
  const auto is_harmless = [&](const View* view) {
    const auto is_its_load = [&](const Term* load) { return &load->view == view; };
    return !may_overlap(exprs_, *view, target) ||
           (view->is_same_as(target) && std::any_of(group.loads.begin(), group.loads.end(), is_its_load));
  };
  const std::vector<const View*> views = group.views();
  return std::all_of(views.begin(), views.end(), is_harmless);
}

}  // namespace tilery::detail
