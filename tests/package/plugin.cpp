// A plugin that starts Tilery's workers, and leaves them spinning when it returns.

#include <algorithm>
#include <tilery/tilery.hpp>

namespace tl = tilery;

extern "C" bool run_kernel() {
  const tl::ScopedOption cores("cores", 4);
  const tl::Kernel product = tl::jit("product", [](tl::Tensor x) { return tl::matmul(x, x); });
  const tl::Array sums = product(tl::Array::random({512, 512}, tl::f32, {.low = 1, .high = 1}))[0];
  return std::count(sums.data<float>(), sums.data<float>() + sums.size(), 512.0F) == sums.size();
}
