// The moves that make, rearrange and pick elements.
#include <algorithm>
#include <numeric>

#include "tests/random/author.hpp"

namespace tilery::fuzz {
namespace {

void play_input(Author& author, const Move& /*move*/) {
  const Shape shape = author.some_shape();
  author.give(author.new_input(shape, author.some_dtype()));
}

void play_creation(Author& author, const Move& /*move*/) {
  const DType dtype = author.some_dtype(TypeClass::number);
  const int kind = author.below(4);
  if (kind == 0) {
    const Shape shape = author.some_shape();
    const Scalar value = is_float(dtype) && author.one_in(2) ? Scalar(0.3) : Scalar(min(author.some_int(), 100));
    return author.give(full(shape, value, {dtype}));
  }
  if (kind == 1) return author.give(from_list({3, -1, 4, 1, 5}));
  const Int length = author.some_length(author.room({})), start = author.some_int();
  if (kind == 2 && is_float(dtype)) return author.give(arange(2.5, {.start = -1.0, .step = 0.3, .dtype = dtype}));
  const int step = author.one_of({1, 1, 3, -2});
  author.give(arange(start + length * step, {.start = start, .step = step, .dtype = dtype}));
}

void play_view(Author& author, const Move& /*move*/) { author.give(author.window(author.some_box(author.take()))); }

void play_permutation(Author& author, const Move& /*move*/) {
  const Tensor x = author.take(TypeClass::any, 2);
  if (!author.one_in(3)) return author.give(transpose(x, author.below(x.rank() - 1), -1));
  Numbers order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  for (int dim = 1; dim < x.rank(); ++dim) std::swap(order[dim], order[author.below(dim + 1)]);
  author.give(permute(x, order));
}

void play_reshape(Author& author, const Move& /*move*/) {
  const Tensor x = author.take(TypeClass::any, 2);
  const int dim = author.below(x.rank() - 1), kind = author.below(5);
  const Int outer = x.valid_shape(dim), inner = x.valid_shape(dim + 1);
  Shape shape = x.valid_shape();
  if (kind == 3) {
    std::swap(shape[dim], shape[dim + 1]);
  } else if (kind == 4) {
    const int factor = author.one_of({2, 3, 4});
    if (author.situations.most(inner % factor) != 0) return;
    shape[dim + 1] = inner / factor;
    shape.insert(shape.begin() + dim + 1 + author.below(2), factor);
  } else {
    shape[dim] = outer * inner;
    shape.erase(shape.begin() + dim + 1);
  }
  Shape bounds;
  if (author.one_in(2)) {
    for (const Int& extent : shape)
      bounds.push_back(std::max<std::int64_t>(author.situations.most(extent), 2) + author.below(2));
    return author.give(reshape(x, bounds, {.valid_shape = shape}));
  }
  for (int d = 0; d < x.rank(); ++d) {
    if (d != dim + 1) bounds.push_back(d == dim ? x.shape(d) * x.shape(d + 1) : x.shape(d));
  }
  const bool gives_bounds =
      kind == 2 && std::ranges::all_of(bounds, [](const Int& n) { return n.is_constant() && n.value() > 1; });
  author.give(reshape(x, gives_bounds ? bounds : shape));
}

void play_unit_dim(Author& author, const Move& /*move*/) {
  const Tensor x = author.take();
  const int dim = author.below(x.rank() + 1);
  if (dim < x.rank() && author.situations.are_equal(x.valid_shape(dim), 1) && author.one_in(2))
    return author.give(squeeze(x, dim));
  const Tensor y = unsqueeze(x, dim);
  author.give(author.one_in(2)
                  ? expand(y, with_extent(y.valid_shape(), dim, author.some_length(author.room(y.valid_shape()))))
                  : y);
}

void play_part(Author& author, const Move& /*move*/) {
  const Tensor x = author.take(TypeClass::any, 1);
  const int dim = author.below(x.rank()), kind = author.below(4);
  const Int extent = x.valid_shape(dim), n = author.some_int();
  if (kind == 0) {
    const Int stop = author.one_of({INT64_MAX - n, -1 - n, extent / 2 + 1});
    return author.give(slice(x, {dim, author.one_in(4) ? -n - 2 : n, stop, author.one_of({1, 2, 3})}));
  }
  if (kind == 3 && x.rank() < 4 && author.room(x.valid_shape()) >= 3)
    return author.give(unfold(x, dim, min(extent, 1 + author.below(3)), {author.one_of({1, 2})}));
  const Int first = author.one_in(2) ? min(n, extent) : extent / 2;
  if (kind == 1) return author.give(narrow(x, dim, first, extent - first));
  for (const Tensor& part : split(x, {first, extent - first}, {dim})) author.give(part);
}

void play_join(Author& author, const Move& /*move*/) {
  const int kind = author.below(5);
  const Tensor x = author.take(TypeClass::any, kind == 4 ? 2 : 1);
  const int dim = author.below(x.rank());
  const Int n = min(author.some_int(), 3);
  if (kind == 4) return author.give(author.one_in(2) ? tril(x, {n - 1}) : triu(x, {n - 1}));
  if (author.room(x.valid_shape()) < 3) return;
  if (kind == 3) return author.give(repeat(x, with_extent(Shape(x.rank(), 1), dim, n + author.below(2))));
  if (kind == 2) {
    Shape pads(2 * static_cast<std::size_t>(dim), 0);
    pads.insert(pads.end(), {n, author.below(3)});
    const Tensor padded = pad(x, pads, {.value = author.below(2)});
    return author.give(author.one_in(2) ? padded : maximum(padded, padded));  // The second may mask its loads.
  }
  std::vector<Tensor> parts = {x};
  for (int left = 1 + author.below(2); left > 0; --left) {
    parts.push_back(author.exactly(author.one_in(2) ? with_extent(x.valid_shape(), dim, n) : x.valid_shape()));
  }
  author.give(cat(parts, {dim}));
}

/// `extent` must be positive.
Tensor some_indices(Author& author, const Shape& shape, const Int& extent) {
  const DType dtype = author.one_of({i64, i32});
  if (author.one_in(2)) return remainder(as_dtype(author.exactly(shape), dtype), extent);
  return author.window(author.new_place(shape, dtype, author.one_of({Role::input, Role::input, Role::constant}),
                                        author.situations.least(extent)));
}

void play_pick(Author& author, const Move& /*move*/) {
  const Tensor x = author.take(TypeClass::any, 1);
  const int dim = author.below(x.rank()), kind = author.below(5);
  const Int extent = x.valid_shape(dim);
  const Int count = author.some_length(author.room(with_extent(x.valid_shape(), dim, kind == 4 ? extent : 1)));
  if (author.situations.least(kind == 4 ? count : extent) < 1) return;
  if (kind == 4) return author.give(one_hot(some_indices(author, x.valid_shape(), count), count));
  if (kind == 1 && x.rank() < 4) {
    const bool has_room = author.room(with_extent(x.valid_shape(), dim, count)) >= 2;
    return author.give(index_select(x, dim, some_indices(author, has_room ? Shape{count, 2} : Shape{}, extent)));
  }
  if (kind < 2) return author.give(index_select(x, dim, some_indices(author, {count}, extent)));
  author.give(gather(x, dim, some_indices(author, with_extent(x.valid_shape(), dim, count), extent)));
}

Tensor updated(Author& author, const Tensor& x) {
  const int dim = author.below(x.rank()), kind = author.below(4);
  const Int extent = x.valid_shape(dim);
  if (author.situations.least(extent) < 1) return x;
  const Int count = author.one_in(4) ? extent : author.some_length(author.room(with_extent(x.valid_shape(), dim, 1)));
  const Shape shape = with_extent(x.valid_shape(), dim, count);
  const Tensor index = some_indices(author, kind < 2 ? Shape{count} : shape, extent);
  if (kind == 3) return scatter(x, dim, index, 1);
  const Tensor src = as_dtype(author.exactly(shape), x.dtype());
  if (kind == 2) return scatter(x, dim, index, src);
  return kind == 1 && x.dtype() != boolean ? index_add(x, dim, index, src) : index_copy(x, dim, index, src);
}

void play_update(Author& author, const Move& /*move*/) {
  if (author.places.empty() || author.one_in(3)) return author.give(updated(author, author.take(TypeClass::any, 1)));
  const Place place = author.places[author.below(std::ssize(author.places))];
  if (place.promises != author.promises() || shape_of(place).empty() || author.room(shape_of(place)) == 0) return;
  const Tensor old = author.window(place);
  if (author.one_in(3)) author.give(clone(old));
  if (old.rank() < 2 || author.one_in(2)) return Tensor(old.binding()) = updated(author, old);
  if (author.one_in(3)) return Tensor(old.binding()) = transpose(updated(author, transpose(old, 0, 1)), 0, 1);
  Shape merged = old.valid_shape();
  merged[1] = merged[0] * merged[1];
  merged.erase(merged.begin());
  Tensor(old.binding()) = reshape(updated(author, reshape(old, merged)), old.valid_shape());
}

constexpr MoveKind rearranging_kinds[] = {{"input", play_input, 3},     {"creation", play_creation, 3},
                                          {"view", play_view, 6},       {"permutation", play_permutation, 5},
                                          {"reshape", play_reshape, 4}, {"unit dim", play_unit_dim, 4},
                                          {"part", play_part, 3},       {"join", play_join, 3},
                                          {"pick", play_pick, 2},       {"update", play_update, 3}};

}  // namespace

std::span<const MoveKind> shape_moves() { return rearranging_kinds; }

}  // namespace tilery::fuzz
