#include "runtime/cases/program/op_writer.hpp"

#include <algorithm>
#include <set>

#include "dsl/builder.hpp"
#include "dsl/shapes.hpp"
#include "dsl/structure.hpp"
#include "jit/lower/op_table.hpp"
#include "runtime/cases/program/format.hpp"
#include "runtime/io/json_text.hpp"
#include "runtime/source/tracing.hpp"

namespace tilery::detail {
namespace {

using Texts = std::vector<std::string>;

/// Whether tracing `op` again makes the check before it. Not so for `narrow`, whose check is of the start as it was
/// given.
bool is_made_by(const Node& check, const Node& op) {
  const bool checks_itself = op.op->infer != nullptr ? !op.is(narrow_op) : op.blocks.empty() && !op.is(check_op);
  return checks_itself && check.where.file == op.where.file && check.where.line == op.where.line &&
         check.get<std::string>("message").starts_with(to_text(op.op->name) + ": ");
}

void add_context(const Context& own, const Context& outer, JsonMembers& op) {
  if (own.label != outer.label) op.add("label", json_quote(own.label));
  if (own.super_kernel != outer.super_kernel) op.add("super_kernel", json_quote(own.super_kernel));
  if (own.vec_tile != outer.vec_tile) op.add("vec_tile", to_text(own.vec_tile));
  if (const std::vector<std::int64_t>& tile = own.cube_tile; tile != outer.cube_tile && !tile.empty()) {
    op.add("cube_tile",
           message("[[{}, {}], [{}, {}], [{}, {}]]", tile[0], tile[1], tile[2], tile[3], tile[4], tile[5]));
  }
}

class OpWriter {
 public:
  OpWriter(const Graph& graph, Spelling& spelling) : graph_(graph), spelling_(spelling) {
    for (const Parameter& parameter : graph.parameters) {
      if (!is_stored_to(parameter.role)) unchanging_.insert(parameter.value);
    }
  }

  void write_nodes(const std::vector<Node>& nodes, const Context& outer) {
    auto next_op = nodes.begin();
    for (auto node = nodes.begin(); node != nodes.end(); ++node) {
      next_op = std::find_if(std::max(next_op, node), nodes.end(), [](const Node& n) { return !n.is(check_op); });
      if (node->is(check_op) && next_op != nodes.end() && is_made_by(*node, *next_op)) continue;
      if (reads_whole_input(*node)) {
        spelling_.alias(node->results[0], node->tensor("x"));
      } else if (node->op->body != nullptr && find_op(node->op->name) == nullptr) {
        write_nodes(node->blocks[0].nodes, outer);  // A reader could not find this op by its name.
      } else {
        write_node(*node, outer);
      }
    }
  }

 private:
  [[nodiscard]] bool reads_whole_input(const Node& node) const {
    if (!node.is(window_op) || !unchanging_.contains(node.tensor("x"))) return false;
    const Box box = box_of(node);
    return box.dropped.empty() && box.extents == graph_[node.tensor("x")].extents &&
           std::all_of(box.offsets.begin(), box.offsets.end(), [&](Expr e) { return graph_.exprs.is(e, 0); });
  }

  void write_node(const Node& node, const Context& outer) {
    JsonMembers op;
    op.add("op", json_quote(node.op->name)).add("args", node.is(loop_op) ? loop_arguments(node) : arguments(node));
    const std::vector<bool> is_named = named_symbols(node);
    Texts results;
    // A library op may hand back one of its arguments, which keeps its name.
    for (const ValueId id : node.results) results.push_back(spelling_.is_defined(id) ? "null" : define(id));
    for (std::size_t i = 0; i < node.symbols.size(); ++i) {
      if (is_named[i]) results.push_back(define(node.symbols[i]));
    }
    if (!results.empty()) op.add("out", to_text(results));
    add_context(graph_.contexts[node.context], outer, op);
    if (node.where.line != 0) op.add("at", json_quote(to_text(node.where)));
    if (node.is(loop_op)) op.add("body", block(node, 0, is_named));
    if (node.is(cond_op)) op.add("then", block(node, 0, is_named));
    if (node.is(cond_op) && !(results.empty() && node.blocks[1].nodes.empty()))
      op.add("else", block(node, 1, is_named));
    spelling_.add_op(op.on_one_line());
    for (const ValueId id : node.results) name_new_extents(id);
  }

  /// Which symbols of a node are results in the file. The others are extents of its tensors.
  [[nodiscard]] std::vector<bool> named_symbols(const Node& node) const {
    std::set<Expr> extents;
    for (const ValueId id : node.results) {
      for (const Extent& extent : graph_[id].extents) extents.insert(extent.valid);
    }
    std::vector<bool> is_named;
    for (const Expr symbol : node.symbols) is_named.push_back(!extents.contains(symbol));
    return is_named;
  }

