// Extents, strides and allocations beyond 32 bits. Pages that are never written take no memory.
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "dsl/control.hpp"
#include "dsl/primitives.hpp"
#include "runtime/verify/views.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/elements.hpp"
#include "tests/support/guarded_memory.hpp"
#include "tests/support/plans.hpp"

using namespace tilery;

namespace {

using Tensors = std::vector<Tensor>;
constexpr std::int64_t two_to_31 = std::int64_t{1} << 31;

/// Those that can pass over 2 GiB in about a second.
std::vector<std::string> fast_backends() {
#ifdef TILERY_SANITIZED
  return backend_name() == "highway" ? std::vector<std::string>() : std::vector{backend_name()};
#else
  return compiling_backends();
#endif
}

}  // namespace

TEST_CASE("strides and offsets may exceed 32 bits, in every kind of step", "[traps][sizes]") {
  Everywhere far([](Tensor x, Tensor index, Tensor out) {
    const Tensor turned = transpose(x, 0, 1);
    out(all) = x + 1;
    for (Int i : loop(x.shape(0))) out(i, 0) = x(index(i).item(), 15);
    out(all) = index_add(out, 0, index, x);
    return Tensors{sum(x, {.dim = 1}),
                   amax(x, {.dim = 0}),
                   turned * 2,
                   clone(turned),
                   matmul(x, turned),
                   matmul(turned, x),
                   index_select(x, 0, index),
                   gather(turned, 1, unsqueeze(index, 0)),
                   cumsum(x, {.dim = 0}),
                   sort(turned).values};
  });
  for (const auto& [dtype, sign] : {std::pair(u8, 1), {f32, 1}, {f16, -1}}) {
    CAPTURE(dtype);
    const GuardedMemory memory((2 * two_to_31 + 32) * size_of(dtype));
    const auto rows_at = [&, dtype = dtype, sign = sign](std::int64_t column) {
      return Array::view(memory.begin() + (column + (sign < 0 ? 2 * two_to_31 : 0)) * size_of(dtype), dtype, {3, 16},
                         {sign * two_to_31, 1});
    };
    detail::copy_into(rows_at(0), counting({3, 1}, dtype));
    CHECK(far.gives(rows_at(0), numbers({2, 0, 1}, i32), rows_at(16)) == Floats{0, 16, 32});
    CHECK(values(detail::narrowed(rows_at(16), 1, 0, 2)) == Floats{3, 2, 2, 4, 1, 3});
  }
}

TEST_CASE("indices and slices reach elements beyond 2^32", "[traps][sizes]") {
  constexpr std::int64_t last = 2 * two_to_31 + 40;
  const GuardedMemory memory(last + 1);
  const Array x = Array::view(memory.begin(), u8, {last + 1});
  const auto reach = [](Tensor t, Tensor index) {
    const Int n = t.shape(0);
    t(Slice{n - 19, n}) = arange(n, {.start = n - 19}) - 2 * two_to_31;
    t(all) = scatter(t, 0, index - 1, 7);
    return cat({index_select(t, 0, index), gather(t, 0, index - 1), unsqueeze(t(index.item() - 2), 0),
                slice(t, {.start = 40, .step = two_to_31})});
  };
  for (const std::string& backend : compiling_backends()) {
    const ScopedOption chosen("backend", backend);
    for (const DimKind kind : {Static, Dynamic}) {
      std::memset(memory.begin() + last - 20, 0, 21);
      const Kernel kernel = jit("reach", reach, {inout("x", {kind}), input("index", {1})});
      CHECK(values(kernel(x, array_of<std::int64_t>({last}))[0]) == Floats{40, 7, 38, 0, 0, 40});
    }
  }
}

