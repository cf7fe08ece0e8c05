#include "jit/routines/routines.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <random>

#include "dsl/error.hpp"
#include "jit/support/half.hpp"
#include "runtime/device/device_core.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/guarded_memory.hpp"

using namespace tilery;
using namespace tilery::detail;

namespace {

using Point = std::array<std::int64_t, 3>;
enum class Layout { dense, transposed, reversed_with_gaps };

Point with(Point point, int dim, std::int64_t value) {
  point[dim] = value;
  return point;
}

template <class Visit>
void for_each_point(const Point& shape, const Visit& visit) {
  for (std::int64_t i = 0; i < shape[0]; ++i) {
    for (std::int64_t j = 0; j < shape[1]; ++j) {
      for (std::int64_t k = 0; k < shape[2]; ++k) visit(Point{i, j, k});
    }
  }
}

// A tensor of rank 3 whose gaps hold a pattern, so that comparing `bytes` also finds stray writes.
struct Patch {
  Patch(DType type, Point extents, Layout layout = Layout::dense) : dtype(type), shape(extents) {
    const std::int64_t size = shape[0] * shape[1] * shape[2];
    strides = {shape[1] * shape[2], shape[2], 1};
    if (layout == Layout::transposed) strides = {1, shape[0], shape[0] * shape[1]};
    if (layout == Layout::reversed_with_gaps) {
      strides = {-2 * strides[0], -2 * strides[1], -2};
      origin = 2 * size;
    }
    bytes.assign((origin + size + 1) * size_of(dtype), 0x5a);
  }

  TensorRef ref() {
    return {reinterpret_cast<std::byte*>(at({})),
            dtype,
            3,
            {shape[0], shape[1], shape[2]},
            {strides[0], strides[1], strides[2]}};
  }
  TensorRef last_dim() { return {reinterpret_cast<std::byte*>(at({})), dtype, 1, {shape[2]}, {strides[2]}}; }

  unsigned char* at(const Point& p) {
    return bytes.data() + (origin + p[0] * strides[0] + p[1] * strides[1] + p[2] * strides[2]) * size_of(dtype);
  }

  template <class T>
  T& as(const Point& p) {
    return *reinterpret_cast<T*>(at(p));
  }

  double get(const Point& p) {
    switch (dtype) {
      case f32: return as<float>(p);
      case f16: return f16_to_float(as<std::uint16_t>(p));
      case bf16: return bf16_to_float(as<std::uint16_t>(p));
      case i64: return static_cast<double>(as<std::int64_t>(p));
      case i32: return as<std::int32_t>(p);
      case i8: return as<std::int8_t>(p);
      default: return as<std::uint8_t>(p);
    }
  }

  void set(const Point& p, double value) {
    if (dtype == f32) as<float>(p) = static_cast<float>(value);
    if (dtype == f16) as<std::uint16_t>(p) = float_to_f16(static_cast<float>(value));
    if (dtype == bf16) as<std::uint16_t>(p) = float_to_bf16(static_cast<float>(value));
    if (is_float(dtype)) return;
    const auto whole = static_cast<std::int64_t>(value);
    std::memcpy(at(p), &whole, size_of(dtype));
  }

  void copy(const Point& to, Patch& source, const Point& from) { std::memcpy(at(to), source.at(from), size_of(dtype)); }
  std::int64_t index(const Point& p) { return static_cast<std::int64_t>(get(p)); }

  Patch& fill(std::int64_t low, std::int64_t high) {
    static std::mt19937_64 random;
    for_each_point(shape, [&](const Point& p) {
      set(p, static_cast<double>(low + static_cast<std::int64_t>(random() % (high - low))));
    });
    return *this;
  }

  bool operator==(const Patch&) const = default;