  void name_new_extents(ValueId id) {
    for (int dim = 0; dim < graph_[id].rank(); ++dim) {
      const Expr extent = graph_[id].extents[dim].valid;
      if (graph_.exprs[extent].kind != ExprKind::symbol || spelling_.is_defined(extent)) continue;
      spelling_.add_op(message(R"({"op": "valid_shape", "args": {"x": {}, "dim": {}}, "out": [{}]})",
                               spelling_.json(id), dim, define(extent)));
    }
  }

  std::string arguments(const Node& node) {
    JsonMembers args;
    for (std::size_t i = 0; i < node.args.size(); ++i) {
      const OpParameter& parameter = node.op->parameters[i];
      const std::string value = argument(node, parameter, node.args[i]);
      const bool is_unused = value == "[]" && (node.is(check_op) || parameter.name == "dropped");
      if (value != parameter.fallback && !is_unused) args.add(parameter.name, value);
    }
    return args.on_one_line();
  }

  std::string argument(const Node& node, const OpParameter& parameter, const Argument& value) {
    const auto* dims = std::get_if<std::vector<std::int64_t>>(&value);
    if (dims != nullptr && dims->size() == 1 && parameter.name == "dim") return to_text(dims->front());
    if (parameter.name == "shape" && (node.is(window_op) || node.is(store_op))) {
      Texts shape;  // Only in a box does it mean something to have no bound.
      for (const Extent& extent : std::get<Extents>(value)) shape.push_back(spelling_.json(extent));
      return to_text(shape);
    }
    return std::visit([&](const auto& alternative) { return spell(alternative); }, value);
  }

  std::string loop_arguments(const Node& node) {
    JsonMembers args;
    args.add("count", spell(node.get<Extent>("trips")));
    Texts firsts;
    for (const ValueId id : node.get<std::vector<ValueId>>("tensors")) firsts.push_back(spell(id));
    for (const Extent& integer : node.get<Extents>("ints")) firsts.push_back(spell(integer));
    if (!firsts.empty()) args.add("carry", to_text(firsts));
    if (const auto& name = node.get<std::string>("name"); !name.empty()) args.add("name", spell(name));
    if (const auto& counts = node.get<std::vector<std::int64_t>>("unroll"); !counts.empty())
      args.add("unroll", spell(counts));
    if (node.get<bool>("parallel")) args.add("parallel", "true");
    return args.on_one_line();
  }

  void add_loop_parameters(const Node& node, JsonMembers& members) {
    const Block& body = node.blocks[0];
    members.add("counter", define(body.int_parameters[0]));
    const Expr index = node.get<Extent>("index").valid;
    if (index != body.int_parameters[0]) members.add("index", spelling_.json(index));
    Texts names;
    for (const ValueId id : body.tensor_parameters) names.push_back(define(id));
    for (std::size_t i = 1; i < body.int_parameters.size(); ++i) names.push_back(define(body.int_parameters[i]));
    if (!names.empty()) members.add("carry", to_text(names));
  }

  std::string block(const Node& node, std::size_t which, const std::vector<bool>& is_named) {
    if (++depth_ > max_program_nesting) {
      throw Error(node.where, "loops and branches nest deeper than a file's limit of {} levels", max_program_nesting);
    }
    const Block& inner = node.blocks[which];
    JsonMembers members;
    spelling_.open_block();
    if (node.is(loop_op)) add_loop_parameters(node, members);
    write_nodes(inner.nodes, graph_.contexts[node.context]);
    Texts yields;
    for (const ValueId id : inner.tensor_yields) yields.push_back(spell(id));
    for (std::size_t i = 0; i < inner.int_yields.size(); ++i) {
      if (is_named[i]) yields.push_back(spelling_.json(inner.int_yields[i]));
    }
    members.add("ops", json_lines(spelling_.close_block()));
    if (!yields.empty()) members.add("yield", to_text(yields));
    --depth_;
    return members.on_one_line();
  }

  std::string define(auto id) { return json_quote(spelling_.define(id)); }

  static std::string spell(std::monostate /*none*/) { return "null"; }
  static std::string spell(bool truth) { return truth ? "true" : "false"; }
  static std::string spell(std::int64_t integer) { return to_text(integer); }
  static std::string spell(double number) { return json_float(number); }
  static std::string spell(const std::string& word) { return json_quote(word); }
  static std::string spell(DType dtype) { return json_quote(name_of(dtype)); }
  std::string spell(ValueId id) { return spelling_.json(id); }
  std::string spell(Extent extent) {
    return extent.bound == no_bound ? spelling_.json(extent.valid) : spelling_.json(extent);
  }
  template <class T>
  std::string spell(const std::vector<T>& list) {
    Texts entries;
    for (const T& entry : list) entries.push_back(spell(entry));
    return to_text(entries);
  }

  const Graph& graph_;
  Spelling& spelling_;
  std::set<ValueId> unchanging_;
  std::size_t depth_ = 0;
};

}  // namespace

std::string write_ops(const Graph& graph, Spelling& spelling) {
  spelling.open_block();
  OpWriter(graph, spelling).write_nodes(graph.body.nodes, {});
  return json_lines(spelling.close_block());
}

}  // namespace tilery::detail
