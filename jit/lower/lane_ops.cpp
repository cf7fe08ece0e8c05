// The ops that become terms of a vector step.
#include "dsl/elementwise.hpp"
#include "dsl/indexing.hpp"
#include "dsl/reductions.hpp"
#include "jit/lower/ops.hpp"

namespace tilery::detail {
namespace {

/// Whether every element survives the conversion, and a matmul can make it as it reads.
bool is_widening(DType from, DType to) {
  return from == to || (is_byte_integer(from) && is_float(to)) || (is_float(from) && to == f32);
}

class ElementwiseTerms {
 public:
  explicit ElementwiseTerms(const OpLowering& op) : op_(op), group_(op.fusion.group_for(op.node, op.type().extents)) {}

  void define_result() {
    Term term = result_term();
    term.node = &op_.node;
    const bool must_round = !op_.writer.options.keep_promoted && is_half(term.dtype) && term.kind == Term::Kind::apply;
    const Term* result = op_.fusion.add(std::move(term));
    if (must_round) result = op_.fusion.add({Term::Kind::cast, result->dtype, {result}, "trunc"});
    op_.fusion.define(op_.result(), {.term = result, .group = &group_});
  }

 private:
  const Term* tensor(std::string_view name) {
    return op_.fusion.term_of(op_.node.tensor(name), op_.type().extents, group_);
  }

  const Term* operand(const Argument& argument, DType dtype) {
    const Term* term = nullptr;
    if (const auto* id = std::get_if<ValueId>(&argument)) {
      term = op_.fusion.term_of(*id, op_.type().extents, group_);
    } else if (const Source source = scalar_source(op_.exprs, argument, dtype); source.view) {
      term = op_.fusion.load(squeezed(op_.exprs, broadcast(op_.exprs, *source.view, {}, op_.type().extents)), group_);
    } else {
      term = op_.fusion.add({.kind = Term::Kind::constant, .dtype = dtype, .scalar = argument});
    }
    return term->dtype == dtype ? term : op_.fusion.add({Term::Kind::promote, dtype, {term}});
  }

  Term clamped(DType dtype) {
    const Node& node = op_.node;
    const Term* x = operand(node.arg("x"), dtype);
    if (node.has("min")) {
      Term raised{Term::Kind::apply, dtype, {x, operand(node.arg("min"), dtype)}, "maximum"};
      if (!node.has("max")) return raised;
      x = op_.fusion.add(std::move(raised));
    }
    return {Term::Kind::apply, dtype, {x, operand(node.arg("max"), dtype)}, "minimum"};
  }

  Term result_term() {
    const Node& node = op_.node;
    const DType result = op_.type().dtype;
    if (node.is(cast_op)) return {Term::Kind::cast, result, {tensor("x")}, node.get<std::string>("rounding")};
    if (node.is(bitcast_op)) return {Term::Kind::bitcast, result, {tensor("x")}};
    const DType dtype = operand_dtype(op_.graph, node);
    if (node.is(clamp_op)) return clamped(dtype);

    Term term{Term::Kind::apply, result, {}, node.op->name};
    if (node.is(where_op)) term.operands.push_back(tensor("cond"));
    for (const Argument& argument : promoted_operands(node)) term.operands.push_back(operand(argument, dtype));
    if (node.is(leaky_relu_op)) term.operands.push_back(operand(node.arg("negative_slope"), dtype));
    if (node.is(gelu_op) && node.get<std::string>("approximate") == "tanh") term.word = "gelu_tanh";
    return term;
  }

  const OpLowering& op_;
  Group& group_;
};

}  // namespace

Source scalar_source(ExprPool& exprs, const Argument& scalar, DType dtype) {
  const auto* variable = std::get_if<Extent>(&scalar);
  if (variable == nullptr) return {.scalar = scalar};
  // For an integer dtype a check has shown that the value fits.
  const Range range = exprs[variable->valid].range;
  const bool is_short = (is_integer(dtype) && dtype != i64) || (range.low >= -0x1p31L && range.high < 0x1p31L);
  return {View{.dtype = is_short ? i32 : i64, .offset = variable->valid}};
}

void lower_elementwise(const OpLowering& op) {
  if (op.node.is(cast_op)) {
    const ValueId x = op.node.tensor("x");
    const Source source = op.fusion[x];
    const bool is_stored = source.view && source.view->buffer != BufferId::none;
    if (is_stored && is_widening(op.graph[x].dtype, op.type().dtype)) return op.fusion.define(op.result(), source);
  }
  ElementwiseTerms(op).define_result();
}

void lower_reduction(const OpLowering& op) {
  const ValueId x = op.node.tensor("x");
  const Extents& extents = op.graph[x].extents;
  int axis = 0;
  for (std::int64_t dim = 0; dim < op.node.get<std::vector<std::int64_t>>("dim")[0]; ++dim) {
    if (!op.exprs.is(extents[dim].valid, 1)) ++axis;
  }
  Group& group = op.fusion.group_for(op.node, extents, axis);
  const Term* elements = op.fusion.term_of(x, extents, group);
  const Term* result = op.fusion.add({Term::Kind::reduce, op.type().dtype, {elements}, op.node.op->name, &op.node});
  op.fusion.define(op.result(), {.term = result, .group = &group});
}

}  // namespace tilery::detail
