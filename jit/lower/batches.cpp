#include "jit/lower/batches.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "dsl/structure.hpp"
#include "jit/graph/walk.hpp"
#include "jit/lower/batch_size.hpp"
#include "jit/lower/drift.hpp"
#include "jit/lower/repeated_body.hpp"
#include "jit/lower/sequence_step.hpp"
#include "jit/lower/vector_work.hpp"

namespace tilery::detail {
namespace {

Expr counter_of(const Node& loop) { return loop.blocks[0].int_parameters[0]; }

/// Calls `visit` for each `Allocate`, which it may change.
template <class Visit>
void for_each_allocation(Statements& statements, const Visit& visit) {
  for (Statement& statement : statements) {
    if (auto* allocate = std::get_if<Allocate>(&statement)) visit(*allocate);
    for (Statements* body : statement.bodies()) for_each_allocation(*body, visit);
  }
}

std::set<Expr> symbols_defined_in(const Statements& body) {
  std::set<Expr> symbols;
  for_each_statement(body, [&](const Statement& statement) {
    const auto* nest = statement.as<LoopNest>();
    if (nest == nullptr) return;
    for (const Node* loop : nest->loops) symbols.insert(counter_of(*loop));
    if (!nest->batch) return;
    symbols.insert(nest->batch->count);
    for (const Batch::Slope& slope : nest->batch->slopes) symbols.insert(slope.symbol);
  });
  return symbols;
}

/// Works out a loop's batch in full before it changes anything.
class Batcher {
 public:
  Batcher(Plan& plan, LoopNest& nest)
      : plan_(plan),
        exprs_(plan.graph->exprs),
        nest_(nest),
        drift_(exprs_, counter_of(*nest.loops[0]), symbols_defined_in(nest.body)) {}

  [[nodiscard]] bool prepare() {
    bool qualifies = true;
    for_each_statement(nest_.body, [&](const Statement::variant& statement) {
      qualifies = qualifies && std::visit([&](const auto& kind) { return this->admit(kind); }, statement);
    });
    if (!qualifies || !has_vector_work_ || !(nest_.is_parallel || can_join_steps())) return false;
    std::optional<Batch> sized = size_batch(plan_, nest_);
    if (!sized) return false;
    batch_ = std::move(*sized);
    batch_.steady = drift_.steady();
    batch_.slopes = drift_.slopes();
    return true;
  }

  void apply() {
    for (const auto& [number, slopes] : slopes_) {
      Step& step = plan_.steps[number];
      if (step.work == nullptr) step.body = repeated_body(step);
      const auto place = static_cast<std::ptrdiff_t>(step.work != nullptr ? step.work->first_dim() : 0);
      for (std::size_t i = 0; i < slopes.size(); ++i) {
        std::vector<View::Dim>& dims = step.operands[i].view.dims;
        dims.insert(dims.begin() + place, {batch_.count, slopes[i]});
      }
    }
    nest_.is_parallel ? multiply_buffers() : join_steps();
    nest_.batch = std::move(batch_);
  }

 private:
  // A symbol that the body sets can differ from one iteration to the next in any way.
  static bool admit(const Item& /*item*/) { return false; }
  static bool admit(const Assign& /*assign*/) { return false; }
  static bool admit(const Overlap& /*overlap*/) { return false; }

  bool admit(const Check& check) { return drift_.hold(check.node->get<Extent>("condition").valid); }

  bool admit(const Choice& choice) {
    return nest_.is_parallel && drift_.hold(choice.node->get<Extent>("predicate").valid);
  }

  bool admit(const LoopNest& inner) {
    const auto holds_trips = [&](const Node* loop) { return drift_.hold(loop->get<Extent>("trips").valid); };
    return nest_.is_parallel && std::ranges::all_of(inner.loops, holds_trips);
  }

  // Both sides of a branch allocate its result.
  bool admit(const Allocate& allocate) {
    return own_bytes_.emplace(allocate.buffer, allocate.bytes).first->second == allocate.bytes &&
           drift_.hold(allocate.bytes);
  }