  DType dtype;
  Point shape;
  Point strides{};
  std::int64_t origin = 0;
  std::vector<unsigned char> bytes;
};

bool sorts_right(Patch x, int dim, std::int64_t k, bool descending, Layout layout, Core& core) {
  Patch values(x.dtype, with(x.shape, dim, k), layout), indices(i64, values.shape, layout);
  Patch expected_values = values, expected_indices = indices;
  for_each_point(with(x.shape, dim, 1), [&](const Point& row) {
    std::vector<std::pair<long double, std::int64_t>> entries;
    for (std::int64_t i = 0; i < x.shape[dim]; ++i) {
      const Point at = with(row, dim, i);
      entries.emplace_back(x.dtype == i64 ? x.as<std::int64_t>(at) : static_cast<long double>(x.get(at)), i);
    }
    const auto less = [](long double a, long double b) { return a < b || (std::isnan(b) && !std::isnan(a)); };
    std::stable_sort(entries.begin(), entries.end(), [&](const auto& a, const auto& b) {
      return descending ? less(b.first, a.first) : less(a.first, b.first);
    });
    for (std::int64_t i = 0; i < k; ++i) {
      expected_values.copy(with(row, dim, i), x, with(row, dim, entries[i].second));
      expected_indices.as<std::int64_t>(with(row, dim, i)) = entries[i].second;
    }
  });
  routines::top_k(x.ref(), dim, descending, values.ref(), indices.ref(), core);
  return values == expected_values && indices == expected_indices;
}

const std::vector<Layout> layouts = {Layout::dense, Layout::transposed, Layout::reversed_with_gaps};
const std::vector<DType> numbers = {f32, f16, bf16, i64, i32, i8, u8};

}  // namespace

TEST_CASE("top_k is a stable sort's head, for each length and k", "[routines]") {
  const Launch launch(Device(), 1);
  const std::int64_t spread = GENERATE(1, 3, 100000);
  for (const int count : {0, 1, 2, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 256, 1001}) {
    for (const int k : {0, 1, 2, 4, 5, 8, 33, 100, count}) {
      if (k > count) continue;
      CAPTURE(spread, count, k);
      const Patch x = Patch(f32, {1, 2, count}).fill(-spread / 2, spread - spread / 2);
      CHECK(sorts_right(x, 2, k, (count + k) % 2 == 0, Layout::dense, launch.core()));
    }
  }
}

TEST_CASE("top_k orders the special values of each dtype, along any dim", "[routines]") {
  const Launch launch(Device(), 2);
  const DType dtype = GENERATE(from_range(numbers));
  const Layout layout = GENERATE(from_range(layouts));
  const bool descending = GENERATE(false, true);
  CAPTURE(dtype, layout, descending);
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const std::vector<double> specials =
      is_float(dtype) ? std::vector{-std::nan(""), 0.0, infinity, -0.0, std::nan(""), -infinity, 0.0, 1e-7}
                      : std::vector<double>{INT32_MIN, INT32_MAX, 0x1p40, -0x1p63, INT32_MIN};
  Patch x = Patch(dtype, {3, 2, 37}, layout).fill(-100, 100);
  for (std::int64_t i = 0; i < std::ssize(specials); ++i) x.set({1, 0, 5 * i}, specials[i]);
  for (std::int64_t i = 0; i < 37; ++i) x.set({2, 1, i}, specials[i % 2]);
  for (int dim = 0; dim < 3; ++dim) {
    CHECK(sorts_right(x, dim, 2, descending, layout, launch.core()));
    CHECK(sorts_right(x, dim, x.shape[dim], descending, layout, launch.core()));
  }
}

TEST_CASE("top_k keeps equals in order across the pieces of a long row", "[routines]") {
  const Launch launch(Device(), 1);
  const auto [dtype, spread, k] = GENERATE(table<DType, int, int>({{f32, 20000, 50}, {bf16, 5, 3}, {i64, 9000, 2100}}));
  CHECK(sorts_right(Patch(dtype, {1, 1, 70001}).fill(0, spread), 2, k, dtype != bf16, Layout::dense, launch.core()));
}

TEST_CASE("a long sort is stable on any number of cores, also where only a key's last bits differ", "[routines]") {
  const Launch launch(Device(), GENERATE(1, 3));
  constexpr std::int64_t count = 40001;
  CHECK(sorts_right(Patch(f32, {1, 2, count}).fill(-500, 500), 2, count, true, Layout::dense, launch.core()));

  Patch x(i64, {1, 1, count});
  std::mt19937_64 random(1);
  for (std::int64_t i = 0; i < count; ++i)
    x.as<std::uint64_t>({0, 0, i}) = (random() & 0xf00f000000000f0f) | i % 2 << 20;
  for (const bool descending : {false, true}) {
    for (const std::int64_t k : {count, count / 3, std::int64_t{5}}) {
      CHECK(sorts_right(x, 2, k, descending, Layout::dense, launch.core()));
    }
  }
}

