// Finds a planted bug in three steps. The kernel normalises each row, and walks along it in tiles of 64 columns.
//
//   1. A golden for the output shows that something is wrong, and which store wrote it.
//   2. `verify` shows that the compiler is not to blame.
//   3. Goldens for the intermediates name the first op that departs.

#include <cmath>
#include <cstdio>
#include <tilery/tilery.hpp>

namespace tl = tilery;

namespace {

constexpr int row_count = 3, column_count = 100;

tl::Kernel make_normalise(bool with_bug) {
  const auto normalise = [with_bug](tl::Tensor x, tl::Tensor out) {
    const tl::Int n = x.shape(1);
    tl::Tensor squares = tl::full({x.shape(0), 1}, 0);
    for (tl::Slice columns : tl::tiles(n, 64, {.name = "column"})) {
      const tl::Tensor tile = x(tl::all, columns);
      const tl::Tensor square = tile * tile;
      tl::probe(square, "square", {.offsets = {0, columns.start}});
      // shape() is the tile's bound, which is 64 even for the last 36 columns.
      const tl::Int width = with_bug ? tile.shape(1) : tile.valid_shape(1);
      const tl::Tensor part = tl::mean(square, {.dim = 1, .keepdim = true}) * width;
      tl::probe(part, "part");
      squares += part;
    }
    out(tl::all) = x * tl::rsqrt(squares);
  };
  return tl::jit("normalise", normalise, {tl::input("x", {"rows", "n"}), tl::output("out", {"rows", "n"})});
}

/// The same in plain C++, with the intermediates kept.
struct Reference {
  explicit Reference(const tl::Array& input) {
    const float* x = input.data<float>();
    float* parts = part.data<float>();
    for (int i = 0; i < row_count * column_count; ++i) {
      square.data<float>()[i] = x[i] * x[i];
      parts[i % column_count / 64 * row_count + i / column_count] += x[i] * x[i];
    }
    for (int i = 0; i < row_count * column_count; ++i) {
      out.data<float>()[i] = x[i] / std::sqrt(parts[i / column_count] + parts[row_count + i / column_count]);
    }
  }

  tl::Array square = tl::Array::zeros({row_count, column_count});
  tl::Array part = tl::Array::zeros({2, row_count, 1});  // A probe without offsets gets a dim for its loop.
  tl::Array out = tl::Array::zeros({row_count, column_count});
};

bool show(const char* step, const tl::Report& report) {
  std::printf("%s\n%s\n\n", step, report.passed ? "passed" : report.text.c_str());
  return report.passed;
}

}  // namespace

int main() {
  const tl::Array x = tl::Array::random({row_count, column_count}, tl::f32, {.seed = 1});
  const tl::Array out = tl::Array::zeros(x.shape());
  const Reference reference(x);
  const tl::Tolerance tolerance{.rtol = 1e-5};

  tl::Kernel kernel = make_normalise(true);
  kernel.set_verify_golden_data({std::nullopt, reference.out}, tolerance);
  const bool is_right = show("1. The output against its golden", kernel.verify(x, out));

  kernel.set_verify_golden_data({});
  const bool compiles_right = show("2. The compiled code against the interpreter", kernel.verify(x, out));

  kernel.set_probe_golden("square", reference.square, tolerance);
  kernel.set_probe_golden("part", reference.part, tolerance);
  const bool parts_are_right = show("3. The intermediates against their goldens", kernel.verify(x, out));

  tl::Kernel mended = make_normalise(false);
  mended.set_verify_golden_data({std::nullopt, reference.out}, tolerance);
  const bool is_mended = show("With valid_shape in place of shape", mended.verify(x, out));
  return !is_right && compiles_right && !parts_are_right && is_mended ? 0 : 1;
}
