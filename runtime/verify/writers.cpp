#include "runtime/verify/writers.hpp"

#include <algorithm>
#include <map>

#include "dsl/structure.hpp"
#include "runtime/verify/interpreter.hpp"
#include "runtime/verify/walker.hpp"

namespace tilery::detail {
namespace {

/// One run of a store that covered a wrong element.
struct Write {
  const Node* store;
  std::vector<LoopPosition> loops;
  Sizes offsets;
  Sizes shape;
  std::int64_t elements = 0;  ///< The wrong ones that no later store wrote again.
};

class StoreLog final : public Observer {
 public:
  StoreLog(ValueId memory, const Array& mask) : memory_(memory), mask_(mask), last_(Array::zeros(mask.shape(), i32)) {}

  void ran(const OpCall& call, std::span<const LoopPosition> loops) override {
    if (!call.node.is(store_op) || call.node.tensor("x") != memory_) return;
    Write write{&call.node, {loops.begin(), loops.end()}, call.extents("offsets"), call.extents("shape")};
    const Array covered = box_view(mask_, write.offsets, write.shape).contiguous();
    if (std::ranges::count(flat<std::uint8_t>(covered), 0) == covered.size()) return;
    copy_into(box_view(last_, write.offsets, write.shape), rank_0(static_cast<std::int32_t>(writes_.size() + 1)));
    writes_.push_back(std::move(write));
  }

  /// Those that had the last word on a wrong element, in the order in which they ran.
  std::vector<Write> take_guilty() {
    for (std::int64_t i = 0; i < mask_.size(); ++i) {
      const std::int32_t number = flat<std::int32_t>(last_)[i];
      if (flat<std::uint8_t>(mask_)[i] != 0 && number != 0) ++writes_[number - 1].elements;
    }
    std::erase_if(writes_, [](const Write& write) { return write.elements == 0; });
    return std::move(writes_);
  }

 private:
  ValueId memory_;
  Array mask_;
  Array last_;  ///< For each element, its last write counted from 1.
  std::vector<Write> writes_;
};

std::vector<Writer> by_store(const Graph& graph, const std::vector<Write>& writes) {
  std::vector<Writer> writers;
  std::map<const Node*, std::size_t> places;
  for (const Write& write : writes) {
    const auto [place, is_new] = places.emplace(write.store, writers.size());
    if (is_new) writers.push_back(writer_of(graph, *write.store, write.loops));
    Writer& writer = writers[place->second];
    writer.elements += write.elements;
    for (std::size_t depth = 0; depth < write.loops.size(); ++depth) {
      LoopSpan& span = writer.loops[depth];
      span.first = std::min(span.first, write.loops[depth].index);
      span.last = std::max(span.last, write.loops[depth].index);
      span.only_last_iteration = span.only_last_iteration && write.loops[depth].is_last;
    }
  }
  return writers;
}

/// Rewords the region of each dim in which all the writes are of its first tile, or all of its last.
void name_tiles(Mismatch& mismatch, const std::vector<Write>& writes) {
  for (std::size_t dim = 0; dim < mismatch.regions.size(); ++dim) {
    const std::int64_t start = writes[0].offsets[dim], stop = start + writes[0].shape[dim];
    const bool is_first = start == 0, is_last = stop == mismatch.mask.shape()[dim];
    const auto is_same_tile = [&](const Write& write) {
      return !write.loops.empty() && write.offsets[dim] == start && write.shape[dim] == stop - start;
    };
    if (is_first == is_last || !std::ranges::all_of(writes, is_same_tile)) continue;
    mismatch.regions[dim] =
        message("only the {} tile of dim {} ({})", is_last ? "last" : "first", dim, mismatch.regions[dim]);
  }
}

void add_stores(Mismatch& mismatch, const Graph& graph, ArgumentSpan args, ValueId memory) {
  StoreLog log(memory, mismatch.mask);
  try {
    interpret(graph, with_own_outputs(graph, args), &log);
  } catch (const Error&) {
    return;  // The launch dropped the work that fails here. The report stands without its stores.
  }
  const std::vector<Write> writes = log.take_guilty();
  mismatch.writers = by_store(graph, writes);
  std::int64_t unwritten = mismatch.wrong;
  for (const Write& write : writes) unwritten -= write.elements;
  if (unwritten > 0) return mismatch.writers.push_back({.elements = unwritten});
  name_tiles(mismatch, writes);
}

}  // namespace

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
