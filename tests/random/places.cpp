// The half of `Author` that makes parameters, and windows on memory.
#include <algorithm>
#include <utility>

#include "tests/random/author.hpp"

namespace tilery::fuzz {
namespace {

template <std::size_t... positions>
Tensor index_with(const Tensor& x, const std::vector<Index>& indices, std::index_sequence<positions...> /*positions*/) {
  if constexpr (sizeof...(positions) < max_rank) {
    if (indices.size() > sizeof...(positions)) {
      return index_with(x, indices, std::make_index_sequence<sizeof...(positions) + 1>());
    }
  }
  return x(indices[positions]...);
}

Tensor indexed(const Tensor& x, const std::vector<Index>& indices) {
  return indices.empty() ? x : index_with(x, indices, std::index_sequence<0>());
}

std::pair<double, double> usual_range(DType dtype, bool is_wide) {
  if (is_float(dtype)) return is_wide ? std::pair(-300.0, 300.0) : std::pair(-2.0, 2.0);
  if (dtype == boolean) return {0, 2};
  if (!is_wide) return {dtype == u8 ? 0 : -9, 10};
  const double half = dtype == i64 ? 0x1p62 : dtype == i32 ? 0x1p31 : 128;
  return dtype == u8 ? std::pair(0.0, 256.0) : std::pair(-half, half);
}

}  // namespace

Shape shape_of(const Place& place) {
  Shape shape;
  for (const Cut& cut : place.cuts) {
    if (cut.length) shape.emplace_back(*cut.length);
  }
  return shape;
}

Place all_of(const Tensor& whole) {
  Place place{whole.binding()};
  for (const Int& extent : whole.valid_shape()) place.cuts.push_back({.length = extent.binding()});
  return place;
}

int Author::promises() const {
  return static_cast<int>(std::ranges::count_if(loops, &EnclosingLoop::is_promised_parallel));
}

Binding Author::require_parameter(Need need, Role role) {
  need.spec.name = detail::message("p{}", parameter_count_++);
  need.spec.role = role;
  const Binding parameter = supply_(need);
  for (std::size_t dim = 0; dim < need.shape.size(); ++dim) {
    situations.fix(Tensor(parameter).valid_shape(static_cast<std::int64_t>(dim)), need.shape[dim]);
  }
  return parameter;
}

Int Author::size(std::size_t position) {
  const auto [extent, is_dynamic] = script_.sizes[position];
  if (!is_dynamic) return extent;
  if (!sizes_[position]) {
    const Need ruler{.spec = input("", {detail::message("n{}", position)}), .dtype = u8, .shape = {extent}};
    sizes_[position] = Tensor(require_parameter(ruler, Role::input)).valid_shape(0).binding();
  }
  return Int(*sizes_[position]);
}

Dim Author::dim_for(const Int& extent) const {
  for (std::size_t i = 0; i < sizes_.size(); ++i) {
    if (sizes_[i] && expr_of(Int(*sizes_[i])) == expr_of(extent)) return detail::message("n{}", i);
  }
  return Static;
}

Place Author::new_place(const Shape& shape, DType dtype, Role role, std::optional<std::int64_t> limit) {
  Need need{.spec = input("", {}), .dtype = dtype, .seed = script_.seed * 0x10000 + below(0x10000)};
  std::tie(need.low, need.high) = limit ? std::pair(0.0, static_cast<double>(*limit)) : usual_range(dtype, one_in(5));
  Place place{.whole = {}, .promises = promises()};
  const auto add_dim = [&](const Int& extent, Cut cut) {
    // A dim of extent 1 stretches, which a tail must not do.
    const bool is_padded =
        role != Role::output && (one_in(6) || (!extent.is_constant() && dim_for(extent).name.empty()));
    const std::int64_t most = std::max<std::int64_t>(situations.most(extent), 0), slack = is_padded ? 2 : 0;
    cut.start = (Int(cut.start) + below(slack + 1)).binding();
    const bool is_anonymous = most > 1 && one_in(script_.has_bad_arguments ? 2 : 10);
    need.spec.dims.push_back(is_anonymous ? Dynamic : is_padded ? Static : dim_for(extent));
    need.shape.push_back(most + slack);
    place.cuts.push_back(cut);
  };

  std::vector<const EnclosingLoop*> tilers(shape.size());
  for (const EnclosingLoop& loop : loops) {
    const bool moves = role == Role::inout ? promises() > 0 || !one_in(10) : one_in(2);
    std::size_t dim = 0;
    const auto is_tiled = [&] {
      return loop.tile && tilers[dim] == nullptr && expr_of(shape[dim]) == expr_of(Int(*loop.tile->length));
    };
    while (dim < shape.size() && !is_tiled()) ++dim;
    if (dim < shape.size() && situations.least(Int(loop.trips)) > 0) {
      if (moves || role != Role::inout) tilers[dim] = &loop;
    } else if (moves) {
      add_dim(situations.least(Int(loop.trips)) > 0 ? Int(loop.trips) : max(Int(loop.trips), 1),
              {.start = loop.counter});
    }
  }
  for (std::size_t dim = 0; dim < shape.size(); ++dim) {
    const EnclosingLoop* loop = tilers[dim];
    loop != nullptr ? add_dim(Int(loop->tiled_extent), *loop->tile)
                    : add_dim(shape[dim], {.length = shape[dim].binding()});
  }
  place.whole = require_parameter(std::move(need), role);
  return place;
}

Tensor Author::new_input(const Shape& shape, DType dtype) {
  return window(new_place(shape, dtype, one_in(6) ? Role::constant : Role::input));
}

Tensor Author::window(const Place& place) {
  const Tensor whole(place.whole);
  const bool is_exact = one_in(3) && std::ranges::all_of(place.cuts, [](const Cut& cut) { return cut.step == 1; });
  std::vector<Index> indices;
  Shape bounds, offsets;
  for (const Cut& cut : place.cuts) {
    const Int start(cut.start);
    if (!cut.length) {
      indices.emplace_back(start);
      continue;
    }
    const Int length(*cut.length);
    if (cut.step > 1) {
      indices.emplace_back(Slice{start, start + length * cut.step}.every(cut.step));
      continue;
    }
    const bool is_whole =
        expr_of(length) == expr_of(whole.valid_shape(std::ssize(indices))) && situations.most(start) == 0;
    const bool is_open = one_in(12) && situations.are_equal(start + length, whole.valid_shape(std::ssize(indices)));
    const Slice slice = is_open ? Slice{start, INT64_MAX - some_int()} : Slice{start, start + length, cut.tile_size};
    indices.push_back(is_exact || (is_whole && !is_open) ? Index(all) : Index(slice));
    bounds.push_back(length.is_constant() ? length : std::max<std::int64_t>(situations.most(length), 2));
    offsets.push_back(start);
  }
  if (!is_exact || bounds.empty()) return indexed(whole, indices);
  return view(indexed(whole, indices), bounds, offsets, {.valid_shape = shape_of(place)});
}

void Author::store_in_new_output(const Tensor& value) {
  const Shape shape = value.valid_shape();
  const auto is_plain = [&](const Int& extent) { return extent.is_constant() || !dim_for(extent).name.empty(); };
  const bool is_whole = depth_ == 0 && std::ranges::all_of(shape, is_plain) && !one_in(2);
  const DType dtype = one_in(6) ? some_dtype() : value.dtype();
  const Place place = new_place(shape, dtype, is_whole ? Role::output : Role::inout);
  window(place) = value;
  if (promises() == 0) places.push_back(place);
}

Int Author::some_offset(const Int& length, const Int& extent) {
  const std::int64_t last = situations.least(extent - length);
  const Int base = some_int();
  const int factor = one_of({1, 1, 2, 3, -1});
  const Int stride = one_in(3) ? factor * length : factor;
  Int offset = base * stride + (factor < 0 ? last : one_of({0, 1, 0, 2}));
  const bool fits = situations.least(offset) >= 0 && situations.most(offset + length - extent) <= 0;
  return fits ? offset : base % (last + 1);
}

Place Author::some_box(const Tensor& whole) {
  Place place = all_of(whole);
  for (Cut& cut : place.cuts) {
    const Int extent(*cut.length);
    const int kind = below(6);
    if (kind == 2 && situations.least(extent) > 0) {
      cut = {.start = some_offset(1, extent).binding()};
    } else if (kind == 3 && situations.least(extent) > 0) {
      const Int length = one_in(2) ? extent - 1 : some_length(situations.least(extent));
      cut = {some_offset(length, extent).binding(), length.binding()};
    } else if (kind == 1 && one_in(2) && situations.least(extent) > 2) {
      const int step = one_of({2, 3});
      const Int start = some_int() % step;
      cut = {.start = start.binding(), .length = (extent / step).binding(), .step = step};
    } else if (kind >= 3 && !loops.empty()) {
      const EnclosingLoop loop = loops[below(std::ssize(loops))];
      if (loop.tile && situations.most(Int(loop.tiled_extent) - extent) <= 0) cut = *loop.tile;
      if (!loop.tile && situations.most(Int(loop.counter) - extent) < 0) cut = {.start = loop.counter};
    }
  }
  return place;
}

}  // namespace tilery::fuzz
