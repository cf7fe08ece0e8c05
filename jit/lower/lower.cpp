#include "jit/lower/lower.hpp"

#include <algorithm>
#include <utility>

#include "dsl/builder.hpp"
#include "dsl/primitives.hpp"
#include "jit/graph/walk.hpp"
#include "jit/lower/batches.hpp"
#include "jit/lower/op_table.hpp"
#include "jit/lower/ops.hpp"
#include "jit/lower/vector_work.hpp"

namespace tilery::detail {
namespace {

View argument_view(PlanWriter& writer, const std::string& name, const Value& type, Layout layout, bool is_constant) {
  const BufferId buffer = writer.add_buffer({.name = name,
                                             .kind = Buffer::Kind::argument,
                                             .place = static_cast<std::int64_t>(writer.plan.arguments.size()),
                                             .is_constant = is_constant});
  View view = dense_view(writer.exprs, buffer, type.dtype, valid_extents(type.extents));
  if (layout.is_dense) lay_out(writer.exprs, view, {layout.order.begin(), layout.order.begin() + view.rank()});
  for (int dim = 0; !layout.is_dense && dim < view.rank(); ++dim) {
    view.dims[dim].stride =
        dim == layout.unit_dim ? writer.exprs.constant(1) : writer.exprs.symbol(message("{}.stride{}", name, dim));
  }
  return view;
}

void add_arguments(PlanWriter& writer, const std::vector<Layout>& layouts) {
  const Graph& graph = writer.graph;
  std::vector<View>& arguments = writer.plan.arguments;
  for (const Parameter& parameter : graph.parameters) {
    arguments.push_back(parameter.role == Role::scalar
                            ? View{.dtype = i64, .offset = parameter.symbol}
                            : argument_view(writer, parameter.name, graph[parameter.value], layouts[arguments.size()],
                                            parameter.role == Role::constant));
  }
  for (const ValueId yield : graph.body.tensor_yields) {
    arguments.push_back(
        argument_view(writer, message("result{}", writer.plan.results().size()), graph[yield], {}, false));
  }
}

/// Walks the blocks of a graph. It lowers memory and control flow itself, and hands out the other ops.
class Lowering {
 public:
  Lowering(PlanWriter& writer, const std::set<ValueId>& sums_of_two_products)
      : writer_(writer),
        graph_(writer.graph),
        exprs_(writer.exprs),
        liveness_(graph_),
        fusion_(writer, liveness_),
        sums_of_two_products_(sums_of_two_products) {}

  Statements run() {
    for (std::size_t i = 0; i < graph_.parameters.size(); ++i) {
      if (graph_.parameters[i].role != Role::scalar)
        fusion_.define(graph_.parameters[i].value, {writer_.plan.arguments[i]});
    }
    return lower_block(graph_.body, [&](std::size_t i) { return writer_.plan.results()[i]; }, {});
  }

 private:
  /// Stores the tensor yields where `target_of` says, and sets `symbols` to the integer yields.
  template <class TargetOf>
  Statements lower_block(const Block& block, const TargetOf& target_of, const std::vector<Expr>& symbols) {
    return writer_.block([&] {
      bool is_reached = true;
      for (const Node& node : block.nodes) {
        liveness_.advance();
        is_reached ? lower_located(node, block) : skip_blocks(node);
        is_reached &= !is_failing_check(graph_, node);
      }
      for (std::size_t i = 0; i < block.tensor_yields.size(); ++i) {
        liveness_.advance();
        const ValueId yield = block.tensor_yields[i];
        if (is_reached) fusion_.store(yield, graph_[yield].extents, target_of(i));
      }
      fusion_.close_all();
      if (is_reached && !symbols.empty()) writer_.emit(Assign{symbols, block.int_yields, writer_.node->where});
    });
  }

  void skip_blocks(const Node& node) {
    for (const Block& block : node.blocks) skip_block(block);
  }

  void skip_block(const Block& block) {
    for (const Node& node : block.nodes) {
      liveness_.advance();
      skip_blocks(node);
    }
    for (std::size_t i = 0; i < block.tensor_yields.size(); ++i) liveness_.advance();
  }

  void lower_located(const Node& node, const Block& block) {
    writer_.node = &node;
    try {
      fusion_.limit_open_groups();
      lower_node(node, block);
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::overflow || error.where().file != nullptr) throw;
      throw Error(error.kind(), node.where, "{}", error.cause());
    }
  }

  void lower_node(const Node& node, const Block& block) {
    const std::span<const Node> later = std::span(block.nodes).subspan(&node - block.nodes.data() + 1);
    const OpLowering op{writer_, fusion_, node, later, sums_of_two_products_};
    if (const auto lower_op = row_of(*node.op).lower) return lower_op(op);
    if (node.is(empty_op)) return fusion_.define(op.result(), {fusion_.make_home(op.result(), order_of_join(op))});
    if (node.is(store_op))
      return fusion_.store(node.tensor("value"), box_of(node).kept_extents(), fusion_.box_of_store(node));
    if (node.is(item_op)) return writer_.emit(Item{fusion_.memory_of(node.tensor("x")), node.symbols[0], node.where});
    if (node.is(check_op)) return writer_.emit(Check{&node});
    if (node.is(loop_op)) return lower_loop(node);
    if (node.is(cond_op)) return lower_cond(node);
    throw Error(node.where, "internal error: {} has no lowering", node.op->name);
  }

