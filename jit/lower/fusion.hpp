#pragma once

#include <deque>
#include <list>
#include <map>
#include <span>
#include <vector>

#include "jit/lower/destinations.hpp"
#include "jit/lower/dim_order.hpp"
#include "jit/lower/group.hpp"
#include "jit/lower/liveness.hpp"
#include "jit/lower/plan_writer.hpp"

namespace tilery::detail {

/// Where a value's elements come from. Exactly one of the three is set.
struct Source {
  std::optional<View> view{};  ///< Its dtype may be narrower than the value's; the elements convert as they are read.
  Argument scalar{};           ///< Every element is this.
  const Term* term = nullptr;  ///< It is computed in `group`, which is still open.
  Group* group = nullptr;
};

/// Decides which ops share a step, in one walk over the graph.
///
/// An op is not emitted when it is met. It joins the *open* groups that compute its operands, and merges them. A group
/// is closed, and becomes a step, only when something needs one of its values in memory or would overwrite what it
/// reads. It then stores just those of its values that are still needed. Open groups never depend on each other.
class Fusion {
 public:
  Fusion(PlanWriter& writer, const Liveness& liveness);

  [[nodiscard]] const Source& operator[](ValueId id) const { return sources_[static_cast<std::size_t>(id)]; }
  void define(ValueId id, Source source);

  /// The group in which an op of shape `extents` can use these operands. `axis` is the dim that it reduces, if any.
  Group& group_for(const Node& node, const Extents& extents, int axis = Group::no_axis);
  Group& open_group(const Extents& extents);
  /// The elements of `id`, broadcast to `extents`, in a group that `group_for` gave.
  const Term* term_of(ValueId id, const Extents& extents, Group& group);
  const Term* load(View view, Group& group);
  const Term* add(Term term) { return &terms_.emplace_back(std::move(term)); }

  /// A view of the value, in a dtype that may be narrower. Emits what it takes.
  View view_of(ValueId id);
  /// The same, in memory and in the value's dtype.
  View memory_of(ValueId id);
  /// Memory for `id`: its destination if that is free, or else new memory. Its elements are adjacent along the last
  /// dim, or along the innermost of `order`, which counts the squeezed dims.
  View make_home(ValueId id, const DimOrder& order = {});
  /// The order in which the squeezed dims of the value, or of what it is computed from, lie in memory. It may be empty.
  [[nodiscard]] DimOrder order_of(ValueId id) const;
  [[nodiscard]] bool is_needed_later(ValueId id) const { return liveness_.is_needed_later(id); }
  [[nodiscard]] View box_of_store(const Node& store) const;
  /// Emits a step that gives `target` the elements of `id`, broadcast to `extents`.
  void copy_now(ValueId id, const Extents& extents, const View& target);
  /// The same, but the store may wait and become part of a group.
  void store(ValueId id, const Extents& extents, const View& target);

  /// Emits the waiting stores that a read of `view` must see.
  void prepare_read(const View& view);
  /// Emits what must come before a write to `view`, and copies the values in it that later nodes need.
  void prepare_write(const View& view);
  void close(Group& group);
  void close_all();
  /// Closes the oldest groups while there are very many.
  void limit_open_groups();

 private:
  /// Whether a value that is still needed, or an open group, may lie in `view`.
  [[nodiscard]] bool is_in_use(const View& view);
  void close_users(const View& view, ValueId stored);
  void rescue_values(const View& view, ValueId stored);
  [[nodiscard]] Group* find_misfit(const Node& node, const Extents& extents, int axis) const;
  [[nodiscard]] bool can_store(const Group& group, const View& target) const;
  [[nodiscard]] bool is_sibling(const Group& group, const Group& other) const;
  void merge(Group& group, Group& other);

  PlanWriter& writer_;
  Graph& graph_;
  ExprPool& exprs_;
  const Liveness& liveness_;
  Destinations destinations_;
  std::vector<Source> sources_;
  std::map<BufferId, std::vector<ValueId>> viewers_;
  std::deque<Term> terms_;
  std::list<Group> open_;
};

/// The positions, in the squeezed `to`, of the dims along which `from` is stretched. It must broadcast to `to`.
/// Nothing if a dim of `from` has no counterpart there.
[[nodiscard]] std::optional<std::vector<int>> stretched_dims(const ExprPool& exprs, const Extents& from,
                                                             const Extents& to);

/// Whether a value of the one shape is, once squeezed, a value of the other.
[[nodiscard]] bool fits_unstretched(const ExprPool& exprs, const Extents& from, const Extents& to);

}  // namespace tilery::detail
