#include "runtime/checked/replay.hpp"

#include <algorithm>
#include <limits>
#include <set>
#include <unordered_map>
#include <utility>

#include "dsl/structure.hpp"
#include "jit/graph/walk.hpp"
#include "jit/support/text.hpp"
#include "runtime/checked/gaps.hpp"
#include "runtime/source/tracing.hpp"
#include "runtime/verify/writers.hpp"

namespace tilery::detail {
namespace {

struct EarlyEnd {
  ReplayEnd end;
};

/// An access, as a report on a race words it.
struct Sighting {
  Location where;
  std::string text;
};

struct Race {
  Sighting later;
  Moment earlier;
  std::string element;
  Location loop;
};

class Replay {
 public:
  /// Throws the `Sighting` of the access at `watched`, unless that is 0.
  Replay(const Graph& graph, ArgumentSpan args, const Steering& steering, Moment watched)
      : graph_(graph),
        steering_(steering),
        watched_(watched),
        integers_(graph.exprs),
        gaps_(graph, integers_),
        memories_(graph.values.size()) {
    integers_.bind(graph, args);
    for (std::size_t i = 0; i < args.size(); ++i) {
      const Parameter& parameter = graph.parameters[i];
      if (!is_stored_to(parameter.role)) continue;
      memories_[index_of(parameter.value)].emplace(Memory{{args[i].array->shape(), parameter.role == Role::inout}, 0});
    }
  }

  void run() {
    run(graph_.body);
    if (steering_.failure) throw EarlyEnd{ReplayEnd::cut_short};
    for (const ValueId yield : graph_.body.tensor_yields) gaps_.require_none(yield, "the kernel returns");
    for (const Parameter& parameter : graph_.parameters) {
      if (parameter.role == Role::output) require_written(parameter);
    }
  }

 private:
  struct Memory {
    Shadow shadow;
    std::size_t depth;  ///< How many `.parallel` loops were open when it was made. Their iterations do not share it.
  };

  struct ParallelLoop {
    const Node* node;
    const std::set<ValueId>* targets;
  };

  void run(const Block& block) {
    for (const Node& node : block.nodes) {
      if (!node.blocks.empty()) {
        node.is(loop_op) ? run_loop(node) : node.is(cond_op) ? run_cond(node) : run(node.blocks[0]);
      } else if (node.is(check_op)) {
        if (integer(node, "condition") == 0) throw EarlyEnd{ReplayEnd::cut_short};
      } else if (node.is(item_op)) {
        run_item(node);
      } else if (node.is(empty_op)) {
        const Sizes shape = integers_.get(graph_[node.results[0]].extents, node.where);
        memories_[index_of(node.results[0])].emplace(Memory{{shape, false}, parallel_.size()});
      } else if (node.is(store_op)) {
        run_store(node);
      } else if (node.is(window_op) && graph_[node.tensor("x")].is_memory) {
        run_read(node);
      } else if (!gaps_.is_empty() || steering_.indices) {
        run_op(node);
      }
    }
  }

  std::int64_t integer(const Node& node, std::string_view name) {
    return integers_.get(node.get<Extent>(name).valid, node.where);
  }

  /// What the run found at this node this time.
  template <class Key, class Found>
  const Found& next_of(const std::unordered_map<Key, std::vector<Found>>& found, Key key, const Node& node) {
    const auto list = found.find(key);
    std::size_t& taken = taken_[&node];
    if (list == found.end() || taken == list->second.size()) throw EarlyEnd{ReplayEnd::cut_short};
    return list->second[taken++];
  }

  void run_item(const Node& node) {
    if (gaps_.has(node.tensor("x"))) gaps_.require_none(node.tensor("x"), message("the item() at {} uses", node.where));
    integers_.set(node.symbols[0], next_of(steering_.items, node.symbols[0], node));
  }

  void run_op(const Node& node) {
    gaps_.check_operands(node);
    if (!steering_.indices && gaps_.needs_index(node)) throw EarlyEnd{ReplayEnd::needs_indices};
    gaps_.follow(node, steering_.indices && moves_by_index(node) ? &next_of(*steering_.indices, &node, node) : nullptr);
  }

