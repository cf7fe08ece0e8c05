// The half of `Fusion` that moves values to memory, and keeps reads and writes in order.
#include "jit/lower/fusion.hpp"

#include <algorithm>
#include <utility>

#include "jit/graph/walk.hpp"
#include "jit/lower/steps.hpp"

namespace tilery::detail {
namespace {

bool touches(ExprPool& exprs, const Group& group, const View& view) {
  return std::ranges::any_of(group.views(), [&](const View* used) { return may_overlap(exprs, *used, view); });
}

}  // namespace

Fusion::Fusion(PlanWriter& writer, const Liveness& liveness)
    : writer_(writer),
      graph_(writer.graph),
      exprs_(writer.exprs),
      liveness_(liveness),
      destinations_(writer.graph),
      sources_(graph_.values.size()) {}

void Fusion::define(ValueId id, Source source) {
  if (source.group != nullptr) source.group->members.push_back(id);
  if (source.view && !graph_[id].is_memory) viewers_[source.view->buffer].push_back(id);
  sources_[index_of(id)] = std::move(source);
}

const Term* Fusion::load(View view, Group& group) {
  for (const Term* earlier : group.loads) {
    if (earlier->view.is_same_as(view)) return earlier;
  }
  const DType dtype = view.dtype;
  return group.loads.emplace_back(add({.kind = Term::Kind::load, .dtype = dtype, .view = std::move(view)}));
}

const Term* Fusion::term_of(ValueId id, const Extents& extents, Group& group) {
  const Source& source = (*this)[id];
  const DType dtype = graph_[id].dtype;
  if (source.term != nullptr) return source.term;
  const Term* term = source.view
                         ? load(squeezed(exprs_, broadcast(exprs_, *source.view, graph_[id].extents, extents)), group)
                         : add({.kind = Term::Kind::constant, .dtype = dtype, .scalar = source.scalar});
  // What memory holds widens exactly. A constant or an index may need rounding to 16 bits.
  const bool is_exact = source.view && source.view->buffer != BufferId::none;
  if (!is_exact && is_half(dtype)) return add({Term::Kind::cast, dtype, {term}, "trunc"});
  return term->dtype == dtype ? term : add({Term::Kind::promote, dtype, {term}});
}

View Fusion::view_of(ValueId id) {
  if (Group* group = (*this)[id].group) close(*group);
  return (*this)[id].view ? *(*this)[id].view : memory_of(id);
}

View Fusion::memory_of(ValueId id) {
  if (Group* group = (*this)[id].group) close(*group);
  const std::optional<View>& view = (*this)[id].view;
  if (view && view->buffer != BufferId::none && view->dtype == graph_[id].dtype) return *view;
  // The value keeps its source: it may belong to a block around this one, and outlive the copy.
  View copy = writer_.allocate(graph_[id]);
  copy_now(id, graph_[id].extents, copy);
  return copy;
}

View Fusion::box_of_store(const Node& store) const {
  View memory = *(*this)[store.tensor("x")].view;
  memory.box = &store;
  return box_view(exprs_, std::move(memory), store);
}

bool Fusion::is_in_use(const View& view) {
  const auto holds_value = [&](ValueId id) {
    return liveness_.is_live(id) && (*this)[id].view && may_overlap(exprs_, *(*this)[id].view, view);
  };
  const auto is_touched = [&](const Group& group) { return touches(exprs_, group, view); };
  return std::ranges::any_of(viewers_[view.buffer], holds_value) || std::ranges::any_of(open_, is_touched);
}

void Fusion::copy_now(ValueId id, const Extents& extents, const View& target) {
  store(id, extents, target);
  prepare_read(target);
}

void Fusion::store(ValueId id, const Extents& extents, const View& target) {
  const View output = squeezed(exprs_, target);
  const bool is_one_to_one = fits_unstretched(exprs_, graph_[id].extents, extents);
  const auto is_in_place = [&] {
    const std::optional<View>& view = (*this)[id].view;
    return view && is_one_to_one && squeezed(exprs_, *view).is_same_as(output);
  };
  if (Group* group = (*this)[id].group; group != nullptr && !(is_one_to_one && can_store(*group, output)))
    close(*group);
  if (is_in_place()) return;

  close_users(target, id);
  if (is_in_place()) return;
  // A copy between overlapping views goes by way of other memory, as `id` is then among the values rescued.
  rescue_values(target, id);
  Group& group = (*this)[id].group != nullptr ? *(*this)[id].group : open_group(extents);
  group.outputs.push_back({term_of(id, extents, group), output});
}

void Fusion::prepare_read(const View& view) {
  const auto writes_it = [&](const Group& group) {
    return std::any_of(group.outputs.begin(), group.outputs.end(),
                       [&](const Output& output) { return may_overlap(exprs_, output.view, view); });
  };
  for (auto group = open_.begin(); (group = std::find_if(open_.begin(), open_.end(), writes_it)) != open_.end();) {
    close(*group);
  }
}

void Fusion::prepare_write(const View& view) {
  close_users(view, ValueId::none);
  rescue_values(view, ValueId::none);
}

void Fusion::close_users(const View& view, ValueId stored) {
  const auto must_close = [&](const Group& group) {
    if (stored != ValueId::none && &group == (*this)[stored].group) return false;
    return touches(exprs_, group, view);
  };
  for (auto group = open_.begin(); (group = std::find_if(open_.begin(), open_.end(), must_close)) != open_.end();) {
    close(*group);
  }
}

void Fusion::rescue_values(const View& view, ValueId stored) {
  for (const ValueId id : std::exchange(viewers_[view.buffer], {})) {
    const std::optional<View>& old_view = (*this)[id].view;
    if (!(liveness_.is_needed_later(id) || id == stored) || old_view->buffer != view.buffer) continue;
    if (!may_overlap(exprs_, *old_view, view)) {
      viewers_[view.buffer].push_back(id);
      continue;
    }
    View copy = writer_.allocate(graph_[id]);
    Group group{.extents = squeezed(exprs_, copy).extents(), .cause = writer_.node};
    group.outputs.push_back({term_of(id, graph_[id].extents, group), squeezed(exprs_, copy)});
    emit_step(writer_, group);
    define(id, {std::move(copy)});
  }
}

void Fusion::close(Group& group) {
  for (auto next = open_.begin(); writer_.options.horizontal_fusion && next != open_.end();) {
    if (Group& other = *next++; is_sibling(group, other)) merge(group, other);
  }
  for (const ValueId id : group.members) {
    const Term* term = (*this)[id].term;
    const bool is_quantized = group.quantization && group.quantization->value == id;
    const bool is_kept = is_quantized ? liveness_.is_needed_later(id) : liveness_.is_live(id);
    const DimOrder order = is_kept ? order_of(id) : DimOrder();
    define(id, {});
    if (!is_kept) continue;
    auto output =
        std::find_if(group.outputs.begin(), group.outputs.end(), [&](const Output& o) { return o.term == term; });
    if (output == group.outputs.end())
      output = group.outputs.insert(output, {term, squeezed(exprs_, make_home(id, order))});
    define(id, {unsqueezed(exprs_, output->view, valid_extents(graph_[id].extents))});
  }
  if (!group.outputs.empty() || group.quantization) emit_step(writer_, group);
  open_.remove_if([&](const Group& candidate) { return &candidate == &group; });
}

void Fusion::close_all() {
  while (!open_.empty()) close(open_.front());
}

}  // namespace tilery::detail
