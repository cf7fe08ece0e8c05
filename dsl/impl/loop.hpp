#pragma once

#include <algorithm>
#include <set>
#include <utility>

#include "../control.hpp"
#include "../structure.hpp"
#include "../trace.hpp"
#include "linkage.hpp"

namespace tilery::detail {

/// Adds the values of `block` that follow from `sources` to them. Gives whether one is stored or read as an integer.
inline bool spreads_to_effect(const Block& block, std::set<ValueId>& sources) {
  const auto has_source = [&](const std::vector<ValueId>& ids) {
    return std::any_of(ids.begin(), ids.end(), [&](ValueId id) { return sources.contains(id); });
  };
  for (const Node& node : block.nodes) {
    bool follows = has_source(node.inputs());
    for (const Block& inner : node.blocks) {
      while (true) {  // What a loop yields, its next iteration reads.
        if (follows) sources.insert(inner.tensor_parameters.begin(), inner.tensor_parameters.end());
        if (spreads_to_effect(inner, sources)) return true;
        if (follows || !has_source(inner.tensor_yields)) break;
        follows = true;
      }
    }
    if (follows && node.results.empty()) return true;
    if (follows) sources.insert(node.results.begin(), node.results.end());
  }
  return false;
}

/// Whether a loop's body needs a carried tensor for anything but its own next value.
inline bool is_carried_for_others(const Block& body, std::size_t position) {
  std::set<ValueId> sources = {body.tensor_parameters[position]};
  if (spreads_to_effect(body, sources)) return true;
  for (std::size_t other = 0; other < body.tensor_yields.size(); ++other) {
    if (other != position && sources.contains(body.tensor_yields[other])) return true;
  }
  return false;
}

class Loop::State {
 public:
  State(IntOperand start, IntOperand stop, IntOperand step, LoopOptions options, Location where)
      : trace_(Trace::current(where)), builder_(trace_.builder), options_(std::move(options)), where_(where) {
    ExprPool& exprs = builder_.exprs;
    for (const std::int64_t count : options_.unroll) {
      if (count < 1) builder_.fail(where, message("loop: unroll holds {}, but its counts must be positive", count));
    }
    start_ = trace_.read_int(start.binding, where).valid;
    stop_ = trace_.read_int(stop.binding, where).valid;
    step_ = trace_.read_int(step.binding, where).valid;
    const Expr one = exprs.constant(1);
    builder_.require(exprs.less_equal(one, step_), where, "loop: the step or tile size is {}, but must be positive",
                     {step_});
    step_ = exprs.max(step_, one);
    trips_ = builder_.located(where, [&] { return exprs.ceil_div(exprs.sub(stop_, start_), step_); });
  }

