#include "jit/vector/schedule.hpp"

#include <algorithm>
#include <utility>

#include "jit/vector/slot_pool.hpp"

namespace tilery::detail::lanes {
namespace {

/// A value that costs more than this is saved for later stages. That also bounds the work that a stage repeats.
constexpr int worth_saving = 4;

/// Without saving, code and time grow with the square of the sweeps, so beyond this many even long rows are kept.
constexpr int max_recomputing_sweeps = 8;

/// Stage 2n works on the rows before sweep n, which is stage 2n + 1. The last stage holds the row stores, so that they
/// come after every load.
class Scheduler {
 public:
  Scheduler(const Dataflow& flow, Layout layout) : flow_(flow), schedule_{layout}, states_(flow.nodes.size()) {}

  Schedule run() && {
    place_effects();
    if (schedule_.sweeps > max_recomputing_sweeps) schedule_.layout.keeps_values = true;
    estimate_costs();
    for (int sweep = 0; sweep < schedule_.sweeps; ++sweep) {
      collect(2 * sweep + 1);
      collect(2 * sweep);
    }
    collect(2 * schedule_.sweeps);
    assign_slots();
    std::erase_if(schedule_.stages, [](const Stage& stage) { return stage.computed.empty(); });
    return std::move(schedule_);
  }

 private:
  struct NodeState {
    int cost = 0;            ///< Of computing it from nothing, up to a little over `worth_saving`.
    int home = none;         ///< The first stage that computes it once for each of its values.
    int last_reader = none;  ///< The last stage that reads it from scratch.
    int visitor = none;
  };

  [[nodiscard]] bool per_element(int id) const { return flow_.variations[id].along_columns; }

  void place_effects() {
    for (const Variation& variation : flow_.variations) {
      schedule_.sweeps = std::max(schedule_.sweeps, variation.level + (variation.along_columns ? 1 : 0));
    }
    const int last = 2 * schedule_.sweeps;
    roots_.resize(last + 1);
    schedule_.stages.resize(last + 1);
    for (int id = 0; id < static_cast<int>(flow_.nodes.size()); ++id) {
      if (flow_.nodes[id].op == Op::reduce) roots_[2 * flow_.variations[id].level - 1].push_back(id);
    }
    for (const auto& store : flow_.stores) {
      const int sweep = store.overwrites_input ? last - 1 : 2 * flow_.variations[store.node].level + 1;
      roots_[flow_.is_row_store(store.node) ? last : sweep].push_back(store.node);
    }
  }

  void estimate_costs() {
    const bool along_rows = schedule_.layout.lanes_along_rows;
    for (int id = 0; id < static_cast<int>(flow_.nodes.size()); ++id) {
      const Node& node = flow_.nodes[id];
      if (node.op == Op::reduce) continue;
      int cost = cost_of(node);
      if (node.op == Op::load) {
        const VectorOperand& operand = flow_.operands[node.stream];
        if ((along_rows ? operand.along_rows : operand.along_columns) == Stride::any) cost += gather_cost;
      }
      // With lanes along rows, a sweep would repeat a row's work for every column.
      if (along_rows && !per_element(id) && is_arithmetic(node.op)) cost += worth_saving;
      for_each_argument(node,
                        [&](int other) { cost += per_element(other) == per_element(id) ? states_[other].cost : 0; });
      states_[id].cost = std::min(cost, worth_saving + 1);
    }
  }

  /// Whether `stage` takes a node from scratch. A sweep leaves costly row values to the stage before it.
  bool takes_from_scratch(int id, int stage) {
    const NodeState& state = states_[id];
    if (flow_.nodes[id].op == Op::reduce) return stage >= 2 * flow_.variations[id].level;
    if (flow_.reductions == 0 || state.cost <= worth_saving) return false;
    if (per_element(id)) return schedule_.layout.keeps_values && state.home != none;
    if (state.home == none && schedule_.stages[stage].is_sweep) roots_[stage - 1].push_back(id);
    return state.home != none || schedule_.stages[stage].is_sweep;
  }

  void collect(int index) {
    Stage& stage = schedule_.stages[index];
    stage.is_sweep = index % 2 == 1;
    for (std::vector<int>& pending = roots_[index]; !pending.empty();) {
      const int id = pending.back();
      pending.pop_back();
      NodeState& state = states_[id];
      if (std::exchange(state.visitor, index) == index) continue;
      if (takes_from_scratch(id, index)) {
        stage.inputs.push_back(id);
        state.last_reader = std::max(state.last_reader, index);
        continue;
      }
      stage.computed.push_back(id);
      if (state.home == none && per_element(id) == stage.is_sweep) state.home = index;
      for_each_argument(flow_.nodes[id], [&](int argument) { pending.push_back(argument); });
    }
    std::sort(stage.computed.begin(), stage.computed.end());
  }

  void assign_slots() {
    SlotPool rows;
    SlotPool elements;
    const auto pool_of = [&](int id) -> SlotPool& { return per_element(id) ? elements : rows; };
    schedule_.slots.resize(flow_.nodes.size());
    for (int index = 0; index < static_cast<int>(schedule_.stages.size()); ++index) {
      Stage& stage = schedule_.stages[index];
      for (const int id : stage.computed) {
        const Node& node = flow_.nodes[id];
        if (node.op == Op::reduce) schedule_.slots[id] = {rows.take(), node.arity() == 2 ? rows.take() : none};
        if (states_[id].home != index || states_[id].last_reader == none) continue;
        schedule_.slots[id].low = pool_of(id).take();
        stage.saved.push_back(id);
      }
      for (const int id : stage.inputs) {
        if (states_[id].last_reader != index) continue;
        pool_of(id).give_back(schedule_.slots[id].low);
        pool_of(id).give_back(schedule_.slots[id].high);
      }
    }
    schedule_.row_slots = rows.count();
    schedule_.element_slots = elements.count();
  }

  const Dataflow& flow_;
  Schedule schedule_;
  std::vector<NodeState> states_;
  std::vector<std::vector<int>> roots_;  ///< For each stage, what it must compute.
};

}  // namespace

Schedule make_schedule(const Dataflow& flow, Layout layout) { return Scheduler(flow, layout).run(); }

}  // namespace tilery::detail::lanes
