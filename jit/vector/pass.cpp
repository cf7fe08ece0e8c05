#include "jit/vector/pass.hpp"

#include <algorithm>
#include <cstddef>
#include <map>

#include "dsl/error.hpp"
#include "jit/vector/math.hpp"
#include "jit/vector/prefetches.hpp"

namespace tilery::detail::lanes {
namespace {

/// What all stages of a schedule share while their loops are built.
struct Context {
  const Dataflow& flow;
  const Schedule& schedule;
  bool expands_formulas;
  std::vector<int> new_ids;        ///< For each node of the program, its id in the loop at hand.
  std::vector<bool> overwrites{};  ///< Likewise, whether it is a store over an input.
};

/// Restates a stage in terms of streams, inner and outer.
class LoopBuilder {
 public:
  LoopBuilder(Context& context, Pass& pass) : context_(context), flow_(context.flow), pass_(pass) {}

  void add_stage(const Stage& stage) {
    for (const int id : stage.inputs)
      context_.new_ids[id] = load(saved_place(id), context_.schedule.slots[id].low).id();
    for (const int id : stage.computed) {
      context_.new_ids[id] = translate(id);
      if (std::binary_search(stage.saved.begin(), stage.saved.end(), id)) {
        store(saved_place(id), context_.schedule.slots[id].low, {graph_, context_.new_ids[id]});
      }
    }
  }

  void add_prefetch(const Prefetch& prefetch) {
    const Source source{prefetch.of_next_block ? Place::upcoming_rows : Place::operand, prefetch.operand};
    effects_.insert(
        effects_.begin(),
        graph_.add(
            {.op = Op::prefetch, .format = prefetch.format, .stream = stream(source), .immediate = prefetch.distance}));
  }

  Loop finish() && {
    // What a store overwrites may be an input of another one, so all of their values come before any of them.
    for (const int store : last_effects_)
      for_each_argument(graph_[store], [&](int value) { effects_.push_back(value); });
    effects_.insert(effects_.end(), last_effects_.begin(), last_effects_.end());
    Loop loop = order_loop(graph_, effects_, std::move(inner_strides_), varies_along_outer_);
    loop.overwrites_inputs = !last_effects_.empty();
    const Layout& layout = context_.schedule.layout;
    if (pass_.is_sweep) loop.usual_inner_count = layout.usual_columns;
    for (const Node& node : loop.nodes) {
      if (layout.is_recurrence && is_carried(node, loop)) loop.carried_streams.push_back(node.stream);
    }
    return loop;
  }

 private:
  [[nodiscard]] bool is_carried(const Node& load, const Loop& loop) const {
    const auto stores_it = [&](int store) { return graph_[store].stream == load.stream; };
    return load.op == Op::load && load.format == Format::word && !varies_along_outer_[load.stream] &&
           loop.inner_strides[load.stream] == Stride::unit && std::ranges::any_of(last_effects_, stores_it);
  }

  [[nodiscard]] Place saved_place(int id) const {
    return flow_.variations[id].along_columns ? Place::element_slot : Place::row_slot;
  }

  [[nodiscard]] VectorOperand strides_of(Source source) const {
    if (source.place == Place::operand || source.place == Place::upcoming_rows) return flow_.operands[source.index];
    if (source.place == Place::row_slot || source.place == Place::partial) return {i32, Stride::unit, Stride::zero};
    return {i32, Stride::unit, Stride::unit};  // Adjacent along the lanes, whichever way they go.
  }

  int stream(Source source) {
    const auto [entry, is_new] = streams_.try_emplace({source.place, source.index}, static_cast<int>(streams_.size()));
    if (is_new) {
      const VectorOperand strides = strides_of(source);
      pass_.sources.push_back(source);
      inner_strides_.push_back(pass_.lanes_along_rows ? strides.along_rows : strides.along_columns);
      varies_along_outer_.push_back((pass_.lanes_along_rows ? strides.along_columns : strides.along_rows) !=
                                    Stride::zero);
    }
    return entry->second;
  }

  Ints leaf(Node node) { return {graph_, graph_.add(node)}; }
  Ints load(Place place, int slot) { return leaf({.op = Op::load, .stream = stream({place, slot})}); }

  int store_node(Place place, int slot, Ints value) {
    return graph_.add({.op = Op::store, .stream = stream({place, slot}), .arguments = {value.id(), none, none, none}});
  }

  void store(Place place, int slot, Ints value) { effects_.push_back(store_node(place, slot, value)); }

  void reduce(Op combine, std::uint32_t identity, int slot, Ints value) {
    effects_.push_back(graph_.add({.op = Op::reduce,
                                   .combine = combine,
                                   .stream = stream({Place::partial, slot}),
                                   .immediate = identity,
                                   .arguments = {value.id(), none, none, none}}));
  }

