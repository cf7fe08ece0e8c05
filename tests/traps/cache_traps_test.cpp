// Faults of caches and of generated code that other kernel compilers have had.
#include <cstdio>
#include <fstream>
#include <sstream>

#include "dsl/primitives.hpp"
#include "runtime/verify/views.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/plans.hpp"
#include "tests/support/temp_folder.hpp"

#if TILERY_X86
#include "jit/backends/x86/code_memory.hpp"
#include "jit/backends/x86/matmul_kernels.hpp"
#endif

using namespace tilery;

TEST_CASE("the cache key holds each setting that changes the code, and no other", "[traps][caching]") {
  Kernel kernel = jit("chain", [](Tensor x) { return x + 2048 - 2048; });
  const Array x = numbers({1}, f16);
  CHECK(values(kernel(x)[0]) == Floats{1});
  const std::pair<const char*, OptionValue> settings[] = {{"keep_promoted", false},      {"matmul_fusion", false},
                                                          {"post_reduce_fusion", false}, {"horizontal_fusion", false},
                                                          {"pattern_rewrites", false},   {"super_kernels", false},
                                                          {"view_fusion_level", 1},      {"backend", "interpreter"}};
  int count = 1;
  for (const auto& [name, value] : settings) {
    CAPTURE(name);
    const ScopedOption changed(name, value);
    kernel(x);
    CHECK(kernel.compile_count() == ++count);
  }
  const ScopedOption cores("cores", 3), level("log_level", "error");
  kernel.set_option("keep_promoted", false);
  CHECK(values(kernel(x)[0]) == Floats{0});
  kernel.set_option("keep_promoted", true);
  CHECK(values(kernel(x)[0]) == Floats{1});
  CHECK(kernel.compile_count() == count);
}

TEST_CASE("the cache key holds no dynamic extent, stride, scalar or address", "[traps][caching]") {
  const ScopedOption chosen("backend", GENERATE(from_range(backend_names())));
  const Kernel kernel = jit("rows", [](Tensor x, Tensor scale, Int n) { return sum(x * scale + n); },
                            {input("x", {Dynamic, 4}), input("scale", {}), scalar("n")});
  const Array ones = detail::reshaped(numbers(Floats(1000, 1)), {250, 4});
  for (const int rows : {1, 16, 17, 0, 2}) {
    CHECK(values(kernel(detail::narrowed(ones, 0, rows, rows), 1.0 + rows, rows)[0])[0] == 4 * rows * (1 + 2 * rows));
  }
  CHECK(kernel.compile_count() == 1);
  for (const int step : {2, 3, 16}) CHECK(values(kernel(detail::narrowed(ones, 0, 0, 5, step), 1.0, 0)[0])[0] == 20);
  CHECK(kernel.compile_count() <= 2);
}

TEST_CASE("what is made from a constant is not found by its address, and dies with a store to it", "[traps][caching]") {
  const ScopedOption chosen("backend", GENERATE(from_range(backend_names())));
  const Kernel kernel = jit("weights",
                            [](Tensor x, Tensor w) {
                              return cat({matmul(x, w), matmul(x, w, {.transpose_b = true}), matmul(x, abs(w))});
                            },
                            {input("x", {1, 8}), constant("w", {8, 8})});
  const auto corners = [&](const Array& w) {
    return values(detail::narrowed(kernel(detail::reshaped(numbers(Floats(8, 1)), {1, 8}), w)[0], 1, 0, 1));
  };
  Floats memory(64, 1);
  CHECK(corners(Array::view(memory.data(), {8, 8})) == Floats{8, 8, 8});
  std::ranges::fill(memory, 2);
  memory[1] = 3;
  const Array w = Array::view(memory.data(), {8, 8});
  CHECK(corners(w) == Floats{16, 17, 16});
  jit("bump", [](Tensor t) { t(all) += 1; })(w);
  CHECK(corners(w) == Floats{24, 25, 24});
}

