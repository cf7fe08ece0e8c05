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

/// Makes one program of the parts of a sequence, if each element depends on no other but itself.
void chain_parts(ExprPool& exprs, Step& step) {
  lanes::Dataflow chain;
  std::vector<Access> distinct;
  auto operand = step.operands.begin();
  for (const VectorWork::Part& part : step.work->parts) {
    if (part.reduces || operand->view.extents() != step.operands[0].view.extents()) return;
    std::vector<int> numbers;
    for (const VectorOperand& declared : part.flow.operands) {
      const Access& access = *operand++;
      const auto same = std::ranges::find_if(distinct, [&](const Access& a) { return a.view.is_same_as(access.view); });
      numbers.push_back(static_cast<int>(same - distinct.begin()));
      if (same == distinct.end()) {
        distinct.push_back(access);
        chain.operands.push_back(declared);
      } else if (same->use != access.use) {
        same->use = Use::update;
      }
    }
    if (!lanes::append_flow(chain, part.flow, numbers)) return;
  }
  for (auto first = distinct.begin(); first != distinct.end(); ++first) {
    if (!std::all_of(first + 1, distinct.end(), [&](const Access& a) { return stay_apart(exprs, *first, a); })) return;
  }
  step.operands = std::move(distinct);
  step.work->parts = {{std::move(chain), false}};
  step.work->order = VectorWork::Order::recurrence;
}

template <class Item>
void move_to_end(std::vector<Item>& list, std::vector<Item>& more) {
  std::ranges::move(more, std::back_inserter(list));
}

}  // namespace

Step join_in_sequence(ExprPool& exprs, std::vector<Step> steps) {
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
  chain_parts(exprs, joined);
  return joined;
}

}  // namespace tilery::detail
