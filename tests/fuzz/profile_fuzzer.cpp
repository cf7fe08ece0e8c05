// Reads a device profile, and holds a kernel with both kinds of hint to it.

#include <tilery/tilery.hpp>

#include "runtime/checked/tile_limits.hpp"
#include "runtime/kernel/inspection.hpp"
#include "runtime/kernel/variant.hpp"
#include "tests/fuzz/reader.hpp"

namespace {

using namespace tilery;

Tensor hinted(const Tensor& x) {
  set_cube_tile_shapes({32, 64}, {64, 128}, {16, 16});
  set_vec_tile_shapes({8, 32});
  return relu(matmul(x, x, {.bias = x(0), .transpose_a = true}));
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const KernelArgument x = Array::zeros({40, 40});
  static const auto variant = detail::compile_without_packing(jit("hinted", hinted), {&x, 1});
  return try_reader(data, size, [&](const detail::FileBytes& file) {
    detail::check_tile_hints(variant->graph, detail::parse_device_profile(file.text()));
  });
}
