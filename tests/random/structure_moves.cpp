// The moves for memory, loops, branches, scopes and hints.
#include <algorithm>
#include <cmath>

#include "dsl/control.hpp"
#include "dsl/hints.hpp"
#include "tests/random/author.hpp"

namespace tilery::fuzz {
namespace {

void add_memory(Author& author, const Shape& shape, TypeClass wanted = TypeClass::any) {
  const DType dtype = author.some_dtype(wanted);
  if (author.promises() == 0 && !author.one_in(3)) {
    return author.places.push_back(author.new_place(shape, dtype, Role::inout));
  }
  const Tensor scratch = empty(shape, dtype);
  Tensor(scratch.binding()) = author.broadcasting_to(shape);
  author.places.push_back(all_of(scratch));
  author.places.back().promises = author.promises();
}

/// A box that has been used before, or one near it. A near miss is what a proof of independence must not overlook.
Place some_place(Author& author) {
  if (author.places.empty() || author.one_in(8)) {
    add_memory(author, author.one_in(2) ? author.take().valid_shape() : author.some_shape());
  }
  Place place = author.places.end()[-1 - (author.one_in(2) ? author.below(std::ssize(author.places)) : 0)];
  const Tensor whole(place.whole);
  const int kind = author.below(5);
  if (kind >= 3) {
    place.cuts = author.some_box(whole).cuts;
    if (author.room(shape_of(place)) > 0) author.places.push_back(place);
  } else if (kind > 0 && !place.cuts.empty()) {
    const int first = author.below(whole.rank()), shift = author.one_of({1, -1, 2});
    for (int i = 0; i < whole.rank(); ++i) {
      const int dim = (first + i) % whole.rank();
      Cut& cut = place.cuts[dim];
      const Int length = cut.length ? Int(*cut.length) : 1, grown = length + (cut.length && author.one_in(4) ? 1 : 0);
      const Int start = Int(cut.start) + (expr_of(grown) == expr_of(length) ? shift : 0);
      if (author.situations.least(start) < 0 || author.situations.most(start + grown - whole.valid_shape(dim)) > 0)
        continue;
      cut = {start.binding(), cut.length ? std::optional(grown.binding()) : std::nullopt};
      break;
    }
  }
  return place;
}

void play_read(Author& author, const Move& /*move*/) {
  const Tensor window = author.window(some_place(author));
  author.give(author.one_in(3) ? clone(window) : window);
}

void play_store(Author& author, const Move& /*move*/) {
  const Place place = some_place(author);
  const Shape shape = shape_of(place);
  if (place.promises != author.promises() || author.room(shape) == 0) return;
  const int kind = author.below(8);
  // What is read here is often what is stored, at another offset or in another order.
  if (kind >= 5) {
    const Tensor near = author.window(some_place(author));
    const Tensor turned = near.rank() > 1 && author.one_in(3) ? transpose(near, -2, -1) : near;
    author.give(author.one_in(2) && near.dtype() != boolean ? turned + 1 : turned);
  }
  const Tensor value = author.broadcasting_to(shape);
  const bool is_number = Tensor(place.whole).dtype() != boolean;
  if (kind == 1 && is_number) return author.window(place) += value;
  if (kind == 2 && author.one_in(2)) return author.window(place) = author.below(2);
  author.window(place) = value;
}

/// Stores a function of some memory to that memory, from the same first element but in another order.
void play_overwrite(Author& author, const Move& /*move*/) {
  const Int n = author.some_length(static_cast<std::int64_t>(std::sqrt(author.room({}))));
  if (author.situations.least(n) < 2) return;
  add_memory(author, {n, n}, TypeClass::number);
  const Tensor square = author.window(author.places.back());
  const int kind = author.below(4);
  const Tensor other = kind == 0   ? transpose(square, 0, 1)
                       : kind == 1 ? square(0)
                       : kind == 2 ? unsqueeze(square(all, 0), 1)
                                   : square(all, 0);
  square(all) = other + (author.one_in(2) ? square : author.broadcasting_to({n, n}));
  if (author.one_in(2)) author.give(square);
}

/// A loop whose iterations read and write rows of one memory, which may or may not meet.
void play_recurrence(Author& author, const Move& /*move*/) {
  if (author.promises() > 0 || author.room({12}) == 0) return;
  const Int width = author.some_length(author.room({12}));
  add_memory(author, {12, width}, TypeClass::number);
  const Tensor memory = author.window(author.places.back());
  const int rows = author.one_of({1, 1, 2, 3}), read_at = author.below(3), write_at = author.below(3);
  const int write_stride = author.one_of({1, 2, 0, 3}), read_stride = author.one_in(3) ? author.below(3) : write_stride;
  const auto rows_at = [&](const Int& start) { return rows == 1 ? memory(start) : memory(Slice{start, start + rows}); };
  const Tensor seen = author.window(author.new_place({3, rows, width}, memory.dtype(), Role::inout));
  if (author.one_in(2)) author.give(clone(rows_at(read_at)));
  for (const Int i : loop(3)) {
    const Tensor old = rows_at(i * read_stride + read_at);
    seen(i) = old;
    rows_at(i * write_stride + write_at) = old + (i + 1);
  }
  if (author.one_in(2)) author.give(memory);
}

/// Tiles of rows that each carry a state through many steps. Other loops are too short to run as long batches do.
void play_scan(Author& author, const Move& /*move*/) {
  const int rows = author.one_of({1, 3, 5}), steps = author.one_of({9, 17});
  if (author.promises() > 0 || author.room({rows, steps + 1}) == 0) return;
  const Int width = author.some_length(author.room({rows, steps + 1}));
  add_memory(author, {rows, steps + 1, width}, TypeClass::number);
  const Tensor memory = author.window(author.places.back());
  const Tensor x = author.new_input({rows, steps, width}, memory.dtype());
  const int kind = author.below(4), read_at = author.below(2), write_at = author.below(2);
  const bool runs_backwards = author.one_in(4);
  for (const Slice part : tiles(rows, author.one_of({1, 2}))) {
    Tensor state = clone(x(part, 0)), older = clone(x(part, 1));
    for (const Int i : loop(steps)) {
      const Int t = runs_backwards ? steps - 1 - i : i;
      const Tensor other = kind == 0   ? sum(x(part, t), {.dim = 1, .keepdim = true})
                           : kind == 1 ? memory(part, t + read_at)
                           : kind == 2 ? older
                                       : x(part, t);
      older = state;
      state = as_dtype(maximum(state, x(part, t)) + other, x.dtype());
      memory(part, t + write_at) = state;
    }
  }
  if (author.one_in(2)) author.give(memory);
}

void play_output(Author& author, const Move& /*move*/) { author.store_in_new_output(author.take()); }

void play_item(Author& author, const Move& /*move*/) {
  const Tensor x = author.one_in(2) ? author.take(TypeClass::integer_or_bool) : author.new_input({}, i32);
  Place element = all_of(x);
  for (Cut& cut : element.cuts) {
    if (author.situations.least(Int(*cut.length)) < 1) return;
    cut = {.start = author.some_offset(1, Int(*cut.length)).binding()};
  }
  author.give_unknown(author.window(element).item());
}

Tensor next_value(Author& author, const Tensor& old) {
  const Shape shape = old.valid_shape();
  const int kind = author.below(4);
  if (kind == 1 || old.dtype() == boolean) return as_dtype(author.exactly(shape), old.dtype());
  if (kind != 2 || old.rank() != 2 || !is_float(old.dtype()))
    return as_dtype(old + author.broadcasting_to(shape), old.dtype());
  const Int k =
      author.some_length(std::min({author.room({shape[0]}), author.room({shape[1]}), 8 * author.room(shape)}));
  const Tensor a = author.as(author.exactly({shape[0], k}), TypeClass::floating);
  return as_dtype(old + matmul(a, author.as(author.exactly({k, shape[1]}), TypeClass::floating)), old.dtype());
}

/// What a loop carries, and the work of one pass over its body.
class LoopBody {
 public:
  LoopBody(Author& author, const Move& move) : author_(author), move_(move) {
    const int count = author.one_of({0, 0, 1, 0, 2, 1, 3});
    for (int i = 0; i < count; ++i)
      tensors_.push_back(i > 0 && author.one_in(2) ? author.exactly(tensors_[0].valid_shape()) : author.take());
    carries_int_ = author.one_in(8);
    is_first_pass_ = count > 0 || carries_int_;
    options.parallel = !is_first_pass_ && author.one_in(5);
    if (author.one_in(4)) options.unroll = author.one_of({Numbers{2}, Numbers{4, 2}, Numbers{3}});
  }

