// A reduction runs along one dim of a step. Several dims are merged as far as the strides allow, and each that is left
// over takes a step of its own.
#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "jit/lower/ops.hpp"
#include "jit/lower/steps.hpp"

namespace tilery::detail {
namespace {

class ReductionLowering {
 public:
  ReductionLowering(const OpLowering& op, Reduction reduction) : op_(op), reduction_(reduction) {
    const auto& dims = op.node.get<std::vector<std::int64_t>>("dim");
    int position = 0;
    for (std::int64_t dim = 0; dim < std::ssize(extents_); ++dim) {
      if (!op.exprs.is(extents_[dim].valid, 1))
        (std::ranges::count(dims, dim) > 0 ? axes_ : kept_).push_back(position++);
    }
  }

  void run() {
    if (axes_.size() == 1) {
      Group& group = op_.fusion.group_for(op_.node, extents_, axes_[0]);
      return define_result(op_.fusion.term_of(x_, extents_, group), group);
    }
    take_elements();
    for (merge_axes(); axes_.size() > 1; merge_axes()) reduce_into_memory(best_axis());
    Group& group = op_.fusion.open_group(shape());
    define_result(elements_in(group, axes_[0]), group);
  }

 private:
  const Term* reduced(const Term* elements) {
    return op_.fusion.add({.kind = Term::Kind::reduce,
                           .dtype = op_.type().dtype,
                           .operands = {elements},
                           .node = &op_.node,
                           .reduction = reduction_});
  }

  void define_result(const Term* elements, Group& group) {
    op_.fusion.define(op_.result(), {.term = reduced(elements), .group = &group});
  }

  /// Two computations of a value may round differently. A sum hides that, but a maximum must be one of the elements.
  [[nodiscard]] bool can_compute_again(const Group& group) const {
    if (!group.is_elementwise() || group.fallible != nullptr || !group.outputs.empty() || !group.paddings.empty())
      return false;
    return std::ranges::none_of(group.members, [&](ValueId id) {
      return op_.fusion.is_needed_later(id) && (reduction_ != Reduction::sum || is_half(op_.graph[id].dtype));
    });
  }

  /// Finds how the elements are computed from memory, so that they can be computed from other views of it.
  void take_elements() {
    if (Group* group = op_.fusion[x_].group; group != nullptr && !can_compute_again(*group)) op_.fusion.close(*group);
    Group unused{.extents = squeezed(op_.exprs, extents_), .cause = &op_.node};
    unused.outputs.push_back({op_.fusion.term_of(x_, extents_, unused), {}});
    const Computation work(unused);
    terms_ = work.terms;
    views_ = {squeezed(op_.exprs, broadcast(op_.exprs, {}, {}, extents_))};
    for (const Term* load : work.loads) views_.push_back(load->view);
  }

  std::vector<View*> views() {
    std::vector<View*> list;
    for (View& view : views_) list.push_back(&view);
    return list;
  }

  [[nodiscard]] Extents shape() const {
    Extents extents;
    for (const Expr extent : views_[0].extents()) extents.push_back({extent});
    return extents;
  }

  /// Moves the reduced dims to the end, in the order of memory, and merges them.
  void merge_axes() {
    const std::vector<View*> all = views();
    DimOrder order = kept_;
    for (const int dim : order_in_memory(op_.exprs, all, views_[0].rank())) {
      if (std::ranges::count(axes_, dim) > 0) order.push_back(dim);
    }
    reorder_dims(all, order);
    const auto kept = static_cast<int>(kept_.size());
    for (int dim = views_[0].rank() - 2; dim >= kept; --dim) merge_dims(op_.exprs, all, dim);
    axes_.resize(views_[0].rank() - kept);
    std::iota(kept_.begin(), kept_.end(), 0);
    std::iota(axes_.begin(), axes_.end(), kept);
  }

  /// It leaves a tensor in memory, so it should be long. It should be the innermost too, to read in order.
  [[nodiscard]] int best_axis() const {
    return std::ranges::max(axes_, {}, [&](int dim) {
      constexpr std::int64_t long_enough = 32;
      const std::int64_t bound = op_.exprs.upper_bound(views_[0].dims[dim].extent).value_or(long_enough);
      return std::pair(std::min(bound, long_enough), dim);
    });
  }

  const Term* elements_in(Group& group, int axis) {
    group.axis = axis;
    std::map<const Term*, const Term*> copies;
    auto view = views_.begin() + 1;
    for (const Term* term : terms_) {
      Term copy = *term;
      for (const Term*& operand : copy.operands) operand = copies.at(operand);
      copies[term] = term->kind == Term::Kind::load ? op_.fusion.load(*view++, group) : op_.fusion.add(std::move(copy));
    }
    return copies.at(terms_.back());
  }

  /// The partial results become the elements.
  void reduce_into_memory(int axis) {
    Group group{.extents = views_[0].extents(), .cause = &op_.node};
    const Term* result = reduced(elements_in(group, axis));
    DimOrder order = order_in_memory(op_.exprs, views(), group.rank());
    drop_dim(order, axis);
    views_.resize(1);
    views_[0].dims.erase(views_[0].dims.begin() + axis);
    axes_.pop_back();

    View partial = op_.writer.allocate({.dtype = result->dtype, .extents = shape()});
    lay_out(op_.exprs, partial, order);
    group.outputs.push_back({result, partial});
    emit_step(op_.writer, group);
    terms_ = {op_.fusion.add({.kind = Term::Kind::load, .dtype = partial.dtype})};
    views_.push_back(std::move(partial));
  }

  const OpLowering& op_;
  Reduction reduction_;
  ValueId x_ = op_.node.tensor("x");
  Extents extents_ = op_.graph[x_].extents;
  std::vector<int> axes_, kept_;    ///< Among the squeezed dims.
  std::vector<const Term*> terms_;  ///< Each after its operands. The last gives the elements.
  std::vector<View> views_;         ///< One that has only the extents, and then one for each load.
};

}  // namespace

void lower_reduction(const OpLowering& op, Reduction reduction) { ReductionLowering(op, reduction).run(); }

}  // namespace tilery::detail
