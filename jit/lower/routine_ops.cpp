// The ops that precompiled routines run, and those that create tensors.
#include <functional>
#include <utility>

#include "dsl/indexing.hpp"
#include "dsl/reductions.hpp"
#include "jit/lower/ops.hpp"
#include "jit/routines/routines.hpp"

namespace tilery::detail {
namespace {

using Refs = std::span<const TensorRef>;

class RoutineBody final : public StepBody {
 public:
  using Routine = std::function<void(Refs, Core&)>;

  RoutineBody(std::string_view op, Routine routine) : op_(op), routine_(std::move(routine)) {}

  void run(Refs operands, ConstantMemory* /*constant*/, Core& core) const override {
    try {
      routine_(operands, core);
    } catch (const Error& error) {
      throw Error("{}: {}", op_, error.what());
    }
  }

 private:
  std::string_view op_;
  Routine routine_;
};

void emit_routine(const OpLowering& op, std::vector<Access> operands, RoutineBody::Routine routine,
                  std::optional<Picking> picking = {}) {
  op.writer.emit(Step{.kind = Step::Kind::routine,
                      .ops = {op.node.op->name},
                      .where = op.node.where,
                      .context = op.node.context,
                      .operands = std::move(operands),
                      .body = std::make_shared<RoutineBody>(op.node.op->name, std::move(routine)),
                      .picking = picking});
}

Access input(const OpLowering& op, std::string_view name) { return {op.fusion.memory_of(op.node.tensor(name))}; }

Access new_result(const OpLowering& op, std::size_t position = 0) {
  const ValueId result = op.node.results[position];
  const View home = op.fusion.make_home(result);
  op.fusion.define(result, {home});
  return {home, Use::write};
}

/// Emits a step that sets all of `target` to a scalar argument.
void fill(const OpLowering& op, const View& target, const Argument& scalar) {
  const View elements = squeezed(op.exprs, target);
  Extents extents;
  for (const Expr extent : elements.extents()) extents.push_back({extent});
  Group& group = op.fusion.open_group(extents);
  const Source source = scalar_source(op.exprs, scalar, target.dtype);
  const Term* value = source.view
                          ? op.fusion.load(broadcast(op.exprs, *source.view, {}, extents), group)
                          : op.fusion.add({.kind = Term::Kind::constant, .dtype = target.dtype, .scalar = scalar});
  group.outputs.push_back({op.fusion.add({Term::Kind::promote, target.dtype, {value}}), elements});
  op.fusion.close(group);
}

/// A scalar argument in memory, stretched to `extents`.
View stored_scalar(const OpLowering& op, const Argument& scalar, DType dtype, const Extents& extents) {
  const View one = op.writer.allocate({.dtype = dtype});
  fill(op, one, scalar);
  return broadcast(op.exprs, one, {}, extents);
}

void lower_one_hot(const OpLowering& op) {
  View index = input(op, "x").view;
  index.dims.push_back({op.exprs.constant(1), op.exprs.constant(1)});
  Extents extents = op.graph[op.node.tensor("x")].extents;
  extents.push_back(op.graph.extent(1));
  const View ones = stored_scalar(op, std::int64_t{1}, i64, extents), y = new_result(op).view;
  fill(op, y, std::int64_t{0});
  emit_routine(
      op, {{index}, {ones}, {y, Use::update}},
      [](Refs refs, Core& core) { routines::scatter(refs[2], refs[2].rank - 1, refs[0], refs[1], core); },
      Picking{.table = 2, .index = 0, .picked = 1});
}

void lower_update(const OpLowering& op, const View* target) {
  const Node& node = op.node;
  const ValueId x = node.tensor("x");
  const View index = input(op, "index").view;
  View src = std::holds_alternative<ValueId>(node.arg("src"))
                 ? input(op, "src").view
                 : stored_scalar(op, node.arg("src"), op.type().dtype, op.graph[node.tensor("index")].extents);
  for (int dim = 0; dim < src.rank(); ++dim) {
    const bool follows_index = node.is(scatter_op) || dim == node.integer("dim");
    src.dims[dim].extent =
        follows_index ? index.dims[node.is(scatter_op) ? dim : 0].extent : op.type().extents[dim].valid;
  }
  const std::optional<View> old = op.fusion[x].view;
  const bool is_in_place = target != nullptr && old && old->is_same_as(*target) &&
                           old->extents() == target->extents() && old->dtype == op.type().dtype &&
                           !may_overlap(op.exprs, index, *target) && !may_overlap(op.exprs, src, *target);
  const View y = is_in_place ? *target : op.fusion.make_home(op.result());
  is_in_place ? op.fusion.prepare_write(y) : op.fusion.copy_now(x, op.type().extents, y);
  // If `x` was computed straight into the copy, it must not live on there.
  if (!is_in_place) op.fusion.prepare_write(y);
  op.fusion.define(op.result(), {y});

  const auto routine = node.is(scatter_op)      ? routines::scatter
                       : node.is(index_copy_op) ? routines::index_copy
                                                : routines::index_add;
  emit_routine(
      op, {{index}, {src}, {y, Use::update}},
      [routine, dim = static_cast<int>(node.integer("dim"))](Refs refs, Core& core) {
        routine(refs[2], dim, refs[0], refs[1], core);
      },
      Picking{.table = 2, .index = 0, .picked = 1, .touches = node.is(index_add_op) ? 2 : 1});
}

}  // namespace

void lower_routine(const OpLowering& op, const View* target) {
  const Node& node = op.node;
  if (node.is(one_hot_op)) return lower_one_hot(op);
  if (node.is(scatter_op) || node.is(index_copy_op) || node.is(index_add_op)) return lower_update(op, target);
  const int dim = static_cast<int>(node.integer("dim"));
  if (node.is(cumsum_op)) {
    emit_routine(op, {input(op, "x"), new_result(op)},
                 [dim](Refs refs, Core& core) { routines::cumsum(refs[0], dim, refs[1], core); });
  } else if (node.is(sort_op) || node.is(topk_op)) {
    const bool descending = node.get<bool>(node.is(sort_op) ? "descending" : "largest");
    emit_routine(op, {input(op, "x"), new_result(op, 0), new_result(op, 1)}, [dim, descending](Refs refs, Core& core) {
      routines::top_k(refs[0], dim, descending, refs[1], refs[2], core);
    });
  } else {
    const auto routine = node.is(gather_op) ? routines::gather : routines::index_select;
    emit_routine(
        op, {input(op, "x"), input(op, "index"), new_result(op)},
        [routine, dim](Refs refs, Core& core) { routine(refs[0], dim, refs[1], refs[2], core); },
        Picking{.table = 0, .index = 1, .picked = 2});
  }
}

void lower_creation(const OpLowering& op) {
  const Node& node = op.node;
  const Value& type = op.type();
  if (node.is(full_op)) {
    Source source = scalar_source(op.exprs, node.arg("value"), type.dtype);
    if (source.view) source.view = broadcast(op.exprs, *source.view, {}, type.extents);
    return op.fusion.define(op.result(), std::move(source));
  }
  if (node.is(from_list_op)) {
    const auto& values = node.get<std::vector<std::int64_t>>("values");
    const BufferId list = op.writer.add_buffer({.name = "list", .kind = Buffer::Kind::literal, .literal = values});
    return op.fusion.define(op.result(), {dense_view(op.exprs, list, i64, valid_extents(type.extents))});
  }
  const Expr start = integer_expr(op.exprs, node.arg("start")), stop = integer_expr(op.exprs, node.arg("stop"));
  const Expr step = integer_expr(op.exprs, node.arg("step"));
  if (start != Expr::none && stop != Expr::none && step != Expr::none) {
    // All elements lie between the bounds. A narrow dtype wraps, so the low halves are enough for it anyway.
    const auto is_short = [&](Expr bound) {
      return scalar_source(op.exprs, Extent{bound}, type.dtype).view->dtype == i32;
    };
    const DType dtype = is_short(start) && is_short(stop) ? i32 : i64;
    return op.fusion.define(op.result(),
                            {View{.dtype = dtype, .offset = start, .dims = {{type.extents[0].valid, step}}}});
  }
  emit_routine(op, {new_result(op)},
               [first = real_value(node.arg("start")), stride = real_value(node.arg("step"))](Refs refs, Core& core) {
                 routines::arange(first, stride, refs[0], core);
               });
}

}  // namespace tilery::detail