  void run_read(const Node& node) {
    std::optional<Memory>& memory = memories_[index_of(node.tensor("x"))];
    if (!memory) return;
    const Area area = access(node, *memory);
    if (memory->shadow.is_written(area)) return gaps_.clear(node.results[0]);
    gaps_.set(node.results[0],
              reshaped(memory->shadow.gaps(area), integers_.get(graph_[node.results[0]].extents, node.where)),
              std::make_shared<const GappedRead>(GappedRead{&node, memory->shadow.shape(), iterations()}));
  }

  void run_store(const Node& node) {
    Memory& memory = memories_[index_of(node.tensor("x"))].value();
    const Area area = access(node, memory);
    require_room(node, area, memory.shadow.shape());
    gaps_.has(node.tensor("value")) ? gaps_.store(node, area, memory.shadow) : memory.shadow.mark_written(area);
  }

  /// A slice of one element that is clipped away takes any value, by broadcasting, and drops it.
  void require_room(const Node& store, const Area& area, const Sizes& whole) {
    for (std::size_t dim = 0; dim < whole.size(); ++dim) {
      if ((store.single_dims >> dim & 1) == 0 || area.shape[dim] != 0 || count_of(whole) == 0) continue;
      if (count_of(integers_.get(graph_[store.tensor("value")].extents, store.where)) == 0) continue;
      throw Error(
          store.where,
          "store of nothing: the slice of one element at {} is clipped away, in dim {} of {}, whose extents are {}{}",
          area.offsets[dim], dim, graph_.describe(store.tensor("x")), whole, iterations());
    }
  }

  /// The box of a window or store, checked for bounds and races.
  Area access(const Node& node, Memory& memory) {
    const ValueId id = node.tensor("x");
    Area area{integers_.get(node.get<Extents>("offsets"), node.where),
              integers_.get(node.get<Extents>("shape"), node.where), node.get<Sizes>("steps")};
    if (!memory.shadow.contains(area)) {
      throw Error(node.where, "access out of bounds: {} elements at {} of {}, whose extents are {}{}", area.shape,
                  area.offsets, graph_.describe(id), memory.shadow.shape(), iterations());
    }
    if (parallel_.size() <= memory.depth || !parallel_[memory.depth].targets->contains(id)) return area;

    if (now_ == std::numeric_limits<Moment>::max()) {
      throw Error(node.where, "checked mode follows at most {} accesses within parallel loops", now_);
    }
    const auto sighting = [&] {
      return Sighting{node.where, (node.is(store_op) ? "writes it" : "reads it") + iterations()};
    };
    if (now_ == watched_) throw sighting();
    if (const std::optional<Conflict> conflict = memory.shadow.access(area, node.is(store_op), now_++, earlier_)) {
      throw Race{sighting(), conflict->moment, element_name(graph_, id, memory.shadow.shape(), conflict->position),
                 parallel_[conflict->loop].node->where};
    }
    return area;
  }

  void run_loop(const Node& node) {
    const Block& body = node.blocks[0];
    const std::span<const Expr> carried = std::span(body.int_parameters).subspan(1);
    const std::int64_t trips = integer(node, "trips");
    const bool is_parallel = node.get<bool>("parallel");
    gaps_.assign(body.tensor_parameters, node.get<std::vector<ValueId>>("tensors"));
    integers_.assign(carried, valid_extents(node.get<Extents>("ints")), node.where);
    loops_.push_back(&node);
    if (is_parallel) {
      parallel_.push_back({&node, &targets_of(node)});
      earlier_.push_back({now_, now_});
    }
    for (std::int64_t trip = 0; trip < trips; ++trip) {
      if (is_parallel) earlier_.back().stop = now_;
      integers_.set(body.int_parameters[0], trip);
      run(body);
      gaps_.assign(body.tensor_parameters, body.tensor_yields);
      integers_.assign(carried, body.int_yields, node.where);
    }
    if (is_parallel) {
      parallel_.pop_back();
      earlier_.pop_back();
    }
    loops_.pop_back();
    gaps_.assign(node.results, body.tensor_parameters);
    integers_.assign(node.symbols, carried, node.where);
  }