  void trace(const Int& index, const Slice* tile, const Int& extent) {
    // The first pass only shows which variables are carried, and is thrown away.
    if (std::exchange(is_first_pass_, false)) {
      for (Tensor& tensor : tensors_) tensor = clone(tensor);
      if (carries_int_) integer_ += 1;
      return;
    }
    author_.in_block([&] {
      enter(index, tile, extent);
      if (carries_int_) author_.give_unknown(integer_);
      for (const Tensor& tensor : tensors_) author_.give(tensor);
      author_.play(move_.blocks[0]);
      for (Tensor& tensor : tensors_) tensor = next_value(author_, tensor);
      if (carries_int_) integer_ += author_.some_int() + 1;
    });
  }

  void give_results() {
    for (const Tensor& tensor : tensors_) author_.give(clone(tensor));
    if (carries_int_) author_.give_unknown(integer_);
  }

  LoopOptions options;

 private:
  void enter(const Int& index, const Slice* tile, const Int& extent) {
    detail::Trace& trace = detail::Trace::current({});
    const Int counter(trace.bind(detail::Extent{trace.builder.loops.back().counter}));
    const Int trips(trace.bind(detail::Extent{trace.builder.loops.back().trips}));
    author_.situations.add_each(counter, trips);
    EnclosingLoop loop{counter.binding(), trips.binding(), std::nullopt, extent.binding(), options.parallel};
    if (tile != nullptr) loop.tile = Cut{index.binding(), (tile->stop - index).binding(), tile->bound};
    author_.loops.push_back(loop);
    author_.ints.push_back(counter.binding());
    if (tile == nullptr) author_.ints.push_back(index.binding());
  }

