// A program that has OpenMP's threads lends them to Tilery, so that two pools do not fight over its CPUs.

#include <omp.h>

#include <cstdio>
#include <cstring>
#include <filesystem>
#include <functional>
#include <iterator>
#include <tilery/tilery.hpp>

namespace tl = tilery;

void on_openmp(int threads, const std::function<void(int)>& work) {
#pragma omp parallel num_threads(threads)
  work(omp_get_thread_num());
}

tl::Tensor classify(tl::Tensor x, tl::Tensor w) { return tl::softmax(tl::matmul(x, w)); }

long count_threads() { return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}); }

int main() {
  constexpr int rows = 256, width = 512;
  const tl::Array x = tl::Array::zeros({rows, width}), w = tl::Array::random({width, width});
  float* const values = x.data<float>();
#pragma omp parallel for
  for (int i = 0; i < rows * width; ++i) values[i] = static_cast<float>(i % 13) / 13;
  const long threads_before = count_threads();

  const tl::Kernel kernel = tl::jit("classify", classify);
  const tl::Device lent(0, {.cores = omp_get_max_threads(), .pool = on_openmp});
  const auto run_on = [&](const tl::Device& device) {
    const tl::ScopedDevice scope(device);
    return kernel(x, w)[0];
  };
  const tl::Array on_lent = run_on(lent);
  const long started = count_threads() - threads_before;
  const tl::Array on_own = run_on(tl::Device());

  const bool same = std::memcmp(on_lent.raw_data(), on_own.raw_data(), sizeof(float) * rows * width) == 0;
  std::printf("on %d of OpenMP's threads, Tilery started %ld more\n", lent.cores(), started);
  std::printf("on %d cores of its own, the result is %s\n", tl::Device().cores(), same ? "the same" : "different");
  return same && started == 0 ? 0 : 1;
}
