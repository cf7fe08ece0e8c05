#include "jit/backends/x86/vector_registers.hpp"

#include <algorithm>
#include <climits>
#include <tuple>

#include "dsl/error.hpp"

namespace tilery::detail::lanes {
namespace {

constexpr int max_copies = RegisterPlan::max_copies;

/// The most that one node can hold at once, and what it usually needs beside the live values.
constexpr int least_unpinned = 6;
constexpr int usual_temporaries = 4;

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

RegisterPlan plan_registers(const Loop& loop, int vector_count, int lanes, int rows) {
  RegisterPlan plan;
  if (loop.usual_inner_count <= max_copies * lanes) plan.usual_vectors = (loop.usual_inner_count + lanes - 1) / lanes;
  if (plan.usual_vectors > 0) {
    plan.held_streams = loop.carried_streams;
    plan.held_streams.resize(std::min<std::size_t>(plan.held_streams.size(), vector_count / 2 / plan.usual_vectors));
  }
  plan.available = vector_count -= static_cast<int>(plan.held_streams.size()) * plan.usual_vectors;
  int work = 0;
  for (int id = loop.body_begin; id < loop.size(); ++id) {
    const Node& node = loop.nodes[id];
    if (node.op == Op::reduce && static_cast<int>(plan.pinned.size()) < vector_count / 4) plan.pinned.push_back(id);
    const bool goes_by_lane = node.op == Op::call && !function_of(node).skips_zeros;
    work += goes_by_lane ? 4096 : 1;
  }
  // A long body hides the latency of one accumulator.
  const int reductions = static_cast<int>(plan.pinned.size());
  const auto accumulators = [&] { return rows > 1 ? rows : (work < 16 * reductions ? plan.copies : 1); };
  const int live = most_live_values(loop);
  const auto spare = [&] {
    return vector_count - std::max(least_unpinned, plan.copies * live + usual_temporaries) -
           reductions * accumulators();
  };
  // Values that wait long are cheap to spill, so up to a point more copies are better than fewer spills.
  plan.copies = work >= 4096 || live > vector_count ? 1 : (live * max_copies > 2 * vector_count ? 2 : max_copies);
  // The usual run has no use for more copies than vectors, but it has for their registers.
  while (plan.usual_vectors > 0 && plan.copies / 2 >= plan.usual_vectors && reductions > 0) plan.copies /= 2;
  while (plan.copies > 1 && reductions * accumulators() > vector_count / 2) plan.copies /= 2;
  if (rows > 1) plan.copies = max_copies;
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
      available_(plan.available),
      unpinned_(plan.available) {
  holders_.fill(none);
  for (int node = 0; node < loop.size(); ++node) {
    for_each_argument(loop.nodes[node], [&](int argument) { uses_.emplace_back(argument, node); });
  }
  std::sort(uses_.begin(), uses_.end());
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

void VectorRegisters::start(int node, int copy, int copies) {
  copies_ = copies;
  node_ = node;
  copy_ = copy;
}

int VectorRegisters::value_of(int node) const {
  if (node < loop_.body_begin) return node * max_copies;
  return node * max_copies + (loop_.nodes[node].op == Op::reduce ? copy_ % accumulators_ : copy_);
}

Vector VectorRegisters::load(int value) {
  int& index = values_[value].index;
  if (index == none) {
    const Vector loaded = temporary();
    code_.vmovaps(loaded, code_.ptr[*values_[value].home]);
    if (value / max_copies == node_) return loaded;  // An accumulator without a register.
    holders_[index = loaded.getIdx()] = value;
  }
  locked_ |= 1U << index;
  return code_.vector(index);
}

// Loads can be the bottleneck, so the copies share one if there is room.
AnyOperand VectorRegisters::operand(int value) {
  const auto is_spare = [&](int holder) { return holder == none || values_[holder].lasts; };
  const auto has_room = [&] { return std::count_if(holders_.begin(), holders_.begin() + unpinned_, is_spare) > 2; };
  const bool is_worth_loading = values_[value].lasts && copy_ + 1 < copies_ && has_room();
  if (values_[value].index != none || is_worth_loading) return AnyOperand(load(value));
  return AnyOperand(code_.ptr[*values_[value].home]);
}

Vector VectorRegisters::in_register(int node) { return load(value_of(node)); }
AnyOperand VectorRegisters::anywhere(int node) { return operand(value_of(node)); }

AnyOperand VectorRegisters::table(const std::vector<std::uint32_t>& words) {
  const auto [entry, is_new] = tables_.try_emplace(words, static_cast<int>(values_.size()));
  if (is_new) values_.push_back({.home = code_.table(words), .lasts = true});
  values_[entry->second].wanted_by = node_;
  return operand(entry->second);
}

Vector VectorRegisters::temporary() {
  const int index = cheapest_register();
  if (holders_[index] != none) spill(index);
  locked_ |= 1U << index;
  return code_.vector(index);
}

Vector VectorRegisters::overwritable(int node) {
  const bool accumulates = node == node_ && values_[value_of(node)].index != none;
  if (accumulates || dies(node)) return in_register(node);
  const AnyOperand original =
      is_in_register(node) ? anywhere(node) : AnyOperand(code_.ptr[*values_[value_of(node)].home]);
  const Vector copy = temporary();
  code_.vmovaps(copy, original);
  return copy;
}

/// In the order in which the copies of nodes are emitted.
int VectorRegisters::next_use(int value) const {
  const int node = value / max_copies;
  if (node >= loop_.size()) return values_[value].wanted_by == node_ ? node_ * max_copies + copy_ : INT_MAX - 1;
  const int copy = node < loop_.body_begin ? copy_ : value % max_copies;
  const auto use = std::lower_bound(uses_.begin(), uses_.end(), std::pair(node, copy < copy_ ? node_ + 1 : node_));
  return use == uses_.end() || use->first != node ? INT_MAX : use->second * max_copies + copy;
}

/// A free one, or else the one that is needed last, among those that need no store if there are any.
int VectorRegisters::cheapest_register() const {
  for (int index = 0; index < unpinned_; ++index) {
    if ((locked_ >> index & 1) == 0 && holders_[index] == none) return index;
  }
  int best = none;
  std::pair<bool, int> best_gain;
  for (int index = 0; index < unpinned_; ++index) {
    if ((locked_ >> index & 1) != 0) continue;
    const int use = next_use(holders_[index]);
    const std::pair gain(values_[holders_[index]].home && use / max_copies > node_, use);
    if (best == none || gain > best_gain) std::tie(best, best_gain) = std::pair(index, gain);
  }
  if (best == none) throw Error("internal error: one vector primitive needs more than {} registers", unpinned_);
  return best;
}

void VectorRegisters::drop_copies() {
  for (int index = 0; index < unpinned_; ++index) {
    if (holders_[index] != none && values_[holders_[index]].lasts) spill(index);
  }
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