TEST_CASE("the routines reach beyond 2^31 elements and 2^32 bytes", "[routines]") {
  const Launch launch(Device(), 2);
  constexpr std::int64_t apart = (std::int64_t{1} << 31) + 16;
  const GuardedMemory memory(3 * apart * sizeof(float));
  const TensorRef far{memory.begin(), f32, 3, {1, 3, 8}, {0, apart, 1}},
      whole{memory.begin(), f32, 1, {3 * apart}, {1}};
  Patch x = Patch(f32, {1, 3, 8}, Layout::transposed).fill(1, 100), y(f32, x.shape), places(i64, x.shape);
  routines::transpose_copy(x.ref(), far, launch.core());
  CHECK(memory.at<float>(2 * apart + 7) == x.get({0, 2, 7}));

  routines::running_sum(far, 1, y.ref(), launch.core());
  CHECK(y.get({0, 2, 7}) == x.get({0, 0, 7}) + x.get({0, 1, 7}) + x.get({0, 2, 7}));

  Patch index(i64, {1, 1, 1}), one(f32, index.shape);
  index.set({}, 2 * apart + 7);
  one.set({}, 1000);
  routines::index_add(whole, 0, index.last_dim(), one.last_dim(), launch.core());
  routines::gather(whole, 0, index.last_dim(), one.last_dim(), launch.core());
  CHECK(one.get({}) == x.get({0, 2, 7}) + 1000);

  routines::top_k(far, 1, true, y.ref(), places.ref(), launch.core());
  CHECK(y.get({0, 0, 7}) == one.get({}));
  CHECK(places.index({0, 0, 7}) == 2);
}

TEST_CASE("top_k shares many rows among the cores", "[routines]") {
  const Launch launch(Device(), 3);
  CHECK(sorts_right(Patch(f32, {3, 101, 32}).fill(0, 1000), 2, 2, true, Layout::dense, launch.core()));
}

TEST_CASE("the indexing routines follow their definitions, duplicates in order", "[routines]") {
  const Launch launch(Device(), 3);
  const auto kind = GENERATE(table<DType, Point>({{f32, {3, 4, 21}},
                                                  {f16, {3, 4, 5}},
                                                  {bf16, {2, 1, 9}},
                                                  {i8, {3, 2, 40}},
                                                  {i32, {1, 1, 1}},
                                                  {i64, {4, 5, 900}},
                                                  {f16, {2, 3, 1100}}}));
  const DType dtype = std::get<DType>(kind);
  const Point shape = std::get<Point>(kind);
  const Layout layout = GENERATE(from_range(layouts));
  const int dim = GENERATE(0, 1, 2);
  const int picks = GENERATE(0, 7);
  CAPTURE(dtype, shape, layout, dim, picks);
  const DType index_type = dim == 1 ? i32 : i64;
  Patch x = Patch(dtype, shape, layout).fill(-100, 100);
  Patch src = Patch(dtype, with(shape, dim, picks), layout).fill(-100, 100);
  Patch index = Patch(index_type, src.shape, layout).fill(0, shape[dim]);
  Patch rows = Patch(index_type, {1, 1, picks}, layout).fill(0, std::min<std::int64_t>(shape[dim], 3));

  Patch gathered = src, selected = src, scattered = x, copied = x, added = x;
  std::vector<Patch> got = {src, src, x, x, x};
  Patch sums(i64, shape);
  for_each_point(shape, [&](const Point& p) { sums.set(p, x.get(p)); });
  for_each_point(src.shape, [&](const Point& p) {
    const Point named = with(p, dim, index.index(p));
    const Point in_row = with(p, dim, rows.index({0, 0, p[dim]}));
    gathered.copy(p, x, named);
    selected.copy(p, x, in_row);
    scattered.copy(named, src, p);
    copied.copy(in_row, src, p);
    sums.set(in_row, sums.get(in_row) + src.get(p));
    added.set(in_row, sums.get(in_row));
  });
  routines::gather(x.ref(), dim, index.ref(), got[0].ref(), launch.core());
  routines::index_select(x.ref(), dim, rows.last_dim(), got[1].ref(), launch.core());
  routines::scatter(got[2].ref(), dim, index.ref(), src.ref(), launch.core());
  routines::index_copy(got[3].ref(), dim, rows.last_dim(), src.ref(), launch.core());
  routines::index_add(got[4].ref(), dim, rows.last_dim(), src.ref(), launch.core());
  CHECK(got[0] == gathered);
  CHECK(got[1] == selected);
  CHECK(got[2] == scattered);
  CHECK(got[3] == copied);
  CHECK(got[4] == added);
}

