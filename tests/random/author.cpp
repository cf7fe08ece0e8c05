// The half of `Author` that plays moves and keeps their values.
#include "tests/random/author.hpp"

#include <algorithm>
#include <utility>

namespace tilery::fuzz {
namespace {

bool is_in_class(DType dtype, TypeClass wanted) {
  switch (wanted) {
    case TypeClass::number: return dtype != boolean;
    case TypeClass::floating: return is_float(dtype);
    case TypeClass::integer: return is_integer(dtype);
    case TypeClass::integer_or_bool: return !is_float(dtype);
    default: return true;
  }
}

bool stretches(const Tensor& x, std::int64_t dim) {
  const auto is_one = [](const Int& n) { return n.is_constant() && n.value() == 1; };
  return is_one(x.shape(dim)) && is_one(x.valid_shape(dim));
}

}  // namespace

Tensor as_dtype(const Tensor& x, DType dtype) { return x.dtype() == dtype ? x : cast(x, dtype); }

Shape with_extent(Shape shape, std::int64_t dim, const Int& extent) {
  shape[dim] = extent;
  return shape;
}

Author::Author(const Script& script, std::function<Binding(const Need&)> supply)
    : script_(script), supply_(std::move(supply)), move_(&script.root), sizes_(script.sizes.size()) {}

std::vector<Tensor> Author::write() {
  play(script_.root.blocks[0]);
  std::vector<Tensor> returned;
  flush(0, &returned);
  return returned;
}

void Author::play(const std::vector<Move>& moves) {
  const auto outer = std::pair(move_, next_choice_);
  for (const Move& move : moves) {
    move_ = &move;
    next_choice_ = 0;
    move.kind->play(*this, move);
  }
  std::tie(move_, next_choice_) = outer;
}

void Author::in_block(const std::function<void()>& body) {
  const std::size_t value_count = values_.size(), int_count = ints.size(), loop_count = loops.size();
  const std::vector<Situations::Values> outer_situations = situations.all;
  const std::vector<Place> outer_places = places;
  ++depth_;
  body();
  flush(value_count, nullptr);
  --depth_;
  values_.resize(value_count);
  ints.resize(int_count);
  loops.resize(loop_count);
  situations.all = outer_situations;
  const std::vector<Place> inner_places = std::exchange(places, outer_places);
  // Parameters outlive the block, so later moves can read what it stored.
  const detail::Trace& trace = detail::Trace::current({});
  for (std::size_t i = places.size(); i < inner_places.size(); ++i) {
    const detail::ValueId base = trace.window(inner_places[i].whole, {}).base;
    const auto is_it = [&](const detail::Parameter& parameter) { return parameter.value == base; };
    if (std::ranges::any_of(trace.builder.graph.parameters, is_it))
      places.push_back(all_of(Tensor(inner_places[i].whole)));
  }
}

void Author::flush(std::size_t first, std::vector<Tensor>* returned) {
  for (std::size_t i = first; i < values_.size(); ++i) {
    if (values_[i].is_used != one_in(values_[i].is_used ? 6 : 16)) continue;
    const Tensor value(values_[i].tensor);
    const auto is_known = [&](const Int& extent) { return situations.follows_from_arguments(extent); };
    if (returned != nullptr && !one_in(3) && std::ranges::all_of(value.valid_shape(), is_known)) {
      returned->push_back(value);
    } else {
      store_in_new_output(value);
    }
  }
}

int Author::below(std::int64_t count) {
  const std::size_t position = next_choice_++;
  return position < move_->choices.size() ? static_cast<int>(move_->choices[position] % count) : 0;
}

DType Author::some_dtype(TypeClass wanted) {
  const DType usual = script_.dtypes[below(std::ssize(script_.dtypes))];
  if (is_in_class(usual, wanted) && !one_in(8)) return usual;
  auto position = static_cast<std::size_t>(below(detail::all_dtypes.size()));
  while (!is_in_class(detail::all_dtypes[position], wanted)) position = (position + 1) % detail::all_dtypes.size();
  return detail::all_dtypes[position];
}

std::int64_t Author::room(const Shape& shape) const {
  std::int64_t left = script_.most_elements / (1 + std::ssize(situations.all) / 4);
  for (const Int& extent : shape) left /= std::max<std::int64_t>(situations.most(extent), 1);
  return left;
}

Int Author::some_length(std::int64_t limit) {
  const int kind = below(12);
  if (kind >= 7 && !loops.empty()) {
    const std::optional<Cut> tile = loops[below(std::ssize(loops))].tile;
    if (tile && situations.most(Int(*tile->length)) <= limit) return Int(*tile->length);
  }
  if (kind == 5) return 1;
  if (kind == 6 && !ints.empty()) {
    Int length = some_int();
    if (situations.most(length) <= limit) return length;
  }
  const std::size_t first = below(std::ssize(sizes_));
  for (std::size_t i = 0; i < sizes_.size(); ++i) {
    const std::size_t position = (first + i) % sizes_.size();
    if (script_.sizes[position].extent <= limit) return size(position);
  }
  return std::clamp<std::int64_t>(limit, 1, 3);
}

Shape Author::some_shape() {
  Shape shape;
  for (int rank = one_of({2, 1, 2, 2, 2, 3, 3, 1, 4, 2, 3, 0}); rank > 0; --rank)
    shape.push_back(some_length(room(shape)));
  return shape;
}

Int Author::some_int() {
  const int kind = below(8);
  if (kind >= 3 && !ints.empty()) return Int(ints[ints.size() - 1 - below(std::ssize(ints))]);
  if (kind != 2) return below(4);
  if (!scalar_) {
    const auto value = static_cast<std::int64_t>(script_.seed % 5);
    scalar_ = require_parameter({.spec = {}, .low = static_cast<double>(value)}, Role::scalar);
    situations.fix(Int(*scalar_), value);
  }
  return Int(*scalar_);
}

void Author::give_unknown(const Int& n) {
  const int count = situations.all.size() > 12 ? 1 : 2 + below(3);
  if (count == 1) return;
  situations.add_each(n, count);
  ints.push_back((n % count).binding());
}

void Author::give(const Tensor& value) {
  if (value.rank() <= 5 && room(value.valid_shape()) > 0) values_.push_back({value.binding()});
}

Tensor Author::as(const Tensor& x, TypeClass wanted) {
  return is_in_class(x.dtype(), wanted) ? x : cast(x, some_dtype(wanted));
}

Tensor Author::take(TypeClass wanted, int least_rank) {
  if (values_.empty() || one_in(10)) {
    const Shape shape = some_shape();
    values_.push_back({new_input(shape, some_dtype(wanted)).binding()});
    values_.back().is_used = true;
  }
  const int back = values_.back().is_used && one_in(2) ? 0 : one_of({0, 0, 1, 0, 2, below(std::ssize(values_))});
  Held& held = values_[values_.size() - 1 - back % values_.size()];
  held.is_used = true;
  const Tensor x = as(Tensor(held.tensor), wanted);
  if (x.rank() >= least_rank) return x;
  Shape shape = x.valid_shape();
  shape.insert(shape.begin(), least_rank - x.rank(), 1);
  return expand(x, shape);
}

std::optional<Tensor> Author::find(const std::function<bool(const Tensor&)>& fits) {
  std::vector<Held*> candidates;
  for (Held& held : values_) {
    if (fits(Tensor(held.tensor))) candidates.insert(candidates.end(), held.is_used ? 1 : 4, &held);
  }
  if (candidates.empty() || one_in(candidates.size() == 1 ? 2 : 6)) return std::nullopt;
  Held& chosen = *candidates[candidates.size() - 1 - below(std::ssize(candidates))];
  chosen.is_used = true;
  return Tensor(chosen.tensor);
}

Tensor Author::exactly(const Shape& shape) {
  const auto are_equal = [&](const Int& a, const Int& b) { return situations.are_equal(a, b); };
  const std::optional<Tensor> found =
      find([&](const Tensor& x) { return std::ranges::equal(x.valid_shape(), shape, are_equal); });
  return found ? *found : new_input(shape, some_dtype());
}

Tensor Author::broadcasting_to(const Shape& shape) {
  const std::optional<Tensor> found = find([&](const Tensor& x) {
    bool fits = x.rank() <= std::ssize(shape);
    for (int dim = -x.rank(); fits && dim < 0; ++dim) {
      fits = stretches(x, dim) || situations.are_equal(x.valid_shape(dim), shape.end()[dim]);
    }
    return fits;
  });
  if (found) return *found;
  const bool is_smaller = one_in(2);
  Shape own;
  for (const Int& extent : shape) {
    const int kind = is_smaller ? below(3) : 0;
    if (kind != 2 || !own.empty()) own.push_back(kind == 1 ? 1 : extent);
  }
  return new_input(own, some_dtype());
}

Tensor Author::partner_of(const Tensor& x) {
  const std::optional<Tensor> found = find([&](const Tensor& y) {
    Shape both;
    for (int dim = -std::max(x.rank(), y.rank()); dim < 0; ++dim) {
      const bool x_has = dim >= -x.rank() && !stretches(x, dim), y_has = dim >= -y.rank() && !stretches(y, dim);
      if (x_has && y_has && !situations.are_equal(x.valid_shape(dim), y.valid_shape(dim))) return false;
      if (x_has || y_has) both.push_back((x_has ? x : y).valid_shape(dim));
    }
    return room(both) > 0;
  });
  if (found) return *found;
  Shape shape = x.valid_shape();
  for (int dim = 0; dim < x.rank(); ++dim) {
    if (stretches(x, dim) && one_in(2)) shape[dim] = some_length(room(shape));
  }
  if (x.rank() < 4 && one_in(8)) shape.insert(shape.begin(), some_length(room(shape)));
  return broadcasting_to(shape);
}

}  // namespace tilery::fuzz
