#include <algorithm>
#include <cmath>
#include <cstring>
#include <tilery/tilery.hpp>

#include "bench/matmul/contenders.hpp"
#include "bench/matmul/groups.hpp"
#include "bench/support/founding.hpp"

namespace tilery::bench {
namespace {

constexpr std::int64_t founding_rows = 256, founding_columns = 64, founding_tile = 5;

/// The founding kernel in plain C++, for a batch and a sequence of `size`.
void copy_and_multiply(const float* a, const float* b, float* out, std::int64_t size, Sgemm sgemm,
                       [[maybe_unused]] int cores) {
  const std::int64_t across = (size + founding_tile - 1) / founding_tile;
#ifdef _OPENMP
#pragma omp parallel for num_threads(cores) if (cores > 1)
#endif
  for (std::int64_t tile = 0; tile < across * across; ++tile) {
    const std::int64_t i = tile / across * founding_tile, j = tile % across * founding_tile;
    const std::int64_t height = std::min(founding_tile, size - i), width = std::min(founding_tile, size - j);
    alignas(64) float lhs[founding_rows * founding_tile * founding_tile];
    alignas(64) float rhs[founding_tile * founding_tile * founding_columns];
    float* next = lhs;
    for (std::int64_t row = 0; row < founding_rows; ++row) {
      for (std::int64_t line = 0; line < height; ++line, next += width) {
        const float* source = a + (row * size + i + line) * size + j;
        width == founding_tile ? std::copy_n(source, founding_tile, next) : std::copy_n(source, width, next);
      }
    }
    for (std::int64_t line = 0; line < height; ++line) {
      std::copy_n(b + ((i + line) * size + j) * founding_columns, width * founding_columns,
                  rhs + line * width * founding_columns);
    }
    sgemm(founding_rows, height * width, founding_columns, lhs, rhs, out + tile * founding_rows * founding_columns);
  }
}

void measure_founding(Suite& suite, int cores) {
  const Row row{"tile_loops", "the founding kernel at B = S = 103", cores, "FLOP", {{"dnnl_sgemm loop", 1}}};
  const Sgemm sgemm = onednn_sgemm(cores);
  if (sgemm == nullptr || !suite.wants(row.group, row.name)) return;
  constexpr std::int64_t size = 103, across = 21;
  const Kernel kernel = founding_kernel();
  const Array a = Array::random({founding_rows, size, size}, f32, {.seed = 1});
  const Array b = Array::random({size, size, founding_columns}, f32, {.seed = 2});
  const Array out = Array::zeros({across, across, founding_rows, founding_columns});
  const auto ours = [&] { kernel(a, b, out); };
  const auto theirs = [&] {
    copy_and_multiply(a.data<float>(), b.data<float>(), out.data<float>(), size, sgemm, cores);
  };
  ours();
  const Array result = out.to(f32);
  theirs();
  const auto is_near = [](float x, float y) { return std::abs(x - y) <= 1e-4F; };
  if (!std::equal(out.data<float>(), out.data<float>() + out.size(), result.data<float>(), is_near)) {
    throw Error("the founding kernel and the loop over dnnl_sgemm give different results");
  }
  constexpr double work = 2.0 * founding_rows * size * size * founding_columns;
  suite.measure(row, {{"Tilery", ours, work}, {"dnnl_sgemm loop", theirs, work}});
}

void carried_sum(const Tensor& a, const Tensor& b, Tensor out) {
  for (const Slice rows : tiles(a.shape(0), 64)) {
    for (const Slice columns : tiles(b.shape(1), 64)) {
      Tensor sum = full({rows.stop - rows.start, columns.stop - columns.start}, 0);
      for (const Slice depth : tiles(a.shape(1), 64)) sum = sum + matmul(a(rows, depth), b(depth, columns));
      out(rows, columns) = sum;
    }
  }
}

void measure_carried_sum(Suite& suite, const Shape& shape, int cores) {
  const Row row{"tile_loops", "64x64 tiles of " + shape.name(), cores, "FLOP", {{"whole tensors", 0.85}}};
  if (!suite.wants(row.group, row.name)) return;
  const Problem problem(shape);
  Contender whole = checked(problem, whole_tensor(problem));
  whole.name = "whole tensors";
  const Kernel kernel = jit("carried_sum", carried_sum, signature_of(shape));
  suite.measure(row, {checked(problem, calling(problem, "tiles", kernel)), whole});
}

void measure_one_valid_row(Suite& suite, const Shape& shape, int cores) {
  const Row row{"tile_loops", "1 of 128 rows in " + shape.name(), cores, "call", {{"written for 1 row", 1 / 1.2}}};
  if (!suite.wants(row.group, row.name)) return;
  const Problem problem(shape);
  const auto in_tiles = [](const Tensor& a, const Tensor& b, Tensor out) {
    for (const Slice rows : tiles(a.shape(0), 128)) out(rows) = matmul(a(rows), b);
  };
  const auto one_row = [](const Tensor& a, const Tensor& b, Tensor out) { out(all) = matmul(a, b); };
  const Signature fixed = {input("a", {1, Static}), constant("b", {Static, Static}), output("out", {1, Static})};
  std::vector<Contender> contenders = {
      calling(problem, "bounded by 128", jit("in_tiles", in_tiles, signature_of(shape))),
      calling(problem, "written for 1 row", jit("one_row", one_row, fixed))};
  for (Contender& contender : contenders) contender = {contender.name, checked(problem, contender).run};
  suite.measure(row, contenders);
}

}  // namespace

void measure_tile_loops(Suite& suite, int cores) {
  const ScopedOption option("cores", cores);
  measure_founding(suite, cores);
  for (const Shape& shape : {Shape{1024, 1024, 1024}, {1024, 1024, 1024, "", f32, f32, false}, {257, 511, 383}}) {
    measure_carried_sum(suite, shape, cores);
  }
  for (const Shape& shape : {Shape{1, 256, 256}, {1, 1024, 1024}}) measure_one_valid_row(suite, shape, cores);
}

}  // namespace tilery::bench
