#include "jit/x86/vector_registers.hpp"

#include <algorithm>

#include "dsl/error.hpp"

namespace tilery::detail::lanes {
namespace {

constexpr int max_copies = RegisterPlan::max_copies;

/// The most that one node can hold at once, and what it usually needs beside the live values.
constexpr int least_unpinned = 6;
constexpr int usual_temporaries = 2;

int most_live_values(const Loop& loop) {
  std::vector<int> deaths(loop.nodes.size());
  const std::vector<int> last_uses = loop.last_uses();
  int live = 0;
  int most = 1;
  for (int id = loop.body_begin; id < loop.size(); ++id) {
    live -= deaths[id];
    if (last_uses[id] == none) continue;
    ++deaths[last_uses[id]];
    most = std::max(most, ++live);
  }
  return most;
}

/// The values from outside the body that it uses, the most used first.
std::vector<int> outside_values(const Loop& loop) {
  std::vector<int> uses(loop.body_begin);
  std::vector<int> values;
  for (int id = loop.body_begin; id < loop.size(); ++id) {
    for_each_argument(loop.nodes[id], [&](int argument) {
      if (argument < loop.body_begin && uses[argument]++ == 0) values.push_back(argument);
    });
  }
  std::stable_sort(values.begin(), values.end(), [&](int a, int b) { return uses[a] > uses[b]; });
  return values;
}

}  // namespace

RegisterPlan plan_registers(const Loop& loop, int vector_count) {
  RegisterPlan plan;
  int work = 0;
  for (int id = loop.body_begin; id < loop.size(); ++id) {
    const Node& node = loop.nodes[id];
    if (node.op == Op::reduce && static_cast<int>(plan.pinned.size()) < vector_count / 4) plan.pinned.push_back(id);
    const bool goes_by_lane = node.op == Op::call && !function_of(node).skips_zeros;
    work += goes_by_lane ? 4096 : 1;
  }
  // A long body hides the latency of one accumulator.
  const int reductions = static_cast<int>(plan.pinned.size());
  const auto accumulators = [&] { return work < 16 * reductions ? plan.copies : 1; };
  const int live = most_live_values(loop);
  const auto spare = [&] {
    return vector_count - std::max(least_unpinned, plan.copies * live + usual_temporaries) -
           reductions * accumulators();
  };
  plan.copies = work < 4096 ? max_copies : 1;
  while (plan.copies > 1 && spare() < 0) --plan.copies;
  plan.accumulators = accumulators();
  std::vector<int> outside = outside_values(loop);
  outside.resize(std::clamp<int>(spare(), 0, static_cast<int>(outside.size())));
  plan.pinned.insert(plan.pinned.end(), outside.begin(), outside.end());
  return plan;
}

VectorRegisters::VectorRegisters(VectorAssembler& code, const Loop& loop, const RegisterPlan& plan)
    : code_(code),
      loop_(loop),
      accumulators_(plan.accumulators),
      last_uses_(loop.last_uses()),
      values_(loop.nodes.size() * max_copies),
      unpinned_(code.vector_count) {
  holders_.fill(none);
  for (const int node : plan.pinned) {
    for (int copy = 0; copy < (node < loop.body_begin ? 1 : accumulators_); ++copy) {
      values_[node * max_copies + copy].index = --unpinned_;
      holders_[unpinned_] = node * max_copies + copy;
    }
  }
  for (int node = 0; node < loop.size(); ++node) {
    const Op op = loop.nodes[node].op;
    if (op != Op::constant && op != Op::reduce && last_uses_[node] < loop.section_end(node)) continue;
    for (int copy = 0; copy < (op == Op::reduce ? accumulators_ : 1); ++copy) {
      Value& value = values_[node * max_copies + copy];
      value.lasts = true;
      if (value.index == none)
        value.home = op == Op::constant ? code.constant(loop.nodes[node].immediate) : code.frame_vectors();
      if (value.index != none && op == Op::constant) {
        code.vmovaps(code.vector(value.index), code.ptr[code.constant(loop.nodes[node].immediate)]);
      }
    }
  }
}

void VectorRegisters::start(int node, int copy) {
  node_ = node;
  copy_ = copy;
}

int VectorRegisters::value_of(int node) const {
  if (node < loop_.body_begin) return node * max_copies;
  return node * max_copies + (loop_.nodes[node].op == Op::reduce ? copy_ % accumulators_ : copy_);
}

Vector VectorRegisters::in_register(int node) {
  Value& value = values_[value_of(node)];
  if (value.index != none) {
    locked_ |= 1U << value.index;
    return code_.vector(value.index);
  }
  const Vector loaded = temporary();
  code_.vmovaps(loaded, code_.ptr[*value.home]);
  if (!value.lasts) holders_[value.index = loaded.getIdx()] = value_of(node);
  return loaded;
}

AnyOperand VectorRegisters::anywhere(int node) {
  const Value& value = values_[value_of(node)];
  return value.index != none ? AnyOperand(in_register(node)) : AnyOperand(code_.ptr[*value.home]);
}

Vector VectorRegisters::temporary() {
  const int index = cheapest_register();
  if (holders_[index] != none) spill(index);
  locked_ |= 1U << index;
  return code_.vector(index);
}

bool VectorRegisters::dies_in_register(int node) {
  const Value& value = values_[value_of(node)];
  return value.index != none && !value.lasts && last_uses_[node] == node_;
}

Vector VectorRegisters::overwritable(int node) {
  const bool accumulates = node == node_ && values_[value_of(node)].index != none;
  if (accumulates || dies_in_register(node)) return in_register(node);
  const AnyOperand original = anywhere(node);
  const Vector copy = temporary();
  code_.vmovaps(copy, original);
  return copy;
}

/// A free one, or else the one whose value stays longest.
int VectorRegisters::cheapest_register() const {
  int best = none;
  const auto end_of = [&](int index) { return last_uses_[holders_[index] / max_copies]; };
  for (int index = 0; index < unpinned_; ++index) {
    if ((locked_ >> index & 1) != 0) continue;
    if (holders_[index] == none) return index;
    if (best == none || end_of(index) > end_of(best)) best = index;
  }
  if (best == none) throw Error("internal error: one vector primitive needs more than {} registers", unpinned_);
  return best;
}

void VectorRegisters::spill(int index) {
  Value& value = values_[holders_[index]];
  holders_[index] = value.index = none;
  if (value.home) return;
  if (free_homes_.empty()) free_homes_.push_back(code_.frame_vectors());
  value.home = free_homes_.back();
  free_homes_.pop_back();
  code_.vmovaps(code_.ptr[*value.home], code_.vector(index));
}

void VectorRegisters::release(int node) {
  Value& value = values_[value_of(node)];
  if (value.lasts || last_uses_[node] != node_) return;
  if (value.index != none) holders_[value.index] = none;
  if (value.home) free_homes_.push_back(*value.home);
  value = {};
}

void VectorRegisters::keep(Value& value, const Vector& result) {
  if (!value.lasts) {
    holders_[value.index = result.getIdx()] = value_of(node_);
  } else if (value.index == none) {
    code_.vmovaps(code_.ptr[*value.home], result);
  } else if (value.index != result.getIdx()) {
    code_.vmovaps(code_.vector(value.index), result);
  }
}

void VectorRegisters::finish(const std::optional<Vector>& result) {
  for_each_argument(loop_.nodes[node_], [&](int argument) { release(argument); });
  if (result) keep(values_[value_of(node_)], *result);
  locked_ = 0;
}

}  // namespace tilery::detail::lanes