TEST_CASE("a reduction takes in each of more than 2^31 elements", "[traps][sizes]") {
  constexpr std::int64_t count = two_to_31 + 37;
  const GuardedMemory memory(count);
  madvise(memory.begin(), memory.size(), MADV_HUGEPAGE);
  const Array x = Array::view(memory.begin(), u8, {count});
  x.data<std::uint8_t>()[count - 1] = 200;
  x.data<std::uint8_t>()[two_to_31 - 1] = 3;
  x.data<std::uint8_t>()[0] = 1;
  for (const std::string& backend : fast_backends()) {
    const ScopedOption chosen("backend", backend);
    const Kernel kernel = jit("total", [](Tensor t) { return sum(cast(t, f32)); }, {input("x", {Dynamic})});
    CHECK(values(kernel(x)[0]) == Floats{204});
  }
}

TEST_CASE("an elementwise op writes each of more than 2^31 elements once", "[traps][sizes]") {
  // The same small file is mapped again and again, so each of its bytes counts the elements that lie on it.
  constexpr std::int64_t file_bytes = 16 << 20, count = two_to_31 + 37;
  const GuardedMemory memory(two_to_31 + file_bytes);
  const int file = memfd_create("folded", 0);
  REQUIRE(ftruncate(file, file_bytes) == 0);
  for (std::int64_t offset = 0; offset < count; offset += file_bytes) {
    REQUIRE(mmap(memory.begin() + offset, file_bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED | MAP_POPULATE,
                 file, 0) != MAP_FAILED);
  }
  close(file);
  const ScopedOption one("cores", 1);
  for (const std::string& backend : fast_backends()) {
    const ScopedOption chosen("backend", backend);
    std::memset(memory.begin(), 0, file_bytes);
    jit("bump", [](Tensor t) { t(all) += 1; })(Array::view(memory.begin(), u8, {count}));
    std::vector<std::uint8_t> expected(file_bytes, two_to_31 / file_bytes);
    std::fill_n(expected.begin(), count % file_bytes, expected[0] + 1);
    CHECK(std::memcmp(memory.begin(), expected.data(), file_bytes) == 0);
  }
}

TEST_CASE("a softmax keeps nothing in memory, whatever its rows look like", "[traps][sizes]") {
  const GuardedMemory memory(400'000'000);
  for (const auto& [shape, dim] : {std::pair(Extents{10'000, 10'000}, 0), {{30'000'000, 3}, 1}, {{100'000'000}, 0}}) {
    const Kernel kernel = jit("softmax", [dim = dim](Tensor x) { return softmax(x, {.dim = dim}); });
    const detail::Plan& plan = plan_of(kernel, {Array::view(memory.begin(), f32, shape)});
    CHECK(plan.steps.size() == 1);
    CHECK(count_intermediates(plan) == 0);
  }
}

TEST_CASE("an allocation that fails or overflows is an error, and the next launch works", "[traps][sizes]") {
  using Greedy = Tensor (*)(Tensor x, Int n);
  const Greedy greedy[] = {
      [](Tensor x, Int n) {
        return expand(x, {n, n});
      },
      [](Tensor x, Int n) {
        return cumsum(expand(x, {n, n}))(0, 0);
      },
      [](Tensor x, Int n) { return sort(expand(x, {n * n})).values(0); },
      [](Tensor x, Int n) {
        return matmul(expand(x, {n, 1}), expand(x, {1, n}))(0, 0);
      },
      [](Tensor x, Int n) {
        const Tensor out = empty({4}, f32);
        for (Int i : loop(4)) {
          const Tensor scratch = empty({n, n}, f32);
          scratch(i) = x;
          out(i) = scratch(i, 0);
        }
        return out(0);
      },
  };
  const ScopedOption chosen("backend", GENERATE(from_range(backend_names())));
  for (std::size_t i = 0; i < std::size(greedy); ++i) {
    const Kernel kernel = jit("greedy", greedy[i]);
    // More than any address space, then more bytes than 64 bits count, and then more elements.
    for (const int bits : {29, 31, 33}) {
      CAPTURE(backend_name(), i, bits);
      CHECK_THROWS_AS(kernel(1.0, std::int64_t{1} << bits), Error);
    }
    CHECK(values(kernel(1.0, 4)[0])[0] == 1);
  }
}
