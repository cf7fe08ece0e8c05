// Making and calling kernels, spelled as outside programs spell it.
#include <cstring>
#include <deque>
#include <tilery/tilery.hpp>

#include "bench/support/founding.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/everywhere.hpp"
#include "tests/support/guarded_memory.hpp"
#include "tests/support/temp_folder.hpp"

namespace tl = tilery;

namespace {

/// Operands whose product is quick to write down: `a[r, k] = u[r] * p[k]` and `b[k, c] = q[k] + v[c]`, in small
/// integers.
struct FoundingCase {
  FoundingCase(int batch, int seq)
      : a(tl::Array::zeros({256, batch, seq})),
        b(tl::Array::zeros({batch, seq, 64})),
        golden(tl::Array::zeros({(batch + 4) / 5, (seq + 4) / 5, 256, 64})) {
    const int count = batch * seq;
    float *left = a.data<float>(), *right = b.data<float>(), *sums = golden.data<float>();
    std::vector<int> p_sums(golden.size() / 256 / 64), pq_sums(p_sums);
    for (int k = 0; k < count; ++k) {
      const int p = k % 7 + 1, q = k * k % 11, tile = k / seq / 5 * ((seq + 4) / 5) + k % seq / 5;
      for (int r = 0; r < 256; ++r) left[r * count + k] = static_cast<float>((r - 100) * p);
      for (int c = 0; c < 64; ++c) right[k * 64 + c] = static_cast<float>(q + c);
      p_sums[tile] += p;
      pq_sums[tile] += p * q;
    }
    for (std::size_t tile = 0; tile < p_sums.size(); ++tile) {
      const int p = p_sums[tile], pq = pq_sums[tile];
      for (int row = 0; row < 256; ++row) {
        for (int column = 0; column < 64; ++column) *sums++ = static_cast<float>((row - 100) * (pq + p * column));
      }
    }
  }

  tl::Array a, b, golden;
};

void add_into(const tl::Tensor& a, const tl::Tensor& b, const tl::Int& n, const tl::Tensor& out) {
  out(tl::all) = a + b * n;
}

tl::Kernel adding() {
  return tl::jit("add", add_into,
                 {tl::input("a", {"rows", 2}), tl::input("b", {"rows", tl::Static}), tl::scalar("n"),
                  tl::output("out", {tl::Dynamic, 2})});
}

}  // namespace

TEST_CASE("the founding kernel is right for every B and S up to 17, from one compilation", "[api][founding]") {
  std::vector<tl::Kernel> kernels;
  for (const std::string& backend : backend_names())
    kernels.emplace_back(tl::bench::founding_kernel()).set_option("backend", backend);
#ifdef TILERY_SANITIZED
  constexpr int stride = 23;
#else
  constexpr int stride = 1;
#endif
  const GuardedMemory memory[] = {GuardedMemory(1 << 19), GuardedMemory(1 << 19), GuardedMemory(1 << 20)};
  for (int both = 0; both < 18 * 18; both += stride) {
    const FoundingCase data(both / 18, both % 18);
    const bool at_end = both % 2 == 0;
    const tl::Array a = memory[0].hold(data.a, at_end), b = memory[1].hold(data.b, at_end),
                    out = memory[2].hold(data.golden, at_end);
    for (const tl::Kernel& kernel : kernels) {
      CAPTURE(data.b.shape(), backend_names()[&kernel - kernels.data()]);
      std::memset(out.raw_data(), 0xff, out.size() * sizeof(float));
      kernel(a, b, out);
      REQUIRE(tl::compare(out, data.golden).text.empty());
    }
  }
  for (const tl::Kernel& kernel : kernels) CHECK(kernel.compile_count() == 1);
}

