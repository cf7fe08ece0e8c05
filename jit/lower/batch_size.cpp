#include "jit/lower/batch_size.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "jit/lower/vector_work.hpp"

namespace tilery::detail {
namespace {

/// What a step should cover in a batch: enough to hide its call, and so little that its operands stay in cache.
constexpr std::int64_t batch_elements = 4096;

/// A step in an inner serial loop is called again and again, so it should cover this much each time,
constexpr std::int64_t serial_elements = 2048;
/// unless that leaves fewer tasks than this.
constexpr std::int64_t least_tasks = 16;

constexpr std::int64_t most_own_bytes = 256 << 10;
constexpr std::int64_t most_iterations = 1 << 30;

/// Measures the first iteration of a loop. All counts stop at a limit, so none overflows.
class BodySize {
 public:
  BodySize(Plan& plan, const LoopNest& nest) : plan_(plan), exprs_(plan.graph->exprs) {
    counters.push_back(nest.loops[0]->blocks[0].int_parameters[0]);
    visit(nest.body, one_, false);
  }

 private:
  Plan& plan_;
  ExprPool& exprs_;
  Expr one_ = exprs_.constant(1);

 public:
  std::vector<Expr> counters, counts;
  Expr elements = one_;               ///< The most that one step covers, over all of its calls.
  std::optional<Expr> serial_call{};  ///< The most that it covers in one iteration of an inner serial loop.
  std::int64_t bounded_call = 1;      ///< The same for any step, as far as bounds show it.
  Expr own_bytes = one_;
  std::int64_t bounded_own_bytes = 1;

 private:
  Expr times(Expr count, Expr factor) {
    const Expr limit = exprs_.constant(batch_elements);
    return exprs_.min(exprs_.mul(count, exprs_.max(exprs_.min(factor, limit), one_)), limit);
  }

  void visit(const Statements& statements, Expr calls, bool is_serial) {
    for (const Statement& statement : statements) {
      if (const auto* run = statement.as<RunStep>()) {
        for (const Access& operand : plan_.steps[run->step].operands) add_operand(operand.view, calls, is_serial);
      } else if (const auto* allocate = statement.as<Allocate>()) {
        own_bytes = exprs_.add(own_bytes, exprs_.min(allocate->bytes, exprs_.constant(most_own_bytes)));
        bounded_own_bytes += std::clamp<std::int64_t>(plan_[allocate->buffer].max_bytes, 0, most_own_bytes);
      } else if (const auto* nest = statement.as<LoopNest>()) {
        add_loop(*nest, calls, is_serial);
      } else {
        for (const Statements* body : statement.bodies()) visit(*body, calls, is_serial);
      }
    }
  }

  void add_loop(const LoopNest& nest, Expr calls, bool is_serial) {
    for (const Node* loop : nest.loops) {
      counters.push_back(loop->blocks[0].int_parameters[0]);
      calls = times(calls, loop->get<Extent>("trips").valid);
    }
    if (nest.batch) counts.push_back(nest.batch->count);
    visit(nest.body, calls, is_serial || !nest.is_parallel);
  }

  void add_operand(const View& view, Expr calls, bool is_serial) {
    Expr size = one_;
    std::int64_t bound = 1;
    for (const Expr extent : view.extents()) {
      if (std::ranges::count(counts, extent) > 0) continue;
      size = times(size, extent);
      bound = std::min(bound * std::clamp<std::int64_t>(exprs_.upper_bound(extent).value_or(1), 1, batch_elements),
                       batch_elements);
    }
    if (!seen_.emplace(size, calls).second) return;
    bounded_call = std::max(bounded_call, bound);
    elements = exprs_.max(elements, times(size, calls));
    if (is_serial) serial_call = exprs_.max(serial_call.value_or(one_), size);
  }

  std::set<std::pair<Expr, Expr>> seen_;
};

/// Whether the body, but for its checks, is one step that can share its work among the cores itself.
bool is_one_step(const Plan& plan, const Statements& body) {
  const auto is_check = [](const Statement& statement) { return statement.as<Check>() != nullptr; };
  if (!std::all_of(body.begin(), body.end() - 1, is_check)) return false;
  if (const auto* nest = body.back().as<LoopNest>()) return nest->batch && nest->batch->takes_all;
  const auto* run = body.back().as<RunStep>();
  const VectorWork* work = run != nullptr ? plan.steps[run->step].work.get() : nullptr;
  return work != nullptr && work->order == VectorWork::Order::none;
}

Expr parallel_size(ExprPool& exprs, const BodySize& body, Expr trips) {
  const auto share = [&](std::int64_t total, Expr each) { return exprs.floor_div(exprs.constant(total), each); };
  Expr size = share(batch_elements, body.elements);
  if (body.serial_call) {
    const Expr per_task = exprs.floor_div(trips, exprs.constant(least_tasks));
    size = exprs.max(size, exprs.min(share(serial_elements, *body.serial_call), per_task));
  }
  size = exprs.min(size, exprs.constant(most_own_bytes / body.bounded_own_bytes));
  return exprs.max(exprs.min(size, share(most_own_bytes, body.own_bytes)), exprs.constant(1));
}

}  // namespace

std::optional<Batch> size_batch(Plan& plan, const LoopNest& nest) {
  ExprPool& exprs = plan.graph->exprs;
  const Expr trips = nest.loops[0]->get<Extent>("trips").valid;
  BodySize body(plan, nest);
  Batch batch{.size = nest.is_parallel ? parallel_size(exprs, body, trips) : exprs.constant(most_iterations),
              .counters = std::move(body.counters),
              .inner_counts = std::move(body.counts),
              .takes_all = nest.is_parallel && is_one_step(plan, nest.body)};
  const std::int64_t most_trips = exprs.upper_bound(trips).value_or(most_iterations);
  const std::int64_t most = std::min(exprs.upper_bound(batch.size).value(), most_trips);
  // Even in a serial loop of one trip, the steps may become one program.
  if (most < (nest.is_parallel ? 2 : 1) || body.bounded_call == batch_elements) return std::nullopt;
  batch.count = exprs.symbol("batch", {1, static_cast<long double>(batch.takes_all ? most_trips : most)});
  return batch;
}

}  // namespace tilery::detail
