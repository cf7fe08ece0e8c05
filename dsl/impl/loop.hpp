#pragma once

#include <set>
#include <span>
#include <utility>

#include "../control.hpp"
#include "../trace.hpp"
#include "linkage.hpp"
#include "spread.hpp"

namespace tilery::detail {

/// Whether a loop's body needs a carried tensor for anything but its own next value.
inline bool is_carried_for_others(const Block& body, std::size_t position) {
  std::set<ValueId> sources = {body.tensor_parameters[position]};
  // A store or an item() is a use. So is an inner loop or branch that hands on other tensors with it.
  const auto is_use = [](const Node& node) {
    return node.results.empty() || (!node.blocks.empty() && node.results.size() > 1);
  };
  if (spreads_to(body, sources, is_use)) return true;
  for (std::size_t other = 0; other < body.tensor_yields.size(); ++other) {
    if (other != position && sources.contains(body.tensor_yields[other])) return true;
  }
  return false;
}

/// C++ does not say which variables a body assigns to, so a first pass finds them, and is dropped if there are any.
class Loop::State {
 public:
  State(IntOperand start, IntOperand stop, IntOperand step, LoopOptions options, Location where)
      : trace(Trace::current(where)),
        head_{trace.read_int(start.binding, where).valid,
              trace.read_int(stop.binding, where).valid,
              trace.read_int(step.binding, where).valid,
              std::move(options.name),
              std::move(options.unroll),
              options.parallel,
              where},
        outer_windows_(trace.window_count()) {
    for (const IntOperand& limit : {start, stop, step}) trace.transcript.note_int(limit.binding, where);
    trace.transcript.enter_loop();
    pass_start_ = trace.transcript.size();
  }

  ~State() {
    trace.transcript.leave_loop();
    if (!is_open) return;
    trace.scopes.abandon();
    trace.builder.abandon();
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  void open() {
    std::vector<Carried> firsts;
    for (const Scopes::Change& change : carried_)
      firsts.push_back(trace.carry(change.before, change.is_tensor, head_.where));
    const std::vector<Carried> inside = trace.builder.begin_loop(head_, firsts);
    trace.scopes.open(head_.where);
    is_open = true;
    for (std::size_t i = 0; i < inside.size(); ++i) trace.scopes.assign(*carried_[i].variable, rebound(i, inside[i]));
  }

  void close() {
    is_open = false;
    const std::vector<Scopes::Change> changes = trace.scopes.close();
    if (!carried_.empty())
      trace.transcript.compare(pass_start_, dropped_end_, outer_windows_, trace.builder, head_.where);
    dropped_end_ = trace.transcript.size();
    // The variables that are known to be carried were assigned first, so they lead the changes.
    const std::size_t known = carried_.size();
    for (const Scopes::Change& change : std::span(changes).subspan(known)) {
      // An unset tensor stays so: the loop may not run, and its first iteration cannot read it.
      if (!change.is_tensor || change.before.trace != 0) carried_.push_back(change);
    }
    if (carried_.size() == known) return finish(std::span(changes).first(known));
    trace.builder.abandon();
    open();
  }

  Trace& trace;
  bool is_open = false;

 private:
  Binding rebound(std::size_t position, const Carried& value) {
    Binding binding = trace.bind_carried(value);
    binding.is_loose = carried_[position].after.is_loose;
    return binding;
  }

  void finish(std::span<const Scopes::Change> changes) {
    std::vector<Carried> nexts;
    for (const Scopes::Change& change : changes)
      nexts.push_back(trace.carry(change.after, change.is_tensor, head_.where));
    const std::vector<Carried> lasts = trace.builder.end_loop(nexts);
    const Block& body = trace.builder.block().nodes.back().blocks[0];
    for (std::size_t i = 0, tensors = 0; i < lasts.size(); tensors += carried_[i++].is_tensor ? 1 : 0) {
      const Binding last = rebound(i, lasts[i]);
      // `out += x` reads what it assigned in the iteration before, but that alone makes no use of it.
      const bool is_watched = carried_[i].is_tensor && trace.pass_watch(carried_[i].after, last);
      if (is_watched && is_carried_for_others(body, tensors)) trace.use(last, head_.where);
      trace.scopes.assign(*carried_[i].variable, last);
    }
    carried_.clear();
  }

  LoopHead head_;
  std::int64_t outer_windows_;
  std::size_t pass_start_ = 0, dropped_end_ = 0;  ///< In the transcript.
  std::vector<Scopes::Change> carried_;           ///< As the dropped pass changed them.
};

TILERY_INLINE Loop::Loop(IntOperand start, IntOperand stop, IntOperand step, LoopOptions options, Location where)
    : state_(std::make_unique<State>(start, stop, step, std::move(options), where)) {}
TILERY_INLINE Loop::~Loop() = default;
TILERY_INLINE void Loop::open() { state_->open(); }
TILERY_INLINE void Loop::close() { state_->close(); }
TILERY_INLINE bool Loop::is_open() const { return state_->is_open; }
TILERY_INLINE Int Loop::index() const { return state_->trace.loop_index(); }
TILERY_INLINE Slice Loop::tile() const { return state_->trace.loop_tile(); }

}  // namespace tilery::detail