  /// The result of a `cat` or `pad` takes the order of its first part. A user's own scratch is row-major.
  DimOrder order_of_join(const OpLowering& op) const {
    if (op.type().name != joined_name || op.later.empty() || !op.later[0].is(store_op)) return {};
    return fusion_.order_of(op.later[0].tensor("value"));
  }

  /// Leaves nothing open, and no value in memory that the node's blocks overwrite.
  void prepare_blocks(const Node& node) {
    fusion_.close_all();
    for (const Block& block : node.blocks) {
      for_each_node(block, [&](const Node& inner) {
        if (!inner.is(store_op) || !fusion_[inner.tensor("x")].view) return;
        fusion_.prepare_write({.buffer = fusion_[inner.tensor("x")].view->buffer, .box = &inner});
      });
    }
  }

  void lower_loop(const Node& node) {
    prepare_blocks(node);
    const Block& body = node.blocks[0];
    const std::vector<Expr> carried(body.int_parameters.begin() + 1, body.int_parameters.end());
    if (!carried.empty()) writer_.emit(Assign{carried, valid_extents(node.get<Extents>("ints")), node.where});
    LoopNest nest{{&node},
                  node.get<bool>("parallel"),
                  lower_block(
                      body, [](std::size_t) { return View{}; }, carried)};
    batch_iterations(writer_.plan, nest);
    absorb_inner_loop(nest);
    writer_.emit(std::move(nest));
    if (!carried.empty()) writer_.emit(Assign{node.symbols, carried, node.where});
  }

  /// Makes one range of two parallel loops, if the inner one is all that the outer one does, and always as long.
  void absorb_inner_loop(LoopNest& nest) {
    auto* inner = nest.body.size() == 1 ? std::get_if<LoopNest>(&nest.body.front()) : nullptr;
    if (inner == nullptr || !inner->is_parallel || !nest.is_parallel || inner->batch || nest.batch) return;
    const Expr counter = nest.loops[0]->blocks[0].int_parameters[0];
    for (const Node* loop : inner->loops) {
      const std::vector<Expr> symbols = exprs_.symbols_in(loop->get<Extent>("trips").valid);
      if (std::find(symbols.begin(), symbols.end(), counter) != symbols.end()) return;
    }
    nest.loops.insert(nest.loops.end(), inner->loops.begin(), inner->loops.end());
    nest.body = Statements(std::move(inner->body));
  }

  // The extents of a result may differ between the branches, so each allocates it.
  void lower_cond(const Node& node) {
    prepare_blocks(node);
    std::vector<BufferId> buffers;
    for (const ValueId result : node.results) buffers.push_back(writer_.add_scratch(graph_[result]));
    const auto lower_branch = [&](const Block& block) {
      writer_.node = &node;
      const auto target_of = [&](std::size_t i) {
        return writer_.allocate(buffers[i], graph_[block.tensor_yields[i]]);
      };
      return lower_block(block, target_of, node.symbols);
    };
    if (const std::optional<std::int64_t> known = exprs_.as_constant(node.get<Extent>("predicate").valid)) {
      const bool takes_first = *known != 0;
      if (!takes_first) skip_block(node.blocks[0]);
      for (Statement& statement : lower_branch(node.blocks[takes_first ? 0 : 1])) writer_.emit(std::move(statement));
      if (takes_first) skip_block(node.blocks[1]);
    } else {
      writer_.emit(Choice{&node, lower_branch(node.blocks[0]), lower_branch(node.blocks[1])});
    }
    for (std::size_t i = 0; i < buffers.size(); ++i) {
      const Value& type = graph_[node.results[i]];
      fusion_.define(node.results[i], {dense_view(exprs_, buffers[i], type.dtype, valid_extents(type.extents))});
    }
  }

  PlanWriter& writer_;
  Graph& graph_;
  ExprPool& exprs_;
  Liveness liveness_;
  Fusion fusion_;
  const std::set<ValueId>& sums_of_two_products_;
};

}  // namespace

Plan lower(Graph graph, const std::vector<Layout>& layouts, const CompileOptions& options, const TunedTiles& tiles,
           const std::set<ValueId>& sums_of_two_products) {
  Plan plan{.graph = std::make_unique<Graph>(std::move(graph)), .options = options, .tiles = tiles};
  PlanWriter writer(plan);
  add_arguments(writer, layouts);
  plan.body = Lowering(writer, sums_of_two_products).run();
  compile_vector_steps(plan);
  return plan;
}

}  // namespace tilery::detail
