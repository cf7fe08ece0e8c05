// The ops that become terms of a vector step.
#include "dsl/elementwise.hpp"
#include "jit/lower/ops.hpp"
#include "jit/vector/elementwise.hpp"

namespace tilery::detail {
namespace {

/// Whether every element survives the conversion, and a matmul can make it as it reads.
bool is_widening(DType from, DType to) {
  return from == to || (is_byte_integer(from) && is_float(to)) || (is_float(from) && to == f32);
}

class ElementwiseTerms {
 public:
  explicit ElementwiseTerms(const OpLowering& op) : op_(op), group_(op.fusion.group_for(op.node, op.type().extents)) {}

  void define_result(Term term) {
    term.node = &op_.node;
    const bool must_round = !op_.writer.options.keep_promoted && is_half(term.dtype) && term.kind == Term::Kind::apply;
    const Term* result = op_.fusion.add(std::move(term));
    if (must_round) result = op_.fusion.add({Term::Kind::cast, result->dtype, {result}, "trunc"});
    op_.fusion.define(op_.result(), {.term = result, .group = &group_});
  }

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

  Term clamped() {
    const Node& node = op_.node;
    const DType dtype = operand_dtype(op_.graph, node);
    const Term* x = operand(node.arg("x"), dtype);
    if (node.has("min")) {
      Term raised{Term::Kind::apply, dtype, {x, operand(node.arg("min"), dtype)}, "maximum"};
      if (!node.has("max")) return raised;
      x = op_.fusion.add(std::move(raised));
    }
    return {Term::Kind::apply, dtype, {x, operand(node.arg("max"), dtype)}, "minimum"};
  }

  Term applied() {
    const Node& node = op_.node;
    const DType dtype = operand_dtype(op_.graph, node);
    const Argument* first_promoted = promoted_operands(node).data();
    Term term{Term::Kind::apply, op_.type().dtype, {}, node.op->name};
    term.adds_two_products = op_.sums_of_two_products.contains(op_.result());
    for (const Argument& argument : node.args) {
      if (const auto* form = std::get_if<std::string>(&argument)) {
        if (*form != "none") term.word = lane_op(message("{}_{}", node.op->name, *form)).name;
      } else {
        const bool is_condition = &argument < first_promoted;
        term.operands.push_back(operand(argument, is_condition ? boolean : dtype));
      }
    }
    return term;
  }

 private:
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

void lower_lane_op(const OpLowering& op) {
  ElementwiseTerms terms(op);
  terms.define_result(terms.applied());
}

void lower_clamp(const OpLowering& op) {
  ElementwiseTerms terms(op);
  terms.define_result(terms.clamped());
}

void lower_cast(const OpLowering& op) {
  const ValueId x = op.node.tensor("x");
  const Source source = op.fusion[x];
  const bool is_stored = source.view && source.view->buffer != BufferId::none;
  if (is_stored && is_widening(op.graph[x].dtype, op.type().dtype)) return op.fusion.define(op.result(), source);
  ElementwiseTerms terms(op);
  terms.define_result({Term::Kind::cast, op.type().dtype, {terms.tensor("x")}, op.node.get<std::string>("rounding")});
}

void lower_bitcast(const OpLowering& op) {
  ElementwiseTerms terms(op);
  terms.define_result({Term::Kind::bitcast, op.type().dtype, {terms.tensor("x")}});
}

}  // namespace tilery::detail
