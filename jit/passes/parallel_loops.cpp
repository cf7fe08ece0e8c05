#include "jit/passes/parallel_loops.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "dsl/builder.hpp"
#include "dsl/structure.hpp"
#include "jit/graph/walk.hpp"
#include "jit/passes/carried.hpp"

namespace tilery::detail {
namespace {

class Independence {
 public:
  Independence(ExprPool& exprs, const Block& body) : exprs_(exprs), counter_(body.int_parameters[0]) {
    varying_.insert(counter_);
    for_each_node(body, [&](const Node& node) {
      varying_.insert(node.symbols.begin(), node.symbols.end());
      for (const Block& block : node.blocks) varying_.insert(block.int_parameters.begin(), block.int_parameters.end());
      if (node.is(item_op)) items_.insert(node.symbols[0]);
      if (node.is(empty_op)) memories_[node.results[0]].is_private = true;
      if (!node.is(window_op) && !node.is(store_op)) return;
      Memory& memory = memories_[node.tensor("x")];
      if (node.is(store_op)) memory.store = &node;
      memory.boxes.push_back(box_of(node));
    });
  }

  /// A store to a memory whose accesses are not proven apart, or null if the iterations are independent.
  [[nodiscard]] const Node* doubtful_store() {
    for (const auto& [id, memory] : memories_) {
      if (!memory.is_private && memory.store != nullptr && !are_kept_apart(memory.boxes)) return memory.store;
    }
    return nullptr;
  }

  /// Whether the loop reads from a tensor where to access this memory.
  [[nodiscard]] bool has_offsets_from_items(ValueId memory) const {
    const auto is_item = [&](Expr symbol) { return items_.contains(symbol); };
    const auto has_item = [&](Expr offset) { return std::ranges::any_of(exprs_.symbols_in(offset), is_item); };
    return std::ranges::any_of(memories_.at(memory).boxes,
                               [&](const Box& box) { return std::ranges::any_of(box.offsets, has_item); });
  }

 private:
  struct Memory {
    bool is_private = false;
    const Node* store = nullptr;
    std::vector<Box> boxes{};
  };

  /// An offset as `stride * counter + fixed + rest`. Only `rest` and the counter vary in the loop.
  struct Offset {
    Expr stride;
    Expr fixed;
  };

  [[nodiscard]] bool varies(Expr e) const {
    const std::vector<Expr> symbols = exprs_.symbols_in(e);
    return std::any_of(symbols.begin(), symbols.end(), [&](Expr symbol) { return varying_.contains(symbol); });
  }

  Offset split(Expr offset) {
    const Linear sum = exprs_[offset].sum;
    Offset parts{exprs_.constant(0), exprs_.constant(sum.constant)};
    for (const auto [atom, coefficient] : sum.terms) {
      std::vector<Expr> factors = exprs_.factors_of(atom);
      const auto counter = std::find(factors.begin(), factors.end(), counter_);
      Expr& part = counter != factors.end() ? parts.stride : parts.fixed;
      if (counter != factors.end()) factors.erase(counter);
      factors.push_back(exprs_.constant(coefficient));
      if (const Expr term = exprs_.product(factors); !varies(term)) part = exprs_.add(part, term);
    }
    return parts;
  }

  /// Whether every box lies, in this dim, within one stride from `stride * counter + fixed`.
  bool lie_in_slot(const std::vector<Box>& boxes, std::size_t dim, Offset slot) {
    const Expr zero = exprs_.constant(0);
    if (slot.stride == zero) return false;
    const Expr start = exprs_.add(exprs_.mul(slot.stride, counter_), slot.fixed);
    // A stride that turns out negative leaves room for no element at all.
    const Expr width = exprs_.proves_less_equal(slot.stride, zero) ? exprs_.sub(zero, slot.stride) : slot.stride;
    return std::all_of(boxes.begin(), boxes.end(), [&](const Box& box) {
      const Expr lead = exprs_.sub(box.offsets[dim], start);
      return exprs_.proves_less_equal(zero, lead) &&
             exprs_.proves_less_equal(exprs_.add(lead, box.span(exprs_, dim)), width);
    });
  }

