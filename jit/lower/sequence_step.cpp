#include "jit/lower/sequence_step.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "jit/lower/vector_work.hpp"
#include "jit/vector/rework.hpp"

namespace tilery::detail {
namespace {

/// Whether no iteration writes through one of two different views what any iteration touches through the other.
bool stay_apart(ExprPool& exprs, const Access& a, const Access& b) {
  if (a.view.buffer != b.view.buffer || (a.use == Use::read && b.use == Use::read)) return true;
  const auto stands_still = [&](const Access& access) { return exprs.is(access.view.dims[0].stride, 0); };
  return stands_still(a) && stands_still(b) && !may_overlap(exprs, a.view, b.view);
}

/// Whether two views are the same, or may turn out so.
bool may_be_same(const View& a, const View& b) {
  if (a.buffer != b.buffer || a.dtype != b.dtype || a.offset != b.offset) return false;
  return a.is_same_as(b) || (a.buffer != BufferId::none && a.extents() != b.extents());
}

/// The operands of a chain, each once, and what it takes for them to stand for those of the parts.
class ChainOperands {
 public:
  ChainOperands(ExprPool& exprs, const View& model) : exprs_(exprs), extents_(model.extents()) {}

  int number_of(const Access& access) {
    const auto same = std::ranges::find_if(list, [&](const Access& a) { return may_be_same(a.view, access.view); });
    const auto number = static_cast<int>(same - list.begin());
    if (same == list.end()) list.push_back(access);
    if (list[number].use != access.use) list[number].use = Use::update;
    for (std::size_t dim = 0; dim < extents_.size(); ++dim) {
      require_equal(access.view.dims[dim].extent, extents_[dim]);
      require_equal(access.view.dims[dim].stride, list[number].view.dims[dim].stride);
      list[number].view.dims[dim].extent = extents_[dim];
    }
    return number;
  }

  [[nodiscard]] bool all_stay_apart() const {
    for (auto one = list.begin(); one != list.end(); ++one) {
      const auto is_apart = [&](const Access& other) { return stay_apart(exprs_, *one, other); };
      if (!std::all_of(one + 1, list.end(), is_apart)) return false;
    }
    return true;
  }

  [[nodiscard]] Expr condition() const {
    Expr all = exprs_.constant(1);
    for (const Expr equality : equalities_) all = exprs_.min(all, equality);
    return all;
  }

  std::vector<Access> list;

 private:
  void require_equal(Expr a, Expr b) { equalities_.insert(exprs_.equal(a, b)); }

  ExprPool& exprs_;
  std::vector<Expr> extents_;
  std::set<Expr> equalities_;
};

template <class Item>
void move_to_end(std::vector<Item>& list, std::vector<Item>& more) {
  std::ranges::move(more, std::back_inserter(list));
}

}  // namespace

Step join_in_sequence(std::vector<Step> steps) {
  const auto op_count = [](const Step& step) { return step.ops.size(); };
  const Step& main = *std::ranges::max_element(steps, {}, op_count);
  Step joined{.where = main.where, .context = main.context, .work = std::make_shared<VectorWork>()};
  joined.work->order = VectorWork::Order::sequence;
  joined.work->task_elements = main.work->task_elements;
  for (Step& step : steps) {
    move_to_end(joined.ops, step.ops);
    move_to_end(joined.operands, step.operands);
    move_to_end(joined.from_other_scopes, step.from_other_scopes);
    move_to_end(joined.work->parts, step.work->parts);
    joined.work->can_fail |= step.work->can_fail;
  }
  return joined;
}

std::optional<Chain> chain_parts(ExprPool& exprs, const Step& sequence, const std::set<BufferId>& own) {
  // Constant extents make better code.
  const auto constants = [&](const Access& access) {
    return std::ranges::count_if(access.view.extents(), [&](Expr e) { return exprs.as_constant(e).has_value(); });
  };
  const View& model = std::ranges::max_element(sequence.operands, {}, constants)->view;
  ChainOperands operands(exprs, model);
  lanes::Dataflow flow;
  auto next = sequence.operands.begin();
  for (const VectorWork::Part& part : sequence.work->parts) {
    if (part.reduces || next->view.rank() != model.rank()) return std::nullopt;
    std::vector<int> numbers(part.flow.operands.size());
    for (int& number : numbers) number = operands.number_of(*next++);
    if (!lanes::append_flow(flow, part.flow, numbers)) return std::nullopt;
  }
  if (exprs.is(operands.condition(), 0) || !operands.all_stay_apart()) return std::nullopt;
  for (const Access& operand : operands.list) flow.operands.push_back({operand.view.dtype});
  // The later parts have these values at hand.
  const auto is_needless = [&](const VectorProgram::Store& store) {
    return own.contains(operands.list[flow.nodes[store.node].stream].view.buffer);
  };
  if (!std::ranges::all_of(flow.stores, is_needless)) std::erase_if(flow.stores, is_needless);

  Chain chain{sequence, operands.condition()};
  chain.step.operands = std::move(operands.list);
  chain.step.work = std::make_shared<VectorWork>(*sequence.work);
  chain.step.work->parts = {{std::move(flow), false}};
  chain.step.work->order = VectorWork::Order::recurrence;
  return chain;
}

}  // namespace tilery::detail