  int translate(int id) {
    Node node = flow_.nodes[id];
    if (node.op == Op::high_half) return load(Place::row_slot, context_.schedule.slots[node.arguments[0]].high).id();
    for_each_argument(node, [&](int& argument) { argument = context_.new_ids[argument]; });
    if (node.stream != none) node.stream = stream({Place::operand, node.stream});
    if (node.op == Op::formula && context_.expands_formulas) return expand_formula(graph_, node).id();
    if (node.op == Op::index) return index_half(node).id();
    if (node.op == Op::reduce) return add_reduction(node, context_.schedule.slots[id]);
    if (node.op != Op::store) return graph_.add(node);
    node.bypasses_cache = context_.schedule.layout.bypasses_cache && pass_.is_sweep && !context_.overwrites[id];
    (context_.overwrites[id] ? last_effects_ : effects_).push_back(graph_.add(node));
    return none;
  }

  Ints index_half(const Node& node) {
    const auto field = [&](std::uint32_t offset) {
      return Longs{leaf({.op = Op::cursor_word, .stream = node.stream, .immediate = offset}),
                   leaf({.op = Op::cursor_word, .stream = node.stream, .immediate = offset + 4})};
    };
    const auto position = [&](Op op) { return Longs{leaf({.op = op}), leaf({.op = Op::constant})}; };
    Longs value = field(offsetof(Cursor, address));
    if (varies_along_outer_[node.stream]) {
      value = value + position(Op::outer_position) * field(offsetof(Cursor, outer_stride));
    }
    if (inner_strides_[node.stream] == Stride::unit) value = value + position(Op::inner_position);
    if (inner_strides_[node.stream] == Stride::any) {
      value = value + position(Op::inner_position) * field(offsetof(Cursor, inner_stride));
    }
    return node.format == Format::low ? value.low : value.high;
  }

  int add_reduction(const Node& node, Slots result) {
    Fold& fold = pass_.folds.emplace_back(Fold{node.combine, node.immediate, result});
    const Longs value{{graph_, node.arguments[0]}, {graph_, node.arguments[1]}};
    const bool is_long = result.high != none;
    if (pass_.lanes_along_rows && is_long) {
      const Longs before{load(Place::partial, result.low), load(Place::partial, result.high)};
      const Longs after = node.combine == Op::add_i32 ? before + value : before * value;
      last_effects_.push_back(store_node(Place::partial, result.low, after.low));
      last_effects_.push_back(store_node(Place::partial, result.high, after.high));
    } else if (pass_.lanes_along_rows) {
      effects_.push_back(graph_.add({.op = Op::accumulate,
                                     .combine = node.combine,
                                     .stream = stream({Place::partial, result.low}),
                                     .arguments = node.arguments}));
    } else if (!is_long) {
      reduce(node.combine, node.immediate, result.low, value.low);
    } else if (node.combine == Op::add_i32 && fits_word(value)) {
      fold.sums_words = true;
      reduce(Op::add_i32, 0, result.low, value.low);
      reduce(Op::add_i32, 0, result.high, value.low >> 16);
    } else {
      fold.staging = {pass_.staging_slots, pass_.staging_slots + 1};
      pass_.staging_slots += 2;
      store(Place::staging, fold.staging.low, value.low);
      store(Place::staging, fold.staging.high, value.high);
    }
    pass_.has_long_folds = pass_.has_long_folds || (is_long && !pass_.lanes_along_rows);
    return none;
  }

  Context& context_;
  const Dataflow& flow_;
  Pass& pass_;
  LaneGraph graph_;
  std::vector<int> effects_, last_effects_;
  std::map<std::pair<Place, int>, int> streams_;
  std::vector<Stride> inner_strides_;
  std::vector<bool> varies_along_outer_;
};

}  // namespace

Passes compile_passes(const Dataflow& flow, Layout layout, const Target& target, const std::string& name) {
  const Schedule schedule = make_schedule(flow, layout);
  Context context{flow, schedule, !target.traits.runs_in_passes, std::vector<int>(flow.nodes.size()),
                  std::vector<bool>(flow.nodes.size())};
  for (const auto& store : flow.stores) context.overwrites[store.node] = store.overwrites_input;
  const std::vector<std::vector<Prefetch>> prefetches = plan_prefetches(flow, schedule, target);

  Passes passes{{}, layout.lanes_along_rows, schedule.sweeps, schedule.row_slots, schedule.element_slots};
  for (std::size_t index = 0; index < schedule.stages.size(); ++index) {
    const Stage& stage = schedule.stages[index];
    Pass& pass = passes.in_order.emplace_back(Pass{stage.is_sweep, layout.lanes_along_rows || !stage.is_sweep});
    LoopBuilder builder(context, pass);
    builder.add_stage(stage);
    for (const Prefetch& prefetch : prefetches[index]) builder.add_prefetch(prefetch);
    pass.code = target.compile_loop(std::move(builder).finish(), message("{} pass {}", name, index + 1));
    passes.staging_slots = std::max(passes.staging_slots, pass.staging_slots);
    passes.max_folds = std::max(passes.max_folds, static_cast<int>(pass.folds.size()));
  }
  return passes;
}

}  // namespace tilery::detail::lanes