TEST_CASE("the founding kernel takes a golden from a file, and suits an Ascend 910B", "[api][founding]") {
  const FoundingCase data(8, 7);
  const TempFolder folder;
  tl::save_npy(folder.path("golden.npy"), data.golden);
  tl::Kernel kernel = tl::bench::founding_kernel();
  kernel.set_verify_golden_data({std::nullopt, std::nullopt, tl::load_npy(folder.path("golden.npy"))},
                                {.rtol = 1e-3, .atol = 1e-3});
  kernel.set_option("run_mode", "checked");
  kernel.set_option("device_profile", "ascend910b");
  const tl::Array out = tl::Array::zeros({2, 2, 256, 64}, tl::f32);
  kernel(data.a, data.b, out);
  data.b.data<float>()[6 * 64] += 50;
  CHECK_THROWS_WITH(kernel(data.a, data.b, out),
                    mentions("only the last tile of dim 1") && mentions("batch = 0, seq = 1"));
}

TEST_CASE("no kind of step changes an input or reaches past an array", "[api][guards]") {
  const tl::ScopedOption backend("backend", GENERATE(from_range(backend_names())));
  const tl::DType dtype = GENERATE(tl::f32, tl::f16, tl::i8);
  const auto body = [](tl::Tensor x, tl::Tensor lanes, tl::Tensor rows, tl::Tensor turned, tl::Tensor product,
                       tl::Tensor sorted) {
    lanes(tl::all) = x * x;
    rows(tl::all) = tl::amax(x, {.dim = 1});
    turned(tl::all) = tl::transpose(x, 0, 1);
    product(tl::all) = tl::matmul(x, x, {.transpose_a = true}) + tl::sum(tl::matmul(x, x, {.transpose_b = true}));
    sorted(tl::all) = tl::sort(x).values;
  };
  const tl::Kernel kernel =
      tl::jit("steps", body,
              {tl::input("x", {"m", "n"}), tl::output("lanes", {"m", "n"}), tl::output("rows", {"m"}),
               tl::output("turned", {"n", "m"}), tl::output("product", {"n", "n"}), tl::output("sorted", {"m", "n"})});
  for (const int n : {1, 3, 7, 9, 17, 33}) {
    for (const bool at_end : {true, false}) {
      CAPTURE(name_of(dtype), n, at_end);
      const tl::Array x = tl::Array::random({5, n}, dtype, {.low = -3, .high = 3});
      std::deque<GuardedMemory> memory;
      std::vector<tl::Array> args = {memory.emplace_back(1).hold(x, at_end)};
      for (const Extents& shape : std::vector<Extents>{{5, n}, {5}, {n, 5}, {n, n}, {5, n}}) {
        args.push_back(memory.emplace_back(8192).hold(tl::Array::zeros(shape, dtype), at_end));
      }
      CHECK(kernel.verify(args).text == "");
      CHECK(values(args[0]) == values(x));
    }
  }
}

TEST_CASE("a bad argument is named with the values at fault, and the kernel stays usable", "[api][errors]") {
  const tl::ScopedOption backend("backend", GENERATE(from_range(backend_names())));
  const tl::Kernel kernel = adding();
  const tl::Array x = counting({3, 2}), out = counting({3, 2});
  CHECK_THROWS_WITH(kernel(x, x, 1), "kernel add takes 4 arguments, [a, b, n, out], but got 3");
  CHECK_THROWS_WITH(kernel(x, counting({6}), 1, out),
                    mentions("argument b is f32[6], of rank 1, but the signature says rank 2"));
  CHECK_THROWS_WITH(kernel(counting({3, 4}), x, 1, out), mentions("argument a is f32[3, 4], with extent 4 in dim 1"));
  CHECK_THROWS_WITH(kernel(x, counting({4, 2}), 1, out), mentions("rows is 3 in argument a but 4 in argument b"));
  CHECK_THROWS_WITH(kernel(x, x, 1.5, out), mentions("argument n must be an integer, not f32[]"));
  CHECK_THROWS_WITH(kernel(x, 2, 1, out), mentions("argument b must be an Array or a float, not the integer 2"));
  CHECK_THROWS_WITH(kernel(x, x, UINT64_MAX, out), mentions("18446744073709551615"));
  CHECK_THROWS_WITH(kernel(x, counting({3, 5}), 1, out),
                    mentions("kernel_api_test.cpp:") && mentions("a f32[rows, 2]") && mentions("2 and 5"));
  CHECK_THROWS_WITH(kernel(x, x, 1, counting({4, 2})), mentions("kernel_api_test.cpp:") && mentions("3 and 4"));
  kernel(x, x, 2, out);
  CHECK(values(out) == Floats{0, 3, 6, 9, 12, 15});
}

