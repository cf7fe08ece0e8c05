#include "runtime/verify/writers.hpp"

#include <algorithm>
#include <map>

#include "dsl/structure.hpp"
#include "runtime/verify/interpreter.hpp"
#include "runtime/verify/walker.hpp"

namespace tilery::detail {
namespace {

/// Notes each store that covers a wrong element.
class StoreLog final : public Observer {
 public:
  StoreLog(ValueId memory, const Array& mask) : memory_(memory), mask_(mask) {}

  void ran(const OpCall& call, std::span<const LoopPosition> loops) override {
    if (!call.node.is(store_op) || call.node.tensor("x") != memory_) return;
    const Sizes offsets = call.extents("offsets"), shape = call.extents("shape"), steps = call.node.get<Sizes>("steps");
    const Array covered = box_view(mask_, offsets, shape, steps).contiguous();
    if (std::ranges::count(flat<std::uint8_t>(covered), 0) == covered.size()) return;
    writes.push_back({&call.node, writer_of(call.graph, call.node, loops), offsets, shape, steps});
  }

  std::vector<Write> writes;

 private:
  ValueId memory_;
  Array mask_;
};

/// For each write, the wrong elements that no later one wrote again. One more entry counts those that none wrote.
Sizes count_last_words(const Array& mask, std::span<const Write> writes) {
  const Array last = copy_of(expanded(rank_0(static_cast<std::int32_t>(writes.size())), mask.shape()));
  for (std::size_t i = 0; i < writes.size(); ++i) {
    copy_into(box_view(last, writes[i].offsets, writes[i].shape, writes[i].steps),
              rank_0(static_cast<std::int32_t>(i)));
  }
  Sizes counts(writes.size() + 1);
  for (std::int64_t i = 0; i < mask.size(); ++i) counts[flat<std::int32_t>(last)[i]] += flat<std::uint8_t>(mask)[i];
  return counts;
}

void widen_loops(Writer& writer, const Writer& another_run) {
  for (std::size_t depth = 0; depth < writer.loops.size(); ++depth) {
    LoopSpan& span = writer.loops[depth];
    span.first = std::min(span.first, another_run.loops[depth].first);
    span.last = std::max(span.last, another_run.loops[depth].last);
    span.only_last_iteration = span.only_last_iteration && another_run.loops[depth].only_last_iteration;
  }
}

/// Rewords the region of each dim in which all the writes are of its first tile, or all of its last.
void name_tiles(Mismatch& mismatch, const std::vector<const Write*>& writes) {
  for (std::size_t dim = 0; dim < mismatch.regions.size(); ++dim) {
    const std::int64_t start = writes[0]->offsets[dim], stop = start + writes[0]->shape[dim];
    const bool is_first = start == 0, is_last = stop == mismatch.mask.shape()[dim];
    const auto is_same_tile = [&](const Write* write) {
      return !write->writer.loops.empty() && (write->steps.empty() || write->steps[dim] == 1) &&
             write->offsets[dim] == start && write->shape[dim] == stop - start;
    };
    if (is_first == is_last || !std::ranges::all_of(writes, is_same_tile)) continue;
    mismatch.regions[dim] =
        message("only the {} tile of dim {}, which is [{}, {})", is_last ? "last" : "first", dim, start, stop);
  }
}

void add_stores(Mismatch& mismatch, const Graph& graph, ArgumentSpan args, ValueId memory) {
  StoreLog log(memory, mismatch.mask);
  try {
    interpret(graph, with_own_outputs(graph, args), &log);
  } catch (const Error&) {
    return;  // The launch dropped the work that fails here. The report stands without its stores.
  }
  blame(mismatch, log.writes);
}

}  // namespace

std::size_t blame(Mismatch& mismatch, std::span<const Write> writes) {
  const Sizes counts = count_last_words(mismatch.mask, writes);
  std::vector<const Write*> guilty;
  std::map<const void*, std::size_t> places;
  for (std::size_t i = 0; i < writes.size(); ++i) {
    if (counts[i] == 0) continue;
    guilty.push_back(&writes[i]);
    const auto [place, is_new] = places.emplace(writes[i].site, mismatch.writers.size());
    if (is_new) mismatch.writers.push_back(writes[i].writer);
    mismatch.writers[place->second].elements += counts[i];
    widen_loops(mismatch.writers[place->second], writes[i].writer);
  }
  if (counts.back() > 0) {
    mismatch.writers.push_back({.elements = counts.back()});
  } else {
    name_tiles(mismatch, guilty);
  }
  return guilty.empty() ? writes.size() : guilty[0] - writes.data();
}

std::string loop_title(const std::string& name, Location where) {
  if (!name.empty()) return name;
  return where.line != 0 ? message("the loop of line {}", where.line) : message("the loop at {}", where);
}

Writer writer_of(const Graph& graph, const Node& node, std::span<const LoopPosition> loops) {
  Writer writer{to_text(node.op->name), to_text(node.where), graph.contexts[node.context].label};
  for (const LoopPosition& at : loops) {
    writer.loops.push_back(
        {loop_title(at.loop->get<std::string>("name"), at.loop->where), at.index, at.index, at.is_last});
  }
  return writer;
}

void add_writers(Mismatch& mismatch, const Graph& graph, ArgumentSpan args, std::size_t position) {
  if (!mismatch.type_error.empty()) return;
  if (position < args.size()) return add_stores(mismatch, graph, args, graph.parameters[position].value);
  const ValueId returned = graph.body.tensor_yields[position - args.size()];
  for (const Node& node : graph.body.nodes) {
    if (std::ranges::count(node.results, returned) == 0) continue;
    const bool is_all_of_memory = node.is(window_op) && graph[node.tensor("x")].is_memory &&
                                  graph[node.tensor("x")].extents == graph[returned].extents;
    if (is_all_of_memory) return add_stores(mismatch, graph, args, node.tensor("x"));
    mismatch.writers = {writer_of(graph, node)};
    mismatch.writers[0].elements = mismatch.wrong;
  }
}

}  // namespace tilery::detail
