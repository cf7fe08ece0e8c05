// The collectives as tracing sees them.
#include "mpi/collectives.hpp"

#include "dsl/inference.hpp"
#include "dsl/primitives.hpp"
#include "dsl/trace.hpp"
#include "mpi/effects.hpp"
#include "mpi/rank_group.hpp"

namespace tilery {
namespace detail {
namespace {

void infer_all_reduce(Inference& call) {
  const Value x = call.value("x");
  call.require_class(x.dtype, TypeClass::number);
  call.result(x.dtype, x.extents);
}

void infer_all_gather(Inference& call) {
  Value x = call.value("x");
  Extent& extent = x.extents[call.dim("dim", x.rank())];
  extent = call.graph.extent(call.exprs.mul(extent.valid, call.exprs.constant(RankGroup::of(call.node).size())));
  call.result(x.dtype, x.extents);
}

void infer_reduce_scatter(Inference& call) {
  Value x = call.value("x");
  call.require_class(x.dtype, TypeClass::number);
  ExprPool& exprs = call.exprs;
  Extent& extent = x.extents[call.dim("dim", x.rank())];
  const Expr ranks = exprs.constant(RankGroup::of(call.node).size());
  call.require(exprs.equal(exprs.mod(extent.valid, ranks), exprs.constant(0)),
               "an extent of {} cannot be cut into equal parts for {} ranks", {extent.valid, ranks});
  extent = call.graph.extent(exprs.floor_div(extent.valid, ranks));
  call.result(x.dtype, x.extents);
}

void infer_all_to_all(Inference& call) {
  Value x = call.value("x");
  x.extents[0] = call.size(call.node.get<Extent>("rows"), "rows");
  call.result(x.dtype, x.extents);
}

constexpr OpSignature collective(std::string_view name, std::span<const OpParameter> parameters,
                                 void (*infer)(Inference&), const Effect& effect) {
  return {.name = name, .kind = OpKind::collective, .parameters = parameters, .infer = infer, .effect = &effect};
}

constexpr OpParameter along_dim[] = {{"x"}, {"group", Takes::integer}, {"dim", Takes::integer}};
/// `sent` and `received` count the rows for each rank, and `rows` is the sum of the latter.
constexpr OpParameter by_counts[] = {{"x"}, {"group", Takes::integer}, {"sent"}, {"received"}, {"rows", Takes::extent}};

constexpr OpSignature all_reduce_op =
    collective("all_reduce", std::span(along_dim).first(2), infer_all_reduce, all_reduce_effect);
constexpr OpSignature all_gather_op = collective("all_gather", along_dim, infer_all_gather, all_gather_effect);
constexpr OpSignature reduce_scatter_op =
    collective("reduce_scatter", along_dim, infer_reduce_scatter, reduce_scatter_effect);
constexpr OpSignature all_to_all_op = collective("all_to_all", by_counts, infer_all_to_all, all_to_all_effect);

/// As i64. They are checked before they are sent, so that it is their own rank that reports them.
Tensor checked_counts(const Counts& given, const Tensor& x, int ranks, Location where) {
  Trace& trace = Trace::current(where);
  const auto require = [&](const Bool& condition, const std::string& pattern, const std::vector<Int>& values) {
    trace.builder.require(trace.read_int(condition.as_int().binding(), where).valid, where, "all_to_all: " + pattern,
                          valid_extents(trace.read_ints(values, where)));
  };
  if (x.rank(where) == 0) trace.builder.fail(where, "all_to_all: x has rank 0, and so no rows");
  const Tensor list = given.tensor ? *given.tensor : from_list(given.list.value_or(std::vector<std::int64_t>()), where);
  if (list.rank(where) != 1 || (list.dtype() != i32 && list.dtype() != i64)) {
    trace.builder.fail(
        where, message("all_to_all: counts is {} of rank {}, not i32 or i64 of rank 1", list.dtype(), list.rank()));
  }
  require(list.valid_shape(0) == ranks, "there are {} counts for {} ranks", {list.valid_shape(0), ranks});
  const Tensor counts = cast(list, i64);
  const Int rows = x.valid_shape(0), least = amin(counts).item(), most = amax(counts).item();
  require(least >= 0 && most <= rows, "the counts range from {} to {}, but x has {} rows", {least, most, rows});
  const Int total = sum(counts).item();
  require(total == rows, "the counts add up to {}, but x has {} rows", {total, rows});
  return counts;
}

}  // namespace
}  // namespace detail

using detail::RankGroup;

Tensor all_reduce(const TensorOperand& x, const Communicator& communicator) {
  return detail::apply(detail::all_reduce_op, {x, RankGroup::argument_for(communicator)});
}

Tensor all_gather(const TensorOperand& x, const Communicator& communicator, DimOptions options) {
  return detail::apply(detail::all_gather_op, {x, RankGroup::argument_for(communicator), options.dim});
}

Tensor reduce_scatter(const TensorOperand& x, const Communicator& communicator, DimOptions options) {
  return detail::apply(detail::reduce_scatter_op, {x, RankGroup::argument_for(communicator), options.dim});
}

Received all_to_all(const TensorOperand& x, const Counts& counts, const Communicator& communicator) {
  const Location where = x.value.where;
  const std::int64_t group = RankGroup::argument_for(communicator);
  const int ranks = communicator.size();
  const Tensor sent = detail::checked_counts(counts, Tensor(x.value.binding), ranks, where);
  const Tensor ones = from_list(std::vector<std::int64_t>(ranks, 1), where);
  const Tensor received = detail::apply_all(detail::all_to_all_op, {sent, group, ones, ones, ranks}, where)[0];
  return {detail::apply(detail::all_to_all_op, {x, group, sent, received, sum(received).item()}), received};
}

}  // namespace tilery