#if TILERY_X86
namespace {

std::vector<std::string> lines_of(std::istream&& text) {
  std::vector<std::string> lines;
  for (std::string line; std::getline(text, line);) lines.push_back(line);
  return lines;
}

/// The lines of objdump that are instructions, from their bytes on. None if it is not installed.
std::vector<std::string> instructions_of(const std::vector<detail::MachineCode>& pieces) {
  const TempFolder folder;
  std::string bytes;
  for (const detail::MachineCode& piece : pieces) bytes.append(piece.bytes.begin(), piece.bytes.end());
  const std::string command = "objdump -D -b binary -m i386:x86-64 --insn-width=16 '" + folder.write("code", bytes) +
                              "' >'" + folder.path("text") + "'";
  if (std::system(command.c_str()) != 0) return {};
  std::vector<std::string> instructions;
  for (const std::string& line : lines_of(std::ifstream(folder.path("text")))) {
    if (const std::size_t tab = line.find(":\t"); tab != std::string::npos)
      instructions.push_back(line.substr(tab + 2));
  }
  return instructions;
}

}  // namespace

TEST_CASE("generated code uses few mappings, and none is writable and executable", "[traps][jit]") {
  const std::size_t before = lines_of(std::ifstream("/proc/self/maps")).size();
  // A kernel takes a hundred times as long as its pages do, so most of the 70,000 are pages alone.
  const std::uint8_t just_return[] = {0xc3};
  std::vector<detail::ExecutableCode> kept;
  for (int i = 0; i < 70'000; ++i) {
    detail::ExecutableCode code("return", just_return);
    if (i % 70 == 0) kept.push_back(std::move(code));
  }
  const Array zero = numbers({0});
  for (int i = 0; i < 500; ++i) {
    REQUIRE(values(jit("tiny", [i](Tensor x) { return x + i; })(zero)[0])[0] == static_cast<float>(i));
  }
  const std::vector<std::string> mappings = lines_of(std::ifstream("/proc/self/maps"));
  CHECK(mappings.size() < before + 100);
  for (const std::string& mapping : mappings) CHECK_THAT(mapping, !mentions(" rwx"));
}

TEST_CASE("AVX2 code has no EVEX instruction, and clears the upper halves at each exit", "[traps][jit]") {
  if (std::ranges::count(backend_names(), "avx2") == 0) return;
  const ScopedOption chosen("backend", "avx2");
  const Kernel kernel = jit("assorted", [](Tensor x, Tensor w) {
    std::vector<Tensor> results;
    for (const DType dtype : detail::all_dtypes) {
      const Tensor y = cast(x, dtype);
      results.insert(results.end(), {where(x > 0, y, maximum(y, transpose(y, 0, 1))), amax(y, {.dim = 1}),
                                     sum(y, {.dim = 0}), gelu(y)});
      if (is_integer(dtype)) results.push_back(shift_right(abs(y) * y, y));
    }
    results.push_back(relu(matmul(w, w)));
    return results;
  });
  std::vector<detail::MachineCode> pieces;
  for (const auto& [x, w] : {std::pair(f32, f32), {bf16, bf16}, {f16, f16}, {i64, i8}, {u8, u8}}) {
    const Everywhere::Arguments args = {Array::zeros({37, 37}, x), Array::zeros({37, 37}, w)};
    kernel(args);
    for (const detail::MachineCode& piece : detail::machine_code(kernel, args)) pieces.push_back(piece);
  }
  // AVX-VNNI is emitted whether or not this CPU could run it.
  for (const detail::Multiply multiply : {detail::Multiply::u8_quads, detail::Multiply::i8_quads}) {
    pieces.push_back(
        detail::x86_micro_kernels(multiply, detail::X86Vectors::avx2).machine_code({.rows = 4, .vectors = 2}).at(0));
  }
  const std::vector<std::string> instructions = instructions_of(pieces);
  if (instructions.empty()) {
    WARN("not tested, as binutils' objdump is missing");
    return;
  }
  std::size_t exits = 0, dots = 0;
  bool is_clear = true;
  for (const std::string& instruction : instructions) {
    const auto has = [&](const char* text) { return instruction.find(text) != std::string::npos; };
    is_clear = has("vzeroupper") || (is_clear && !has("%ymm"));
    exits += has("\tret") ? 1 : 0;
    dots += has("vpdpbusd") ? 1 : 0;
    if (instruction.starts_with("62 ") || has("(bad)") || (has("\tret") && !is_clear)) FAIL(instruction);
  }
  CHECK(exits >= pieces.size());
  CHECK(dots > 0);
}
#endif