TEST_CASE("an index out of range is an error that gives it and the extent", "[routines]") {
  const Launch launch(Device(), 1);
  const std::int64_t bad = GENERATE(as<std::int64_t>(), -1, 5, std::int64_t{1} << 32);
  Patch x = Patch(GENERATE(f32, f16), {1, 1, 5}).fill(0, 9), dense = Patch(x.dtype, {1, 1, 2}).fill(10, 19);
  Patch index(i64, dense.shape);
  index.set({0, 0, 0}, 0);
  index.set({0, 0, 1}, static_cast<double>(bad));
  const std::string expected = message("index {} is out of range for an extent of 5", bad);
  const Patch before = x;
  for (const auto routine : {routines::index_select, routines::index_copy, routines::index_add}) {
    CHECK_THROWS_WITH(routine(x.ref(), 2, index.last_dim(), dense.ref(), launch.core()), expected);
  }
  CHECK(x == before);
  for (const auto routine : {routines::gather, routines::scatter}) {
    CHECK_THROWS_WITH(routine(x.ref(), 2, index.ref(), dense.ref(), launch.core()), expected);
  }
}

TEST_CASE("cumsum runs along any dim", "[routines]") {
  const Launch launch(Device(), 2);
  const Point shape = GENERATE(Point{19, 3, 35}, Point{2, 0, 3}, Point{1, 1, 1}, Point{3, 70, 70}, Point{3, 1, 2100});
  const Layout layout = GENERATE(from_range(layouts));
  const int dim = GENERATE(0, 1, 2);
  Patch x = Patch(dim == 1 ? i64 : f32, shape, layout).fill(-100, 100), y(x.dtype, shape), expected = y;
  for_each_point(shape, [&](const Point& p) {
    expected.set(p, x.get(p) + (p[dim] > 0 ? expected.get(with(p, dim, p[dim] - 1)) : 0));
  });
  routines::running_sum(x.ref(), dim, y.ref(), launch.core());
  CHECK(y == expected);
}

TEST_CASE("a long cumsum and a long arange keep their accuracy", "[routines]") {
  const Launch launch(Device(), 2);
  constexpr std::int64_t count = 1 << 20;
  float tenth = 0.1F;
  Patch sums(f32, {1, 1, count}), ramp = sums;
  routines::running_sum({reinterpret_cast<std::byte*>(&tenth), f32, 1, {count}, {0}}, 0, sums.last_dim(),
                        launch.core());
  routines::arange(tenth, tenth, ramp.last_dim(), launch.core());
  CHECK(sums.get({0, 0, count - 1}) == tenth * count);
  CHECK(ramp == sums);
}

TEST_CASE("transpose_copy moves each element, for each size and layout", "[routines]") {
  const Launch launch(Device(), 2);
  const DType dtype = GENERATE(u8, f16, f32, i64);
  const Point shape =
      GENERATE(Point{70, 2, 133}, Point{16, 1, 16}, Point{1, 1, 1}, Point{1, 1, 200}, Point{5, 0, 3}, Point{3, 9, 2});
  Patch x = Patch(dtype, shape, GENERATE(Layout::transposed, Layout::reversed_with_gaps)).fill(0, 255);
  Patch y(dtype, shape), expected = y;
  for_each_point(shape, [&](const Point& p) { expected.copy(p, x, p); });
  routines::transpose_copy(x.ref(), y.ref(), launch.core());
  CHECK(y == expected);
}
