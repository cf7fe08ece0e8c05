#include "runtime/checked/gaps.hpp"

#include <algorithm>
#include <utility>

#include "dsl/indexing.hpp"
#include "dsl/structure.hpp"
#include "jit/graph/walk.hpp"
#include "jit/lower/op_table.hpp"
#include "runtime/verify/reference_table.hpp"

namespace tilery::detail {
namespace {

/// 0 if there is none.
std::int64_t first_gap(const Array& mask) {
  const Array dense = mask.contiguous();
  const std::span<const std::int64_t> entries = flat<const std::int64_t>(dense);
  const auto gap = std::ranges::find_if(entries, [](std::int64_t entry) { return entry != 0; });
  return gap == entries.end() ? 0 : *gap;
}

bool only_moves_x(const Node& node) { return is_view(node) || moves_by_index(node); }

std::string use_by(const Node& node) { return message("the {} at {} uses", node.op->name, node.where); }

}  // namespace

bool moves_by_index(const Node& node) {
  return node.is(gather_op) || node.is(index_select_op) || node.is(scatter_op) || node.is(index_copy_op);
}

std::string element_name(const Graph& graph, ValueId memory, const Sizes& shape, std::int64_t position) {
  std::string maker;
  for_each_node(graph.body, [&](const Node& node) {
    if (node.is(empty_op) && node.results[0] == memory) maker = to_text(node.where);
  });
  const Sizes index = index_at(shape, position);
  return maker.empty() ? graph[memory].name + to_text(index)
                       : message("element {} of the scratch tensor made at {}", index, maker);
}

void Gaps::set(ValueId id, const Array& mask, std::shared_ptr<const GappedRead> read) {
  if (first_gap(mask) == 0) return clear(id);
  masks_.set(id, mask);
  reads_[id] = std::move(read);
}

void Gaps::clear(ValueId id) {
  if (!is_empty() && reads_.erase(id) != 0) masks_.set(id, std::nullopt);
}

void Gaps::assign(std::span<const ValueId> targets, std::span<const ValueId> sources) {
  if (is_empty()) return;
  std::vector<std::pair<Array, std::shared_ptr<const GappedRead>>> taken(sources.size());
  for (std::size_t i = 0; i < sources.size(); ++i) {
    if (has(sources[i])) taken[i] = {masks_[sources[i]], reads_.at(sources[i])};
  }
  for (std::size_t i = 0; i < targets.size(); ++i) {
    taken[i].second ? set(targets[i], taken[i].first, taken[i].second) : clear(targets[i]);
  }
}

bool Gaps::needs_index(const Node& node) const { return moves_by_index(node) && has(node.tensor("x")); }

void Gaps::check_operands(const Node& node) const {
  const std::vector<ValueId> inputs = node.inputs();
  for (std::size_t i = only_moves_x(node) ? 1 : 0; i < inputs.size(); ++i) {
    if (has(inputs[i])) require_none(inputs[i], use_by(node));
  }
}

void Gaps::follow(const Node& node, const Array* index) {
  if (!only_moves_x(node) || !has(node.tensor("x"))) {
    for (const ValueId result : node.results) clear(result);
    return;
  }
  const OpCall op = call(node);
  std::vector<Array> masks;
  if (node.is(window_op)) {
    masks = {op.box()};
  } else {
    masks = is_view(node) ? evaluate_op(op) : std::vector{indexed_mask(node, *index)};
  }
  for (std::size_t i = 0; i < masks.size(); ++i) set(node.results[i], masks[i], reads_.at(node.tensor("x")));
}

Array Gaps::indexed_mask(const Node& node, const Array& index) {
  masks_.set(node.tensor("index"), index);
  const OpCall op = call(node);
  const bool picks = node.is(gather_op) || node.is(index_select_op);
  const Array source = copy_of(op.tensor("x"));
  Array result = picks ? Array::empty(op.shape(), i64) : source;
  auto picked = flat<std::int64_t>(result).begin();
  for_each_target(op, [&](std::int64_t target) {
    std::int64_t& entry = flat<std::int64_t>(source)[target];
    picks ? * picked++ = entry : entry = 0;
  });
  return result;
}

void Gaps::require_none(ValueId id, const std::string& use) const {
  if (has(id)) report(id, first_gap(masks_[id]), use);
}

void Gaps::store(const Node& node, const Area& area, Shadow& memory) const {
  const ValueId value = node.tensor("value");
  const Array own = memory.gaps(area);
  if (reads_.at(value)->window->tensor("x") != node.tensor("x") || masks_[value].size() != own.size()) {
    if (own.size() != 0) require_none(value, use_by(node));
    return;
  }
  const Array stored = masks_[value].contiguous();
  const std::span<const std::int64_t> gaps = flat<const std::int64_t>(stored);
  for (std::size_t i = 0; i < gaps.size(); ++i) {
    if (gaps[i] != 0 && gaps[i] != flat<const std::int64_t>(own)[i]) report(value, gaps[i], use_by(node));
  }
  memory.mark_written_except(area, gaps);
}

void Gaps::report(ValueId id, std::int64_t gap, const std::string& use) const {
  const GappedRead& read = *reads_.at(id);
  throw Error(read.window->where, "read of memory never written: {}{}, which {}",
              element_name(graph_, read.window->tensor("x"), read.memory_shape, gap - 1), read.iterations, use);
}

}  // namespace tilery::detail