  Author& author_;
  const Move& move_;
  std::vector<Tensor> tensors_;
  Int integer_ = 0;
  bool carries_int_, is_first_pass_;
};

std::int64_t step_for(Author& author, const Int& extent, std::int64_t wanted) {
  const std::int64_t most_trips = author.situations.all.size() > 6 ? 2 : 5;
  return std::max(wanted, (author.situations.most(extent) + most_trips - 1) / most_trips);
}

void play_loop(Author& author, const Move& move) {
  const Int stop = author.one_in(2) ? author.some_length(8) : author.some_int() + author.one_of({2, 1, 0});
  const int start = author.one_in(5) ? 1 : 0;
  const std::int64_t step = step_for(author, stop, author.one_of({1, 1, 1, 2}));
  LoopBody body(author, move);
  for (const Int i : loop(start, stop, step, body.options)) body.trace(i, nullptr, stop);
  body.give_results();
}

void play_tiles(Author& author, const Move& move) {
  const Int extent = author.some_length(author.room({}));
  const std::int64_t size = step_for(author, extent, author.one_of({2, 3, 4, 5, 8, 8, 16, 32}));
  LoopBody body(author, move);
  for (const Slice tile : tiles(extent, size, body.options)) body.trace(tile.start, &tile, extent);
  body.give_results();
}

void play_cond(Author& author, const Move& move) {
  const Int left = author.some_int(), right = author.some_int();
  const Bool predicate = author.one_of({left < right, left == right, left % 2 == 0, left >= 1 && right != 2});
  const int kind = author.below(4);
  Tensor result = kind > 0 ? clone(author.take()) : Tensor();
  const Shape usual = kind > 0 ? result.valid_shape() : Shape();
  const Shape other = kind == 3 && !usual.empty() ? with_extent(usual, 0, usual[0] / 2) : usual;
  const bool gives_int = author.one_in(5);
  Int integer = 1;
  const auto branch = [&](int side) {
    author.in_block([&] {
      author.play(move.blocks[side]);
      if (kind > side) result = as_dtype(author.exactly(side == 0 ? other : usual), result.dtype());
      if (gives_int && side == 0) integer = 2;
    });
  };
  cond(
      predicate, [&] { branch(0); }, [&] { branch(1); });
  for (std::size_t dim = 0; dim < usual.size(); ++dim) {
    author.situations.add_equal(result.valid_shape(static_cast<std::int64_t>(dim)),
                                usual[dim] + predicate.as_int() * (other[dim] - usual[dim]));
  }
  if (kind > 0) author.give(result);
  if (gives_int) author.give_unknown(integer);
}

void play_super_kernel(Author& author, const Move& move) {
  const SuperKernel scope(author.one_of({"first", "second"}));
  author.play(move.blocks[0]);
}

void play_hint(Author& author, const Move& /*move*/) {
  const auto block = [&] { return author.one_of({1, 2, 3, 5, 8, 16, 17, 64}); };
  if (author.one_in(2)) return set_vec_tile_shapes({block(), block(), block()});
  const CubeTile m{1, block()}, k{1, block()}, n{1, block()};
  set_cube_tile_shapes(m, k, n);
}

constexpr MoveKind structure_kinds[] = {{"read", play_read, 5},
                                        {"store", play_store, 10},
                                        {"output", play_output, 4},
                                        {"item", play_item, 2},
                                        {"loop", play_loop, 5, 1},
                                        {"tiles", play_tiles, 6, 1},
                                        {"cond", play_cond, 3, 2},
                                        {"super kernel", play_super_kernel, 3, 1},
                                        {"hint", play_hint, 3},
                                        {"overwrite", play_overwrite, 1},
                                        {"recurrence", play_recurrence, 2},
                                        {"scan", play_scan, 2}};

}  // namespace

std::span<const MoveKind> structure_moves() { return structure_kinds; }

}  // namespace tilery::fuzz
