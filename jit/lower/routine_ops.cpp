// The ops that precompiled routines run, and those that create tensors.
#include <functional>
#include <utility>

#include "dsl/indexing.hpp"
#include "jit/lower/ops.hpp"
#include "jit/lower/store_ahead.hpp"
#include "jit/routines/quantization.hpp"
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

Step routine_step(const OpLowering& op, std::vector<Access> operands, RoutineBody::Routine routine,
                  std::optional<Picking> picking) {
  return {.kind = Step::Kind::routine,
          .ops = {op.node.op->name},
          .where = op.node.where,
          .context = op.node.context,
          .operands = std::move(operands),
          .body = std::make_shared<RoutineBody>(op.node.op->name, std::move(routine)),
          .picking = picking};
}

void emit_routine(const OpLowering& op, std::vector<Access> operands, RoutineBody::Routine routine,
                  std::optional<Picking> picking = {}) {
  op.writer.emit(routine_step(op, std::move(operands), std::move(routine), picking));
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

int dim_of(const OpLowering& op) { return static_cast<int>(op.node.integer("dim")); }

/// The memory of `x`, made ready for the update, if the result is about to be stored to those very elements.
std::optional<View> place_of_update(const OpLowering& op, const View& index, const View& src) {
  const std::optional<View> old = op.fusion[op.node.tensor("x")].view;
  const std::optional<StoreAhead> ahead = find_store_ahead(op.graph, op.result(), op.later);
  if (!old || !ahead || old->dtype != op.type().dtype) return std::nullopt;
  std::optional<View> target =
      start_of_route(op.graph, op.result(), ahead->route, op.fusion.box_of_store(*ahead->route.store));
  if (!target || !squeezed(op.exprs, *target).is_same_as(squeezed(op.exprs, *old)) ||
      may_overlap(op.exprs, index, *target) || may_overlap(op.exprs, src, *target)) {
    return std::nullopt;
  }
  // If the store is refused, its memory must be as it was.
  for (const Node* check : ahead->checks) op.writer.emit(Check{check});
  op.fusion.prepare_write(*target);
  return target;
}

/// `touches` is as in `Picking`. The index has an entry for each element of `src`, or one for each of its rows.
void lower_update(const OpLowering& op, IndexRoutine routine, int touches) {
  const Node& node = op.node;
  const ValueId x = node.tensor("x");
  const View index = input(op, "index").view;
  View src = std::holds_alternative<ValueId>(node.arg("src"))
                 ? input(op, "src").view
                 : stored_scalar(op, node.arg("src"), op.type().dtype, op.graph[node.tensor("index")].extents);
  const bool by_element = index.rank() == src.rank();
  for (int dim = 0; dim < src.rank(); ++dim) {
    const bool follows_index = by_element || dim == dim_of(op);
    src.dims[dim].extent = follows_index ? index.dims[by_element ? dim : 0].extent : op.type().extents[dim].valid;
  }
  const std::optional<View> in_place = place_of_update(op, index, src);
  const View y = in_place ? *in_place : op.fusion.make_home(op.result());
  if (!in_place) {
    op.fusion.copy_now(x, op.type().extents, y);
    // If `x` was computed straight into the copy, it must not live on there.
    op.fusion.prepare_write(y);
  }
  op.fusion.define(op.result(), {y});

  emit_routine(
      op, {{index}, {src}, {y, Use::update}},
      [routine, dim = dim_of(op)](Refs refs, Core& core) { routine(refs[2], dim, refs[0], refs[1], core); },
      Picking{.table = 2, .index = 0, .picked = 1, .touches = touches});
}

}  // namespace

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

void lower_scatter(const OpLowering& op) { lower_update(op, routines::scatter, /*touches=*/1); }
void lower_index_copy(const OpLowering& op) { lower_update(op, routines::index_copy, /*touches=*/1); }
void lower_index_add(const OpLowering& op) { lower_update(op, routines::index_add, /*touches=*/2); }

