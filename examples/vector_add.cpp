// The smallest kernel: a loop over tiles, compiled once for every length.

#include <cstdint>
#include <cstdio>
#include <tilery/tilery.hpp>

namespace tl = tilery;

// The last tile is shorter, and needs no code of its own. The tiles are apart, so they share the cores.
void vector_add(tl::Tensor a, tl::Tensor b, tl::Tensor out) {
  for (tl::Slice part : tl::tiles(a.shape(0), 4096)) out(part) = a(part) + b(part);
}

int main() {
  // A named dim is dynamic, and must be equal wherever it recurs.
  tl::Kernel kernel =
      tl::jit("vector_add", vector_add, {tl::input("a", {"n"}), tl::input("b", {"n"}), tl::output("out", {"n"})});

  for (const std::int64_t n : {7, 4096, 100'003}) {
    const tl::Array a = tl::Array::random({n}, tl::f32, {.seed = 1});
    const tl::Array b = tl::Array::random({n}, tl::f32, {.seed = 2});
    const tl::Array golden = tl::Array::zeros({n});
    for (std::int64_t i = 0; i < n; ++i) golden.data<float>()[i] = a.data<float>()[i] + b.data<float>()[i];

    // From here on, a call throws with a report if its third argument differs from the golden.
    kernel.set_verify_golden_data({std::nullopt, std::nullopt, golden});
    kernel(a, b, tl::Array::zeros({n}));
  }
  std::printf("vector_add is exact at three lengths; compilations: %d\n", kernel.compile_count());
  return kernel.compile_count() == 1 ? 0 : 1;
}
