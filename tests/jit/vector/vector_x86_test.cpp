// Generating code needs no CPU that can run it, so each x86 back end is checked on every x86 machine.
#include <cstdlib>

#include "dsl/error.hpp"
#include "jit/backends/targets.hpp"
#include "jit/vector/pass.hpp"
#include "tests/jit/vector/step.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/temp_folder.hpp"

#if TILERY_X86

namespace tilery::detail::step_test {
namespace {

constexpr std::array unary_ops = {"abs", "floor", "rsqrt", "exp", "log1p", "sin", "tanh", "gelu", "isnan"};
constexpr std::array binary_ops = {"add", "sub", "mul", "div", "remainder", "minimum", "maximum", "le", "ne"};

/// All values are live at once, which takes every register and then the stack.
VectorProgram program_with_everything(DType dtype, Stride stride) {
  VectorProgram program;
  const Lanes x = program.load(program.add_operand({dtype, Stride::any, stride}));
  const Lanes y = program.load(program.add_operand({dtype, Stride::unit, Stride::zero}));
  Values values = {x, program.index(program.add_operand({i64, Stride::any, stride}))};
  for (const char* const name : unary_ops) values.push_back(op(name, x));
  for (const char* const name : binary_ops) values.push_back(op(name, x, y));
  if (!is_float(dtype)) values.insert(values.end(), {op("shift_left", x, y), op("shift_right", x, y)});
  for (const DType other : all_dtypes) values.push_back(cast(op("div", y, x), other, Rounding::nearest_even));
  for (const Reduction reduction : {Reduction::sum, Reduction::product, Reduction::maximum, Reduction::minimum}) {
    values.push_back(program.reduce(reduction, promote(x, is_float(dtype) ? f32 : i64)));
  }
  for (const Lanes value : values) program.store(program.add_operand({value.dtype, Stride::any, stride}), value, false);
  return program;
}

std::string code_of(const Target& backend) {
  std::string bytes;
  for (const DType dtype : {f32, f16, bf16, i64, i32, i8, u8}) {
    for (const Stride stride : {Stride::unit, Stride::any}) {
      const lanes::Layout layout{
          .lanes_along_rows = stride == Stride::any, .bypasses_cache = dtype == bf16, .is_large = true};
      const lanes::Passes passes =
          compile_passes(lanes::finish_program(program_with_everything(dtype, stride)), layout, backend, "test");
      for (const lanes::Pass& pass : passes.in_order) {
        for (const MachineCode& piece : pass.code->machine_code()) bytes.append(piece.bytes.begin(), piece.bytes.end());
      }
    }
  }
  return bytes;
}

/// Disassembles code, and assembles it again for a CPU with only these extensions. It gives the first complaints.
std::string complaints_about(const std::string& code, const std::string& extensions) {
  const TempFolder folder;
  folder.write("code", code);
  const std::string command = message(
      "cd '{}' && (objdump -D -b binary -m i386:x86-64 --no-show-raw-insn code | cut -s -f2 >code.s && "
      "grep -q vzeroupper code.s && as -march=generic64+avx2+fma+f16c{} code.s -o code.o) 2>complaints",
      folder.path(), extensions);
  // NOLINTNEXTLINE(cert-env33-c, concurrency-mt-unsafe)
  return std::system(command.c_str()) == 0 ? "" : "failed: " + folder.read("complaints").substr(0, 600);
}

TEST_CASE("each x86 back end generates valid code, with only the extensions that it asks of the CPU", "[vector]") {
  CHECK(complaints_about(code_of(target_named("avx2")), "") == "");
  const std::string wide = code_of(target_named("avx512"));
  CHECK(complaints_about(wide, "+avx512f+avx512bw+avx512dq+avx512vl") == "");
  CHECK_THAT(complaints_about(wide.substr(0, wide.size() / 8), ""), mentions("Error"));
}

}  // namespace
}  // namespace tilery::detail::step_test

#endif
