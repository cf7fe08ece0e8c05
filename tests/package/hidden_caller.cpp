// Under -fvisibility=hidden a program has its own copy of each op's signature, which a shared Tilery must still know.

#include <cmath>
#include <cstdio>
#include <numbers>
#include <tilery/tilery.hpp>

namespace tl = tilery;

namespace {

template <class Function>
bool gives(const char* name, Function function, double first, double second) {
  float row[] = {-2, 1};
  const double expected[] = {first, second};
  const tl::Array got = tl::jit(name, function)(tl::Array::view(row, {1, 2}))[0];
  bool is_right = true;
  for (int i = 0; i < 2; ++i) is_right &= std::abs(got.data<float>()[i] - expected[i]) < 1e-5;
  if (!is_right) std::printf("%s is wrong on %s\n", name, tl::backend_name().c_str());
  return is_right;
}

/// At -2 and at 1 it is about 1e-4 from the form with erf.
double tanh_gelu(double x) {
  return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

}  // namespace

int main() {
  const auto gelu = [](tl::Tensor x) { return tl::gelu(x, {.approximate = "tanh"}); };
  const auto matmul = [](tl::Tensor x) { return tl::matmul(x, tl::matmul(x, x, {.transpose_a = true})); };
  const auto softmax = [](tl::Tensor x) { return tl::softmax(x); };
  bool passed = true;
  for (const char* backend : {"auto", "highway", "interpreter"}) {
    const tl::ScopedOption option("backend", backend);
    passed &= gives("gelu", gelu, tanh_gelu(-2), tanh_gelu(1));
    passed &= gives("matmul", matmul, -10, 5);
    passed &= gives("softmax", softmax, 1 / (1 + std::exp(3)), 1 / (1 + std::exp(-3)));
  }
  return passed ? 0 : 1;
}