  void run_cond(const Node& node) {
    const Block& branch = node.blocks[integer(node, "predicate") != 0 ? 0 : 1];
    run(branch);
    gaps_.assign(node.results, branch.tensor_yields);
    integers_.assign(node.symbols, branch.int_yields, node.where);
  }

  /// The memories that a loop stores to.
  const std::set<ValueId>& targets_of(const Node& loop) {
    const auto [entry, is_new] = targets_.try_emplace(&loop);
    std::set<ValueId>& targets = entry->second;
    if (!is_new) return targets;
    for_each_node(loop.blocks[0], [&](const Node& node) {
      if (node.is(store_op)) targets.insert(node.tensor("x"));
    });
    return targets;
  }

  /// Such as " (rows = 64, heads = 2)".
  std::string iterations() {
    std::vector<std::string> indices;
    for (const Node* loop : loops_) {
      indices.push_back(
          message("{} = {}", loop_title(loop->get<std::string>("name"), loop->where), integer(*loop, "index")));
    }
    return indices.empty() ? "" : message(" ({})", comma_separated(indices));
  }

  void require_written(const Parameter& output) const {
    const Shadow& shadow = memories_[index_of(output.value)].value().shadow;
    const auto [count, first] = shadow.count_gaps();
    if (count == 0) return;
    constexpr std::size_t most_lines = 8;
    Location first_store;
    std::vector<std::string> lines;
    for_each_node(graph_.body, [&](const Node& node) {
      if (!node.is(store_op) || node.tensor("x") != output.value || lines.size() == most_lines) return;
      if (lines.empty()) first_store = node.where;
      if (std::ranges::count(lines, to_text(node.where)) == 0) lines.push_back(to_text(node.where));
    });
    throw Error(first_store,
                "output never written: {} of the {} elements of {}, first {}{}; declare it inout to update a part",
                count, count_of(shadow.shape()), output.name, element_name(graph_, output.value, shadow.shape(), first),
                lines.size() > 1 ? "; it is stored to at " + comma_separated(lines) : "");
  }

  const Graph& graph_;
  const Steering& steering_;
  Moment watched_;
  Moment now_ = 1;
  Integers integers_;
  Gaps gaps_;
  std::vector<std::optional<Memory>> memories_;  ///< For the values that can be stored to.
  std::vector<const Node*> loops_;               ///< The open ones, outermost first.
  std::vector<ParallelLoop> parallel_;           ///< Those of them that are `.parallel`,
  std::vector<EarlierIterations> earlier_;       ///< and how far each has come.
  std::unordered_map<const Node*, std::set<ValueId>> targets_;
  std::unordered_map<const Node*, std::size_t> taken_;
};

// A shadow keeps only the moment of an access, so a second replay finds its line and iteration.
Sighting sighting_at(Moment moment, const Graph& graph, ArgumentSpan args, const Steering& steering) {
  try {
    Replay(graph, args, steering, moment).run();
  } catch (const Sighting& sighting) {
    return sighting;
  }
  throw Error("internal error: two replays of kernel {} differ", graph.name);
}

}  // namespace

ReplayEnd replay_accesses(const Graph& graph, ArgumentSpan args, const Steering& steering) {
  try {
    Replay(graph, args, steering, 0).run();
    return ReplayEnd::complete;
  } catch (const EarlyEnd& early) {
    return early.end;
  } catch (const Race& race) {
    const Sighting earlier = sighting_at(race.earlier, graph, args, steering);
    throw Error(race.later.where,
                "race on {} between two iterations of the parallel loop at {}: this line {}, and {} {}", race.element,
                race.loop, race.later.text, earlier.where, earlier.text);
  }
}

}  // namespace tilery::detail