  bool admit(const RunStep& run) {
    const Step& step = plan_.steps[run.step];
    // A routine gains little itself, but lets the vector steps beside it take a batch.
    if (step.work == nullptr && (!nest_.is_parallel || step.kind == Step::Kind::matmul)) return false;
    has_vector_work_ |= step.work != nullptr;
    for (const auto& [view, use] : step.operands) {
      std::optional<Expr> slope = drift_.slope_of(view);
      if (!slope || view.rank() == max_step_rank) return false;
      if (const auto own = own_bytes_.find(view.buffer); nest_.is_parallel && own != own_bytes_.end()) {
        slope = exprs_.add(*slope, exprs_.floor_div(own->second, exprs_.constant(view.element_bytes())));
      }
      if (nest_.is_parallel && use != Use::read && exprs_.is(*slope, 0)) return false;  // A false `.parallel`.
      slopes_[run.step].push_back(*slope);
    }
    return true;
  }

  /// The one step has one line to blame and one scope, and comes after all checks.
  [[nodiscard]] bool can_join_steps() const {
    const auto scope_of = [&](const Step& step) { return plan_.graph->contexts[step.context].super_kernel; };
    const bool is_last_and_alone = slopes_.size() == 1 && nest_.body.back().as<RunStep>() != nullptr;
    return std::ranges::all_of(slopes_, [&](const auto& entry) {
      const Step& step = plan_.steps[entry.first];
      return (is_last_and_alone || !step.work->can_fail) && scope_of(step) == scope_of(plan_.steps.back());
    });
  }

  void multiply_buffers() {
    for_each_allocation(nest_.body,
                        [&](Allocate& allocate) { allocate.bytes = exprs_.mul(allocate.bytes, batch_.count); });
    for (const auto& own : own_bytes_) {
      std::int64_t& max_bytes = plan_.buffers[index_of(own.first)].max_bytes;
      if (max_bytes != no_bound) max_bytes *= exprs_.upper_bound(batch_.count).value();
    }
  }

  void join_steps() {
    const int first = slopes_.begin()->first;
    std::vector<Step> steps(std::make_move_iterator(plan_.steps.begin() + first),
                            std::make_move_iterator(plan_.steps.end()));
    plan_.steps.resize(first);
    std::erase_if(nest_.body, [](const Statement& statement) { return statement.as<RunStep>() != nullptr; });
    Step sequence = join_in_sequence(std::move(steps));
    std::set<BufferId> own;
    for (const auto& entry : own_bytes_) own.insert(entry.first);
    std::optional<Chain> chain = chain_parts(exprs_, sequence, own);
    if (!chain || exprs_.is(chain->condition, 1)) {
      nest_.body.push_back(add_step(std::move(chain ? chain->step : sequence)));
      return;
    }
    const auto cond = std::make_shared<const Node>(
        Node{.op = &cond_op, .args = {Extent{chain->condition}}, .where = sequence.where, .context = sequence.context});
    nest_.body.emplace_back(
        Choice{cond.get(), {add_step(std::move(chain->step))}, {add_step(std::move(sequence))}, cond});
  }

  Statement add_step(Step step) {
    plan_.steps.push_back(std::move(step));
    return RunStep{static_cast<int>(plan_.steps.size()) - 1};
  }

  Plan& plan_;
  ExprPool& exprs_;
  LoopNest& nest_;
  Drift drift_;
  std::map<BufferId, Expr> own_bytes_;       ///< The buffers that the body allocates.
  std::map<int, std::vector<Expr>> slopes_;  ///< For each step, the new stride of each operand.
  bool has_vector_work_ = false;
  Batch batch_{};
};

}  // namespace

void batch_iterations(Plan& plan, LoopNest& nest) {
  Batcher batcher(plan, nest);
  try {
    if (!batcher.prepare()) return;
  } catch (const Error&) {
    return;  // The analysis overflowed, on bounds such as INT64_MAX.
  }
  batcher.apply();
}

}  // namespace tilery::detail