  bool are_apart_in(const std::vector<Box>& boxes, std::size_t dim) {
    Offset slot = split(boxes[0].offsets[dim]);
    for (const Box& box : boxes) {
      const Expr fixed = split(box.offsets[dim]).fixed;
      if (exprs_.proves_less_equal(fixed, slot.fixed)) slot.fixed = fixed;
    }
    return lie_in_slot(boxes, dim, slot);
  }

  /// Whether all boxes take the one element `index` of some dim.
  bool share_index(const std::vector<Box>& boxes, Expr index) {
    for (std::size_t dim = 0; dim < boxes[0].offsets.size(); ++dim) {
      const auto takes_it = [&](const Box& box) { return box.offsets[dim] == index && !box.keeps(dim); };
      if (std::all_of(boxes.begin(), boxes.end(), takes_it)) return true;
    }
    return false;
  }

  /// Whether each iteration has elements of its own between those of the others, as in `Slice{i, n}.every(trips)`.
  bool interleave_in(const std::vector<Box>& boxes, std::size_t dim) {
    const Expr offset = boxes[0].offsets[dim];
    const std::int64_t step = boxes[0].step(dim);
    const auto is_alike = [&](const Box& box) { return box.offsets[dim] == offset && box.step(dim) == step; };
    return step > 1 && std::ranges::all_of(boxes, is_alike) && !varies(exprs_.sub(offset, counter_)) &&
           exprs_.proves_less_equal(counter_, exprs_.constant(step - 1));
  }

  bool are_kept_apart(const std::vector<Box>& boxes) {
    for (std::size_t dim = 0; dim < boxes[0].offsets.size(); ++dim) {
      if (are_apart_in(boxes, dim) || interleave_in(boxes, dim)) return true;
      // t(i / n, i % n) names another element for each i.
      const ExprNode offset = exprs_[boxes[0].offsets[dim]];
      if (offset.kind == ExprKind::mod && offset.a == counter_ && !varies(offset.b) &&
          share_index(boxes, boxes[0].offsets[dim]) && share_index(boxes, exprs_.floor_div(counter_, offset.b))) {
        return true;
      }
    }
    return false;
  }

  ExprPool& exprs_;
  Expr counter_;
  std::set<Expr> varying_;  ///< The symbols that the loop defines.
  std::set<Expr> items_;    ///< Those of them that `item` reads.
  std::map<ValueId, Memory> memories_;
};

bool is_proven_independent(Graph& graph, const Node& loop) {
  if (!loop.results.empty() || !loop.symbols.empty() || first_effect_in(loop.blocks[0]) != nullptr) return false;
  try {
    return Independence(graph.exprs, loop.blocks[0]).doubtful_store() == nullptr;
  } catch (const Error&) {
    return false;  // The proof overflowed, on bounds such as INT64_MAX.
  }
}

}  // namespace

Graph find_parallel_loops(Graph graph) {
  for_each_node(graph.body, [&](Node& node) {
    if (node.is(loop_op) && !node.get<bool>("parallel")) node.arg("parallel") = is_proven_independent(graph, node);
  });
  return graph;
}

std::string why_serial(const Graph& graph, ExprPool& exprs, const Node& loop) {
  if (const Node* op = first_effect_in(loop.blocks[0]))
    return message("the {} at {} has an effect", op->op->name, op->where);
  if (!loop.symbols.empty()) return "it carries an Int";
  try {
    Independence independence(exprs, loop.blocks[0]);
    const Node* store = independence.doubtful_store();
    if (store == nullptr) return "it carries a Tensor";
    const ValueId memory = store->tensor("x");
    const Value& type = graph[memory];
    if (type.name == carried_name) return message("it carries a Tensor {}{}", type.dtype, graph.describe(type.extents));
    return message("two iterations may touch the same elements of {}, which is stored to at {}{}",
                   graph.describe(memory), store->where,
                   independence.has_offsets_from_items(memory)
                       ? "; an offset comes from item(), so only .parallel can say that they do not"
                       : "");
  } catch (const Error&) {
    return "its offsets are too large to prove its iterations independent";
  }
}

}  // namespace tilery::detail
