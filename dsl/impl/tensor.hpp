#pragma once

#include <algorithm>

#include "../elementwise.hpp"
#include "../tensor.hpp"
#include "../trace.hpp"
#include "linkage.hpp"

namespace tilery {
namespace detail {

/// The step of a slice of a slice.
inline std::int64_t combined_step(std::int64_t outer, std::int64_t inner, Location where) {
  if (outer < 1 || inner < 1)
    throw Error(where, "the step of a slice is {}, but must be positive", std::min(outer, inner));
  if (inner > max_slice_step / outer)
    throw Error(where, "the step of a slice is beyond the limit of {}", max_slice_step);
  return outer * inner;
}

/// Narrows a window dim by dim, with the checks that keep it inside its tensor.
class Narrowing {
 public:
  Narrowing(const Binding& tensor, Location where)
      : trace_(Trace::current(where)), exprs_(trace_.builder.exprs), window_(trace_.use(tensor, where)) {
    trace_.transcript.note_tensor(tensor, where);
    window_.where = where;
    for (std::size_t dim = 0; dim < window_.box.extents.size(); ++dim) {
      if (window_.box.keeps(dim)) dims_.push_back(dim);
    }
  }

  [[nodiscard]] std::size_t rank() const { return dims_.size(); }
  [[nodiscard]] std::string name() const { return trace_.builder.graph.describe(window_.base); }

  void require_rank(std::string_view what, std::size_t entries, bool fewer_will_do = false) const {
    if (entries == rank() || (fewer_will_do && entries < rank())) return;
    trace_.builder.fail(window_.where,
                        message("{} has {} entries, but the view of {} has rank {}", what, entries, name(), rank()));
  }

  void take(std::size_t dim, Expr i) {
    require(exprs_.min(exprs_.non_negative(i), exprs_.less(i, extent(dim))), dim,
            "index {} is out of range for extent {}", {i, extent(dim)});
    place(dim, i, trace_.builder.graph.extent(1));
    std::vector<std::int64_t>& dropped = window_.box.dropped;
    const auto base_dim = static_cast<std::int64_t>(dims_[dim]);
    dropped.insert(std::upper_bound(dropped.begin(), dropped.end(), base_dim), base_dim);
  }

  void clip(std::size_t dim, Expr start, Expr stop, std::int64_t tile) {
    require(exprs_.min(exprs_.non_negative(start), exprs_.non_negative(stop)), dim,
            "the slice from {} to {} has a negative bound", {start, stop});
    const Expr asked = exprs_.sub(stop, start);
    const Expr valid = exprs_.at_least_zero(exprs_.min(asked, exprs_.sub(extent(dim), start)));
    std::int64_t bound = exprs_.upper_bound(exprs_.at_least_zero(asked)).value_or(no_bound);
    if (tile >= 0 && exprs_.proves_less_equal(valid, exprs_.constant(tile))) bound = tile;
    if (bound == no_bound || bound >= std::int64_t{1} << 31) bound = exprs_.as_constant(valid).value_or(no_bound);
    place(dim, start, {valid, bound});
    if (exprs_.is(asked, 1)) window_.box.single_dims |= 1U << dims_[dim];
  }

  /// Keeps the first element of a dim, and each `step`th from there.
  void thin_out(std::size_t dim, std::int64_t step) {
    if (step == 1) return;
    Box& box = window_.box;
    box.steps.resize(box.extents.size(), 1);
    box.steps[dims_[dim]] = combined_step(box.steps[dims_[dim]], step, window_.where);
    Extent& size = box.extents[dims_[dim]];
    size.valid = exprs_.ceil_div(size.valid, exprs_.constant(step));
    if (size.bound != no_bound) size.bound = size.bound / step + (size.bound % step != 0 ? 1 : 0);
  }

  /// Takes exactly `sizes` at `offsets`. An empty box fits anywhere.
  void cut(const std::vector<Expr>& offsets, Extents sizes) {
    Expr is_empty = exprs_.constant(0);
    for (const Extent& size : sizes) is_empty = exprs_.max(is_empty, exprs_.equal(size.valid, exprs_.constant(0)));
    for (std::size_t dim = 0; dim < rank(); ++dim) {
      const Expr offset = offsets[dim], size = sizes[dim].valid;
      require(exprs_.min(exprs_.non_negative(offset), exprs_.non_negative(size)), dim,
              "offset {} and extent {} must not be negative", {offset, size});
      require(exprs_.max(exprs_.less_equal(exprs_.add(offset, size), extent(dim)), is_empty), dim,
              "{} elements at offset {} do not fit extent {}", {size, offset, extent(dim)});
      place(dim, offset, {exprs_.at_least_zero(size), sizes[dim].bound});
    }
  }