void lower_pick(const OpLowering& op, IndexRoutine routine) {
  const int along = dim_of(op);
  const View x = input(op, "x").view, index = input(op, "index").view;
  View firsts = x, spread = index;
  firsts.dims = spread.dims = broadcast(op.exprs, {}, {}, op.type().extents).dims;
  const bool by_element = op.node.is(gather_op);
  const int after = along + (by_element ? 1 : index.rank());
  for (int dim = 0; dim < firsts.rank(); ++dim) {
    const bool is_of_index = dim >= along && dim < after;
    if (!is_of_index) firsts.dims[dim].stride = x.dims[dim < along ? dim : dim - after + along + 1].stride;
    if (is_of_index || by_element) spread.dims[dim].stride = index.dims[by_element ? dim : dim - along].stride;
  }
  const Term* term =
      op.fusion.add({.kind = Term::Kind::pick, .dtype = x.dtype, .node = &op.node, .view = squeezed(op.exprs, firsts)});
  const auto run = [routine, along](Refs refs, Core& core) { routine(refs[0], along, refs[1], refs[2], core); };
  Group& group = op.fusion.open_group(op.type().extents);
  group.fallible = &op.node;
  group.pick = {term, squeezed(op.exprs, spread),
                routine_step(op, {{x}, {index}}, run, Picking{.table = 0, .index = 1, .picked = 2})};
  op.fusion.define(op.result(), {.term = term, .group = &group});
}

void lower_scan(const OpLowering& op, ScanRoutine routine) {
  emit_routine(op, {input(op, "x"), new_result(op)},
               [routine, dim = dim_of(op)](Refs refs, Core& core) { routine(refs[0], dim, refs[1], core); });
}

void lower_sort(const OpLowering& op) {
  const bool descending = std::get<bool>(op.node.args.back());  // `topk` calls it `largest`.
  emit_routine(op, {input(op, "x"), new_result(op, 0), new_result(op, 1)},
               [dim = dim_of(op), descending](Refs refs, Core& core) {
                 routines::top_k(refs[0], dim, descending, refs[1], refs[2], core);
               });
}

void lower_conversion(const OpLowering& op, BlockRoutine routine) {
  emit_routine(op, {input(op, "x"), new_result(op)},
               [routine, format = &block_format(op.node.get<std::string>("format"))](Refs refs, Core& core) {
                 routine(refs[0], *format, refs[1], core);
               });
}

void lower_quantize(const OpLowering& op) {
  const ValueId x = op.node.tensor("x");
  const Source source = op.fusion[x];
  Group* group = source.group;
  // A block of a product's sums need not hold whole blocks of values.
  if (group == nullptr || group->product || group->pick || !group->paddings.empty() ||
      group->extents != squeezed(op.exprs, op.graph[x].extents) ||
      (group->axis != Group::no_axis && group->axis != group->rank() - 1)) {
    return lower_conversion(op, routines::quantize);
  }
  const View blocks = squeezed(op.exprs, new_result(op).view);
  group->quantization = {x, source.term, &block_format(op.node.get<std::string>("format")), blocks};
  op.fusion.close(*group);
}

void lower_full(const OpLowering& op) {
  Source source = scalar_source(op.exprs, op.node.arg("value"), op.type().dtype);
  if (source.view) source.view = broadcast(op.exprs, *source.view, {}, op.type().extents);
  op.fusion.define(op.result(), std::move(source));
}

void lower_list(const OpLowering& op) {
  const auto& values = op.node.get<std::vector<std::int64_t>>("values");
  const BufferId list = op.writer.add_buffer({.name = "list", .kind = Buffer::Kind::literal, .literal = values});
  op.fusion.define(op.result(), {dense_view(op.exprs, list, i64, valid_extents(op.type().extents))});
}

void lower_arange(const OpLowering& op) {
  const Node& node = op.node;
  const Value& type = op.type();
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
