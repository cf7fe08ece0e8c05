// Five small ops on whole tensors, which the compiler fuses into one step that reads each row from memory once.

#include <cmath>
#include <cstdio>
#include <tilery/tilery.hpp>

namespace tl = tilery;

constexpr int rows = 37, columns = 1001;

tl::Tensor softmax_by_hand(tl::Tensor x) {
  const tl::Tensor weights = tl::exp(x - tl::amax(x, {.dim = -1, .keepdim = true}));
  return weights / tl::sum(weights, {.dim = -1, .keepdim = true});
}

// A double holds exp(100), so the reference needs no maximum.
tl::Array reference(const float* x) {
  tl::Array result = tl::Array::zeros({rows, columns});
  for (float* y = result.data<float>(); y != result.data<float>() + result.size(); x += columns, y += columns) {
    double total = 0;
    for (int j = 0; j < columns; ++j) total += std::exp(double{x[j]});
    for (int j = 0; j < columns; ++j) y[j] = static_cast<float>(std::exp(double{x[j]}) / total);
  }
  return result;
}

int main() {
  tl::Kernel kernel = tl::jit("softmax", softmax_by_hand, {tl::input("x", {tl::Dynamic, tl::Static})});
  const tl::Array x = tl::Array::random({rows, columns}, tl::f32, {.seed = 1, .low = 80, .high = 100});

  // The goldens after those of the arguments are for the tensors that the kernel returns.
  kernel.set_verify_golden_data({std::nullopt, reference(x.data<float>())}, {.rtol = 1e-5});
  kernel(x);
  std::printf("%s\nsoftmax matches its reference\n", kernel.explain(x).c_str());
}