  [[nodiscard]] Tensor finish() const { return Tensor(trace_.bind(window_)); }

 private:
  [[nodiscard]] Expr extent(std::size_t dim) const { return window_.box.extents[dims_[dim]].valid; }

  void place(std::size_t dim, Expr offset, Extent size) {
    if (const std::int64_t step = window_.box.step(dims_[dim]); step > 1) {
      // An empty slice may start anywhere, and its offset must not overflow.
      if (exprs_[offset].range.high > 0x1p22L) offset = exprs_.min(offset, extent(dim));
      offset = exprs_.mul(offset, exprs_.constant(step));
    }
    window_.box.offsets[dims_[dim]] = exprs_.add(window_.box.offsets[dims_[dim]], offset);
    window_.box.extents[dims_[dim]] = size;
    window_.box.single_dims &= ~(1U << dims_[dim]);
  }

  void require(Expr condition, std::size_t dim, std::string_view pattern, const std::vector<Expr>& values) {
    if (exprs_.is(condition, 1)) return;
    trace_.builder.require(condition, window_.where, message("{}, in dim {} of {}", pattern, dims_[dim], name()),
                           values);
  }

  Trace& trace_;
  ExprPool& exprs_;
  Window window_;
  std::vector<std::size_t> dims_;  ///< The dims of the base that the window has.
};

inline Extent extent_at(const Binding& tensor, std::int64_t dim, Location where) {
  Trace& trace = Trace::current(where);
  const Window& window = trace.window(tensor, where);
  const Extents extents = window.box.kept_extents();
  const auto rank = static_cast<std::int64_t>(extents.size());
  if (dim < -rank || dim >= rank) {
    trace.builder.fail(where, message("dim {} is out of range for rank {}, in a view of {}", dim, rank,
                                      trace.builder.graph.describe(window.base)));
  }
  return extents[static_cast<std::size_t>(dim < 0 ? dim + rank : dim)];
}

inline Tensor updated(const OpSignature& op, const Tensor& self, const Operand& other) {
  return apply_binary(op, Operand(self, other.value.where), other);
}

inline Tensor& update_name(const OpSignature& op, Tensor& name, const Operand& other) {
  const Tensor next = updated(op, name, other);
  Trace::current(other.value.where).note_update(name.binding(), next.binding(), other.value.where);
  return name = next;
}

inline Int answered(Trace& trace, const Binding& answer, Location where) {
  trace.transcript.note_answer(answer, where);
  return Int(answer);
}

}  // namespace detail

TILERY_INLINE Slice Slice::every(std::int64_t n, Location where) const {
  return {start, stop, bound, detail::combined_step(step, n, where)};
}

TILERY_INLINE int Tensor::rank(Location where) const {
  const detail::Box& box = detail::Trace::current(where).window(binding(), where).box;
  return static_cast<int>(box.extents.size() - box.dropped.size());
}

TILERY_INLINE DType Tensor::dtype(Location where) const {
  detail::Trace& trace = detail::Trace::current(where);
  return trace.builder.graph[trace.window(binding(), where).base].dtype;
}

TILERY_INLINE Int Tensor::shape(std::int64_t dim, Location where) const {
  const auto [valid, bound] = detail::extent_at(binding(), dim, where);
  if (bound == detail::no_bound) return valid_shape(dim, where);
  detail::Trace& trace = detail::Trace::current(where);
  const bool is_loose = trace.builder.exprs[valid].range.low < static_cast<long double>(bound);
  return answered(trace, {.number = bound, .is_loose = is_loose}, where);
}

TILERY_INLINE Int Tensor::valid_shape(std::int64_t dim, Location where) const {
  detail::Trace& trace = detail::Trace::current(where);
  return answered(trace, trace.bind(detail::extent_at(binding(), dim, where)), where);
}

TILERY_INLINE Shape Tensor::valid_shape(Location where) const {
  Shape extents;
  for (int dim = 0; dim < rank(where); ++dim) extents.push_back(valid_shape(dim, where));
  return extents;
}

TILERY_INLINE Int Tensor::item(Location where) const {
  detail::Trace& trace = detail::Trace::current(where);
  return Int(trace.bind(detail::Extent{trace.builder.item(trace.read(binding(), where), where)}));
}

TILERY_INLINE Tensor Tensor::index(std::initializer_list<Index> indices) const {
  const Location where = indices.begin()->where;
  detail::Trace& trace = detail::Trace::current(where);
  detail::Narrowing narrowing(binding(), where);
  const bool is_all_of_rank_0 = indices.size() == 1 && indices.begin()->kind == Index::Kind::whole;
  if (!is_all_of_rank_0) narrowing.require_rank("the index", indices.size(), true);
  trace.builder.located(where, [&] {
    const auto expr = [&](const detail::Binding& n) {
      trace.transcript.note_int(n, where);
      return trace.read_int(n, where).valid;
    };
    for (std::size_t dim = 0; dim < indices.size(); ++dim) {
      const Index& index = indices.begin()[dim];
      if (index.kind == Index::Kind::element) narrowing.take(dim, expr(index.start));
      if (index.kind != Index::Kind::slice) continue;
      narrowing.clip(dim, expr(index.start), expr(index.stop), index.bound);
      narrowing.thin_out(dim, index.step);
    }
  });
  return narrowing.finish();
}

// NOLINTNEXTLINE(misc-unconventional-assign-operator): a store has no result.
TILERY_INLINE void Tensor::operator=(const Operand& value) && {
  detail::Trace::current(value.value.where).store(binding(), value, value.value.where);
}

TILERY_INLINE Tensor& Tensor::operator+=(const Operand& x) & { return update_name(detail::add_op, *this, x); }
TILERY_INLINE Tensor& Tensor::operator-=(const Operand& x) & { return update_name(detail::sub_op, *this, x); }
TILERY_INLINE Tensor& Tensor::operator*=(const Operand& x) & { return update_name(detail::mul_op, *this, x); }
TILERY_INLINE Tensor& Tensor::operator/=(const Operand& x) & { return update_name(detail::div_op, *this, x); }

TILERY_INLINE void Tensor::operator+=(const Operand& x) && {
  Tensor(*this) = Operand(updated(detail::add_op, *this, x), x.value.where);
}
TILERY_INLINE void Tensor::operator-=(const Operand& x) && {
  Tensor(*this) = Operand(updated(detail::sub_op, *this, x), x.value.where);
}
TILERY_INLINE void Tensor::operator*=(const Operand& x) && {
  Tensor(*this) = Operand(updated(detail::mul_op, *this, x), x.value.where);
}
TILERY_INLINE void Tensor::operator/=(const Operand& x) && {
  Tensor(*this) = Operand(updated(detail::div_op, *this, x), x.value.where);
}

TILERY_INLINE Tensor view(const TensorOperand& t, const Shape& shape, const Shape& offsets,
                          const ViewOptions& options) {
  const Location where = t.value.where;
  detail::Trace& trace = detail::Trace::current(where);
  detail::ExprPool& exprs = trace.builder.exprs;
  detail::Narrowing narrowing(t.value.binding, where);
  narrowing.require_rank("view: shape", shape.size());
  narrowing.require_rank("view: offsets", offsets.size());
  if (!options.valid_shape.empty()) narrowing.require_rank("view: valid_shape", options.valid_shape.size());
  const detail::Extents sizes = trace.read_ints(shape, where);
  const std::vector<detail::Expr> starts = valid_extents(trace.read_ints(offsets, where));
  detail::Extents valid = trace.read_ints(options.valid_shape, where);
  trace.builder.located(where, [&] {
    for (std::size_t dim = 0; dim < sizes.size(); ++dim) {
      const detail::Expr size = sizes[dim].valid;
      trace.builder.require(exprs.non_negative(size), where, "view: shape holds {}, which is negative", {size});
      if (valid.empty()) {
        narrowing.clip(dim, starts[dim], exprs.add(starts[dim], size), sizes[dim].bound);
        continue;
      }
      trace.builder.require(exprs.less_equal(valid[dim].valid, size), where,
                            "view: valid_shape holds {}, which is beyond its bound {}", {valid[dim].valid, size});
      valid[dim].bound = sizes[dim].bound;
    }
    if (!valid.empty()) narrowing.cut(starts, valid);
  });
  return narrowing.finish();
}

TILERY_INLINE void assemble(const TensorOperand& tile, const Shape& offsets, const TensorOperand& out) {
  const Location where = tile.value.where;
  detail::Trace& trace = detail::Trace::current(where);
  const detail::Extents sizes = trace.window(tile.value.binding, where).box.kept_extents();
  detail::Narrowing narrowing(out.value.binding, where);
  narrowing.require_rank("assemble: the shape of the tile", sizes.size());
  narrowing.require_rank("assemble: offsets", offsets.size());
  trace.builder.located(where, [&] { narrowing.cut(valid_extents(trace.read_ints(offsets, where)), sizes); });
  narrowing.finish() = tile;
}

TILERY_INLINE Tensor empty(const Shape& shape, DType dtype, Location where) {
  detail::Trace& trace = detail::Trace::current(where);
  return trace.wrap(trace.builder.empty(trace.read_ints(shape, where), dtype, where), where);
}

TILERY_INLINE Tensor clone(const TensorOperand& t) {
  detail::Trace& trace = detail::Trace::current(t.value.where);
  return trace.wrap(trace.read(t.value.binding, t.value.where), t.value.where);
}

}  // namespace tilery