TEST_CASE("a wrong dtype names the op, its line and the argument", "[api][errors]") {
  Everywhere([](tl::Tensor a) { return tl::matmul(bad(a), a); }).refuses("not arg0 i32[", counting({2, 2}, tl::i32));
  Everywhere([](tl::Tensor a) { return bad(a) & a; }).refuses("f32", counting({2}));
  Everywhere([](tl::Tensor a) { return tl::gather(bad(a), 0, a); }).refuses("arg0 f32[", counting({2}));
}

TEST_CASE("an output may lie between the elements of an input, but not on them", "[api][errors]") {
  const tl::Kernel kernel = adding();
  Floats memory = {1, 2, 0, 0, 3, 4, 0, 0};
  const tl::Array left = tl::Array::view(memory.data(), {2, 2}, {4, 1}), x = counting({2, 2});
  kernel(left, left, 1, tl::Array::view(&memory[2], {2, 2}, {4, 1}));
  CHECK(memory == Floats{1, 2, 2, 4, 3, 4, 6, 8});
  CHECK_THROWS_WITH(kernel(x, left, 1, tl::Array::view(&memory[1], {2, 2}, {4, 1})),
                    mentions("the output out overlaps argument b"));
  CHECK_THROWS_WITH(kernel(x, left, 1, x), mentions("the output out overlaps argument a"));
  CHECK_THROWS_WITH(kernel(x, x, 1, tl::Array::view(memory.data(), {2, 2}, {0, 1})),
                    mentions("the output out overlaps itself"));
  CHECK_THROWS_WITH(kernel(x, x, 1, tl::Array::view(std::as_const(memory).data(), {2, 2})), mentions("read-only"));
}

TEST_CASE("a signature must fit its function", "[api][errors]") {
  const auto body = [](tl::Tensor x, tl::Int n) { return x + n; };
  const auto here = mentions("kernel_api_test.cpp:");
  CHECK_THROWS_WITH(tl::jit("k", body, {tl::input("x", {})}),
                    here && mentions("has 2 parameters, but its signature has 1"));
  CHECK_THROWS_WITH(tl::jit("k", body, {tl::input("x", {}), tl::input("n", {})}), here && mentions("n is an Int"));
  CHECK_THROWS_WITH(tl::jit("k", body, {tl::input("x", {}), tl::scalar("x")}),
                    here && mentions("two parameters named x"));
}

TEST_CASE("dtypes and static extents are compiled in, and no value is", "[api]") {
  tl::Kernel kernel = tl::jit("scale", [](const tl::Tensor& x, tl::Tensor by, tl::Int n) {
    return std::vector{x * by, x + n};
  });
  const tl::Array x = counting({2});
  kernel.compile(x, 2.0, 1);
  CHECK(kernel.compile_count() == 1);
  const std::vector<tl::Array> results = kernel(x, 3.0F, std::size_t{7});
  CHECK(values(results[0]) == Floats{0, 3});
  CHECK(values(results[1]) == Floats{7, 8});
  CHECK_THAT(kernel.explain(x, 1.0, 1), mentions("mul"));
  CHECK(kernel.compile_count() == 1);
  kernel(counting({3}), 1.0, 1);
  CHECK(kernel(x.to(tl::f16), 1.0, 1)[0].dtype() == tl::f16);
  CHECK(kernel.compile_count() == 3);
}