  ~State() {
    if (!is_open) return;
    trace_.scopes.abandon();
    trace_.loops.pop_back();
    builder_.close_block();
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  void open() {
    ExprPool& exprs = builder_.exprs;
    outer_context_ = builder_.context;
    trace_.scopes.open(where_);
    builder_.open_block(true);
    is_open = true;
    const Expr counter = exprs.counter(options_.name.empty() ? message("i{}", exprs.size()) : options_.name, trips_);
    index_ = exprs.add(start_, exprs.mul(counter, step_));
    builder_.block().int_parameters = {counter};
    trace_.loops.push_back({options_.name, where_, counter, index_, trips_});
    for (const Carried& carried : carried_) trace_.scopes.assign(*carried.variable, add_parameter(carried));
  }

  void close() {
    is_open = false;
    trace_.loops.pop_back();
    const std::vector<Scopes::Change> changes = trace_.scopes.close();
    std::vector<Scopes::Change> found;
    for (const Scopes::Change& change : changes) {
      const auto is_it = [&](const Carried& carried) { return carried.variable == change.variable; };
      // An unset tensor stays so: the loop may not run, and its first iteration cannot read it.
      const bool is_unset = change.is_tensor && change.before.trace == 0;
      if (!is_unset && std::none_of(carried_.begin(), carried_.end(), is_it)) found.push_back(change);
    }
    // The carried variables were assigned first, so they lead the changes.
    for (std::size_t i = 0; found.empty() && i < carried_.size(); ++i) add_yield(carried_[i], changes[i].after);
    Block body = builder_.close_block();
    builder_.context = outer_context_;
    if (found.empty()) return finish(std::move(body));

    // The body was traced on the first values of these variables, so it is thrown away and traced again.
    if (options_.parallel) builder_.fail(where_, "loop: a parallel loop cannot carry a variable that its body rebinds");
    for (const Scopes::Change& change : found) carry(change);
    open();
  }

  [[nodiscard]] Int index() const { return Int(trace_.bind(Extent{index_})); }

  [[nodiscard]] Slice tile() const {
    ExprPool& exprs = builder_.exprs;
    const Expr stop = exprs.min(exprs.add(index_, step_), stop_);
    const std::int64_t size = exprs.upper_bound(step_).value_or(no_bound);
    return {index(), Int(trace_.bind(Extent{stop})), size};
  }

  bool is_open = false;

 private:
  struct Carried {
    Variable* variable;
    ValueId tensor = ValueId::none;  ///< The first value, of a tensor or else of an integer.
    Expr integer = Expr::none;
    int rebinding = -1;  ///< What the dropped pass assigned to the name of an output.
  };

  void carry(const Scopes::Change& change) {
    if (change.is_tensor) {
      carried_.push_back({.variable = change.variable,
                          .tensor = trace_.read(change.before, where_),
                          .rebinding = trace_.window(change.after, where_).rebinding});
    } else {
      carried_.push_back({.variable = change.variable, .integer = trace_.read_int(change.before, where_).valid});
    }
  }

  /// A new tensor or integer of the same type as `carried`, which is added to one of the lists.
  Binding define(const Carried& carried, std::vector<ValueId>& tensors, std::vector<Expr>& integers, int rebinding) {
    if (carried.tensor == ValueId::none) {
      integers.push_back(builder_.exprs.symbol(message("carried{}", builder_.exprs.size())));
      return trace_.bind(Extent{integers.back()});
    }
    const Value first = builder_.graph[carried.tensor];
    tensors.push_back(builder_.graph.add({.dtype = first.dtype, .extents = first.extents}));
    return trace_.bind(Window{tensors.back(), builder_.whole(tensors.back()), where_, rebinding});
  }

  Binding add_parameter(const Carried& carried) {
    return define(carried, builder_.block().tensor_parameters, builder_.block().int_parameters, -1);
  }

  void add_yield(const Carried& carried, const Binding& last) {
    if (carried.tensor == ValueId::none) {
      builder_.block().int_yields.push_back(trace_.read_int(last, where_).valid);
      return;
    }
    const Location made = trace_.window(last, where_).where;
    const Location where = made.file != nullptr ? made : where_;
    const ValueId next = trace_.read(last, where);
    const Graph& graph = builder_.graph;
    const Value &before = graph[carried.tensor], &after = graph[next];
    const std::string change = message("a carried Tensor keeps its dtype, rank and extents, but {} becomes {}",
                                       graph.describe(carried.tensor), graph.describe(next));
    if (before.dtype != after.dtype || before.rank() != after.rank()) builder_.fail(where, change);
    for (int dim = 0; dim < before.rank(); ++dim) {
      const Expr old_extent = before.extents[dim].valid, new_extent = after.extents[dim].valid;
      builder_.require(builder_.exprs.equal(old_extent, new_extent), where, change + ": extent {} becomes {}",
                       {old_extent, new_extent});
    }
    builder_.block().tensor_yields.push_back(next);
  }

  void finish(Block body) {
    Node node{.op = &loop_op, .where = where_};
    std::vector<ValueId> tensors;
    Extents integers;
    for (const Carried& carried : carried_) {
      if (carried.tensor != ValueId::none) tensors.push_back(carried.tensor);
      if (carried.tensor == ValueId::none) integers.push_back({carried.integer});
      const Binding last = define(carried, node.results, node.symbols, carried.rebinding);
      // `out += x` reads what it assigned in the iteration before, but that alone makes no use of it.
      if (carried.rebinding >= 0 && is_carried_for_others(body, tensors.size() - 1)) trace_.use(last, where_);
      trace_.scopes.assign(*carried.variable, last);
    }
    const bool parallel = options_.parallel && trace_.probe_sink == nullptr;
    node.args = {Extent{trips_}, Extent{index_}, options_.name, options_.unroll, parallel, tensors, integers};
    node.blocks.push_back(std::move(body));
    builder_.append(std::move(node));
    carried_.clear();
  }

  Trace& trace_;
  Builder& builder_;
  LoopOptions options_;
  Location where_;
  Expr start_ = Expr::none, stop_ = Expr::none, step_ = Expr::none, trips_ = Expr::none, index_ = Expr::none;
  Context outer_context_;
  std::vector<Carried> carried_;
};

TILERY_INLINE Loop::Loop(IntOperand start, IntOperand stop, IntOperand step, LoopOptions options, Location where)
    : state_(std::make_unique<State>(start, stop, step, std::move(options), where)) {}
TILERY_INLINE Loop::~Loop() = default;
TILERY_INLINE void Loop::open() { state_->open(); }
TILERY_INLINE void Loop::close() { state_->close(); }
TILERY_INLINE bool Loop::is_open() const { return state_->is_open; }
TILERY_INLINE Int Loop::index() const { return state_->index(); }
TILERY_INLINE Slice Loop::tile() const { return state_->tile(); }

}  // namespace tilery::detail
