#include <sys/mman.h>

#include <cmath>
#include <limits>
#include <thread>

#include "runtime/device/device.hpp"
#include "runtime/device/device_core.hpp"
#include "tests/jit/matmul/product.hpp"
#if TILERY_X86
#include "jit/backends/x86/matmul_kernels.hpp"
#include "jit/matmul/engine.hpp"
#endif

namespace tilery::detail::matmul_test {
namespace {

using Types = std::vector<std::pair<DType, DType>>;
const Types main_types = {{f32, f32}, {f16, f16}, {bf16, bf16}, {f32, i8}, {i8, i8}};
const Types all_types = {{f32, f32}, {f16, f16}, {bf16, bf16}, {f32, f16}, {f16, bf16}, {bf16, f32},
                         {f32, i8},  {f16, u8},  {i8, i8},     {u8, i8},   {i8, u8},    {u8, u8}};

/// Calls `body(type, kernel)` on every back end, and again with VNNI and BF16 where they make a difference.
template <class Body>
void for_each_kernel(const Types& types, const Body& body) {
  for (const Target& backend : compiling_targets()) {
    for (const auto& [a, b] : types) {
      std::string tested;
      for (const bool dot_instructions : {false, true}) {
        const MatmulType type{.a = a, .b = b, .dot_instructions = dot_instructions};
        const auto kernel = compile_matmul(type, backend);
        if (std::exchange(tested, kernel->describe()) == kernel->describe()) continue;
        INFO(message("{} by {} on {}: {}", a, b, backend.name(), tested));
        body(type, *kernel);
      }
    }
  }
}

TEST_CASE("matmul is exact for random sizes, strides and extras in every mix of dtypes", "[matmul]") {
  std::mt19937 random(1);
  for_each_kernel(all_types, [&](const MatmulType& type, const MatmulKernel& kernel) {
    for (int i = 0; i < 60; ++i) Product(type, random_case(random, type)).check(kernel);
  });
}

TEST_CASE("matmul is right for every count of rows and every tail of columns", "[matmul][tail]") {
  for_each_kernel(main_types, [](const MatmulType& type, const MatmulKernel& kernel) {
    for (int64_t m = 1; m <= 13; ++m) {
      for (int64_t n = m % 3 + 1; n <= 150; n += n < 66 ? 3 : 41) {
        Product(type, {.m = m, .k = 5 + n % 4, .n = n, .constant = n % 2 == 0, .addend = Addend::out}).check(kernel);
      }
    }
  });
}

TEST_CASE("rows that share a half-empty last vector keep their own sums", "[matmul][tail]") {
  for_each_kernel({{f32, f32}, {f32, i8}}, [](const MatmulType& type, const MatmulKernel& kernel) {
    for (const int64_t m : {4, 5, 6, 35}) {
      for (const int64_t n : {9, 10, 11, 12, 13, 28, 76}) {
        Product(type, {.m = m, .k = 7, .n = n, .addend = Addend::matrix}).check(kernel);
        Product(type, {.m = m, .k = 9, .n = n, .constant = true, .offsets = type.b == i8, .scales = type.b == i8})
            .check(kernel);
      }
    }
  });
}

TEST_CASE("matmul is right in each regime", "[matmul]") {
  const Case regime = GENERATE(
      Case{.m = 1, .k = 37, .n = 4200}, Case{.m = 5, .k = 555, .n = 301, .addend = Addend::bias},
      Case{.m = 2, .k = 4090, .n = 200, .b_order = Order::scattered, .constant = true},
      Case{.m = 130, .k = 260, .n = 530, .cores = 2},
      Case{.m = 3, .k = 1100, .n = 80, .constant = true, .addend = Addend::bias},
      Case{.m = 20, .k = 150, .n = 600, .epilogue = true}, Case{.m = 600, .k = 9, .n = 70, .b_order = Order::columns},
      Case{.m = 4, .k = 2200, .n = 21, .b_order = Order::padded_columns, .addend = Addend::out},
      Case{.m = 3, .k = 5000, .n = 17, .constant = true, .addend = Addend::out, .cores = 2},
      Case{.m = 5, .k = 4500, .n = 2, .batch = 2, .addend = Addend::bias, .epilogue = true},
      Case{.m = 1100, .k = 32, .n = 1, .addend = Addend::matrix, .cores = 3},
      Case{.m = 140, .k = 130, .n = 1, .a_order = Order::columns, .epilogue = true},
      Case{.m = 700, .k = 300, .n = 11, .a_order = Order::columns, .addend = Addend::out, .cores = 3},
      Case{.m = 50, .k = 4200, .n = 3, .a_order = Order::padded_columns, .constant = true, .addend = Addend::bias},
      Case{.m = 27, .k = 40, .n = 24, .addend = Addend::bias}, Case{.m = 40, .k = 270, .n = 7, .constant = true},
      Case{.m = 131, .k = 2100, .n = 12, .addend = Addend::bias},
      Case{.m = 3, .k = 4, .n = 5, .batch = 700, .cores = 2},
      Case{.m = 1, .k = 30, .n = 40, .batch = 20, .shared_b = true, .addend = Addend::bias, .epilogue = true});
  for_each_kernel(main_types,
                  [&](const MatmulType& type, const MatmulKernel& kernel) { Product(type, regime).check(kernel); });
}

TEST_CASE("batches of tiny products are right", "[matmul]") {
  std::mt19937 random(2);
  const auto extent = [&] { return static_cast<int64_t>(1 + random() % 26); };
  for_each_kernel({{f32, f32}}, [&](const MatmulType& type, const MatmulKernel& kernel) {
    for (int i = 0; i < 100; ++i) {
      Case c = random_case(random, type);
      c.m = extent();
      c.k = extent() - 1;
      c.n = i % 2 == 0 ? extent() : 8 * (i % 7 + 1);
      c.batch = 1 + extent();
      c.a_order = c.b_order = c.out_order;
      c.epilogue = false;
      Product(type, c).check(kernel);
    }
  });
}

TEST_CASE("an inner extent of 0 gives the addend, and other empty extents give nothing", "[matmul]") {
  for_each_kernel(main_types, [](const MatmulType& type, const MatmulKernel& kernel) {
    for (const Addend addend : {Addend::none, Addend::bias, Addend::out}) {
      Product(type, {.m = 2, .k = 0, .n = 3, .constant = true, .addend = addend}).check(kernel);
      Product(type, {.m = 200, .k = 0, .n = 130, .addend = addend, .epilogue = true, .cores = 2}).check(kernel);
    }
    Product(type, {.m = 0, .k = 4, .n = 3, .epilogue = true}).check(kernel);
    Product(type, {.m = 2, .k = 4, .n = 0, .constant = true}).check(kernel);
    Product(type, {.m = 2, .k = 4, .n = 3, .batch = 0}).check(kernel);
  });
}

TEST_CASE("the user's cache blocks show in the description and change no sum", "[matmul]") {
  for (const Target& backend : compiling_targets()) {
    for (const int64_t block : {int64_t{1}, int64_t{7}, int64_t{64}, std::numeric_limits<int64_t>::max()}) {
      const MatmulType type{.a = f16, .b = i8, .block_m = block, .block_k = block, .block_n = block};
      const auto kernel = compile_matmul(type, backend);
      if (block == 64) CHECK_THAT(kernel->describe(), mentions("m=64 k=64 n=64"));
      Product(type, {.m = 70, .k = 90, .n = 75, .constant = true, .offsets = true, .cores = 2}).check(*kernel);
    }
  }
}

TEST_CASE("a product of middling size has spare tasks for the faster core", "[matmul]") {
  for_each_kernel({{f32, f32}}, [&](const MatmulType& type, const MatmulKernel& kernel) {
    const auto tasks_of = [&](const Case& shape) {
      Product product(type, shape);
      PretendedCores one, two(2);
      product.run(kernel, one);  // Packs the constant, in tasks of its own.
      product.run(kernel, two);
      return two.tasks;
    };
    CHECK(tasks_of({.m = 128, .k = 384, .n = 384, .constant = true}) >= 8);
    CHECK(tasks_of({.m = 128, .k = 64, .n = 128, .constant = true}) == 2);
  });
}

TEST_CASE("results have the same bits for any core count", "[matmul]") {
  const Case shape = GENERATE(Case{.m = 100, .k = 300, .n = 70}, Case{.m = 2, .k = 300, .n = 300, .constant = true},
                              Case{.m = 6, .k = 6000, .n = 10}, Case{.m = 50, .k = 1500, .n = 4},
                              Case{.m = 400, .k = 300, .n = 5, .a_order = Order::columns},
                              Case{.m = 7, .k = 1100, .n = 70, .b_order = Order::columns},
                              Case{.m = 128, .k = 384, .n = 384, .constant = true},
                              Case{.m = 128, .k = 64, .n = 128, .constant = true});
  for_each_kernel({{f32, f32}, {bf16, bf16}}, [&](const MatmulType& type, const MatmulKernel& kernel) {
    Product product(type, shape, /*unit=*/0.3137F);
    PretendedCores one;
    product.run(kernel, one);
    const std::vector<std::byte> expected = product.out.bytes();
    for (const int count : {2, 3, 64}) {
      PretendedCores cores(count);
      product.run(kernel, cores);
      CHECK(cores.tasks > 1);
      CHECK((product.out.bytes() == expected));
    }
    Device device;
    Launch launch(device, 0);
    product.run(kernel, launch.core());
    CHECK((product.out.bytes() == expected));
  });
}

TEST_CASE("bytes at the ends of their range do not saturate", "[matmul]") {
  for_each_kernel({{i8, i8}, {u8, i8}, {i8, u8}, {u8, u8}}, [](const MatmulType& type, const MatmulKernel& kernel) {
    for (const Order order : {Order::rows, Order::columns}) {
      Product product(type, {.m = 7, .k = 256, .n = 19, .b_order = order});
      product.a.fill([&] { return type.a == i8 ? -128.0F : 255.0F; });
      product.b.fill([&] { return type.b == i8 ? -128.0F : 255.0F; });
      product.check(kernel);
    }
  });
}

TEST_CASE("infinity, NaN and subnormal weights reach their own column alone", "[matmul]") {
  for_each_kernel({{f32, f16}}, [](const MatmulType& type, const MatmulKernel& kernel) {
    for (const Order order : {Order::rows, Order::columns}) {
      for (const int64_t rows : {1, 20}) {
        Product product(type, {.m = rows, .k = 32, .n = 16, .b_order = order});
        product.a.fill([] { return 1.0F; });
        product.b.fill([] { return 0.0F; });
        product.b.set(0, 31, 0, -INFINITY);
        product.b.set(0, 31, 1, NAN);
        product.b.set(0, 31, 2, -0x1p-24F);
        PretendedCores core;
        product.run(kernel, core);
        CHECK(product.out.get(0, rows - 1, 0) == -INFINITY);
        CHECK(std::isnan(product.out.get(0, rows - 1, 1)));
        CHECK(product.out.get(0, rows - 1, 2) == -0x1p-24);
        CHECK(product.out.get(0, rows - 1, 3) == 0);
      }
    }
  });
}

TEST_CASE("any window of a constant is right, and all share one packed copy", "[matmul][constant]") {
  for_each_kernel(main_types, [](const MatmulType& type, const MatmulKernel& kernel) {
    for (const Order order : {Order::rows, Order::columns}) {
      Product product(type, {.m = 8, .k = 40, .n = 192, .b_order = order, .constant = true});
      PretendedCores core;
      kernel.pack(product.constant, product.b.ref.strides[1], product.b.ref.strides[2], core);
      const int64_t packed_bytes = product.constant.packed_bytes();
      CHECK(packed_bytes == 40 * 192 * size_of(type.b));
      const TensorRef a = product.a.ref, b = product.b.ref;
      for (const auto [row, k, column, n] :
           {std::array{0, 40, 64, 64}, {8, 13, 128, 21}, {3, 30, 0, 192}, {4, 8, 5, 70}}) {
        product.a.ref = a;
        product.b.ref = b;
        product.a.narrow(2, 0, k);
        product.b.narrow(1, row, k);
        product.b.narrow(2, column, n);
        product.out.narrow(2, 0, n);
        std::memset(product.out.memory, 0xff, product.out.size * 4);
        product.check(kernel);
      }
      CHECK(product.constant.packed_bytes() == packed_bytes);
    }
  });
}

TEST_CASE("a narrow constant is packed once, for the kernels that then multiply by it", "[matmul][constant]") {
  for_each_kernel(main_types, [](const MatmulType& type, const MatmulKernel& kernel) {
    for (const Order order : {Order::rows, Order::columns}) {
      for (const int64_t n : {8, 12, 72}) {
        Product product(type, {.m = 3, .k = 20, .n = n, .b_order = order, .constant = true});
        PretendedCores core;
        kernel.pack(product.constant, product.b.ref.strides[1], product.b.ref.strides[2], core);
        const int64_t packed_bytes = product.constant.packed_bytes();
        product.check(kernel);
        CHECK(product.constant.packed_bytes() == packed_bytes);
      }
    }
  });
}

TEST_CASE("a NaN just after a window of a constant stays out of it", "[matmul][constant]") {
  for_each_kernel({{bf16, bf16}}, [](const MatmulType& type, const MatmulKernel& kernel) {
    Product product(type, {.m = 2, .k = 34, .n = 16, .constant = true});
    product.a.set(0, 0, 33, NAN);
    product.b.set(0, 33, 0, NAN);
    product.a.narrow(2, 0, 33);
    product.b.narrow(1, 0, 33);
    product.check(kernel);
  });
}

TEST_CASE("one square constant gives both its product and its transpose's", "[matmul][constant]") {
  for_each_kernel({{f32, f32}}, [](const MatmulType& type, const MatmulKernel& kernel) {
    Product product(type, {.m = 9, .k = 64, .n = 64, .constant = true});
    product.check(kernel);
    std::swap(product.b.ref.strides[1], product.b.ref.strides[2]);
    product.check(kernel);
    CHECK(product.constant.packed_bytes() == 2 * 64 * 64 * 4);
  });
}

TEST_CASE("threads that meet a constant at once pack it once", "[matmul][constant]") {
  const auto kernel = compile_matmul({}, compiling_targets().front());
  Product product({}, {.m = 2, .k = 300, .n = 256, .constant = true});
  std::vector<std::thread> threads;
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([&] {
      PretendedCores core;
      kernel->pack(product.constant, 256, 1, core);
    });
  }
  for (std::thread& thread : threads) thread.join();
  product.check(*kernel);
  // Long panels have a gap between them, and a back end's vectors decide how long they are.
  CHECK(product.constant.packed_bytes() >= 300 * 256 * 4);
  CHECK(product.constant.packed_bytes() < 2 * 300 * 256 * 4);
}

TEST_CASE("strides may exceed 32 bits", "[matmul]") {
  constexpr int64_t stride = (int64_t{1} << 32) + 4096;
  constexpr int64_t bytes = 7 * stride;
  auto* memory =
      static_cast<std::byte*>(mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  REQUIRE(memory != MAP_FAILED);
  for (int64_t row = 0; row < 7; ++row) mprotect(memory + row * stride, 4096, PROT_READ | PROT_WRITE);
  for_each_kernel({{f32, f32}, {u8, i8}}, [&](const MatmulType& type, const MatmulKernel& kernel) {
    Product product(type, {.m = 7, .k = 7, .n = 64});
    std::byte* place = memory;
    for (Operand* operand : {&product.a, &product.b, &product.out}) {
      operand->ref.data = std::exchange(place, place + 1024);
      operand->ref.strides[1] = stride / size_of(operand->ref.dtype);
      operand->fill_randomly(5);
    }
    product.check(kernel);
  });
  munmap(memory, bytes);
}

TEST_CASE("scratch stays small for large operands", "[matmul]") {
  const Case shape = GENERATE(Case{.m = 9000, .k = 2, .n = 600}, Case{.m = 2, .k = 20, .n = 300'000},
                              Case{.m = 8, .k = 300'000, .n = 16});
  const auto kernel = compile_matmul({.a = f16, .b = f16}, compiling_targets().front());
  const Operand one(f16, 1, 1, 1);
  one.set(0, 0, 0, 1);
  const TensorRef a{one.ref.data, f16, 2, {shape.m, shape.k}, {}};
  const TensorRef b{one.ref.data, f16, 2, {shape.k, shape.n}, {}};
  const auto check_first = [&](const MatmulBlock& block) {
    REQUIRE(*reinterpret_cast<float*>(block.sums) == static_cast<float>(shape.k));
  };
  const FunctionRef<void(const MatmulBlock&)> epilogue(check_first);
  PretendedCores core;
  kernel->run({.a = &a, .b = &b, .epilogue = &epilogue}, core);
  CHECK(core.most_scratch < 4 << 20);
}

#if TILERY_X86
/// Generates each micro-kernel that it is asked for, but runs none, so that it works on any CPU.
class DryKernels final : public MicroKernels {
 public:
  explicit DryKernels(MicroKernels& real) : MicroKernels(real.traits()), real_(real) {}

  std::vector<MachineCode> generated;

 private:
  MicroKernel make(const MicroShape& shape) override {
    generated.push_back(real_.machine_code(shape).at(0));
    return [](const MicroCall* /*call*/) {};
  }

  MicroKernels& real_;
};

TEST_CASE("AVX-512 leaves narrow floats to AVX2, and a lone strip of bf16 to floats", "[matmul]") {
  const auto chosen = [](Multiply multiply, int64_t columns, bool is_read_once) {
    return x86_micro_kernels(multiply, X86Vectors::avx512).best_for(columns, is_read_once).name();
  };
  CHECK(chosen(Multiply::floats, 8, false) == "avx2 f32");
  CHECK(chosen(Multiply::floats, 12, false) == (cpu_features().halves_avx512 ? "avx2 f32" : "avx512 f32"));
  CHECK(chosen(Multiply::floats, 64, true) == "avx512 f32");
  CHECK(chosen(Multiply::bf16_pairs, 8, false) == "avx512 bf16 pairs");
  CHECK(chosen(Multiply::bf16_pairs, 64, true) == "avx512 f32");
  CHECK(chosen(Multiply::bf16_pairs, 8, true) == "avx2 f32");
  CHECK(chosen(Multiply::u8_quads, 8, true) == "avx512 VNNI");
}

TEST_CASE("the micro-kernels for AVX-512, VNNI and BF16 are generated with their own instruction", "[matmul]") {
  // The first byte of the instruction's prefix, the prefix's length, and the opcode.
  const auto [vectors, multiply, a, b, prefix, length, opcode] =
      GENERATE(table<X86Vectors, Multiply, DType, DType, int, int, int>({
          {X86Vectors::avx512, Multiply::floats, f32, f32, 0x62, 4, 0xb8},
          {X86Vectors::avx512, Multiply::floats, f16, u8, 0x62, 4, 0xb8},
          {X86Vectors::avx512, Multiply::bf16_pairs, bf16, bf16, 0x62, 4, 0x52},
          {X86Vectors::avx512, Multiply::i16_pairs, i8, i8, 0x62, 4, 0xf5},
          {X86Vectors::avx512, Multiply::u8_quads, u8, i8, 0x62, 4, 0x50},
          {X86Vectors::avx512, Multiply::i8_quads, i8, i8, 0x62, 4, 0x50},
          {X86Vectors::avx2, Multiply::u8_quads, u8, u8, 0xc4, 3, 0x50},
          {X86Vectors::avx2, Multiply::i8_quads, i8, u8, 0xc4, 3, 0x50},
      }));
  const MatmulType type{.a = a, .b = b};
  DryKernels kernels(x86_micro_kernels(multiply, vectors));
  const auto engine = make_matmul_engine(type, kernels);
  std::mt19937 random(3);
  PretendedCores core;
  for (int i = 0; i < 80; ++i) Product(type, random_case(random, type)).run(*engine, core);

  CHECK(kernels.generated.size() > 20);
  for (const MachineCode& code : kernels.generated) {
    CAPTURE(code.name);
    bool found = false;
    for (std::size_t at = length; at < code.bytes.size(); ++at)
      found |= code.bytes[at - length] == prefix && code.bytes[at] == opcode;
    CHECK(found);
  }
}
#endif

TEST_CASE("dtypes that cannot be multiplied are refused", "[matmul][error]") {
  CHECK_THROWS_WITH(compile_matmul({.a = i8, .b = f32}, target_named("highway")),
                    mentions("cannot multiply i8 by f32"));
  CHECK_THROWS_WITH(compile_matmul({.a = f32, .b = i32}, target_named("highway")),
                    mentions("cannot multiply f32 by i32"));
  CHECK_THROWS_WITH(compile_matmul({}, target_named("interpreter")), mentions("interpreter back end"));
}

}  // namespace
}  // namespace tilery::detail::matmul_test
