#include <cmath>
#include <numeric>

#include "dsl/error.hpp"
#include "tests/jit/vector/step.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/guarded_memory.hpp"

namespace tilery::detail::step_test {
namespace {

#ifdef TILERY_SANITIZED
constexpr bool sanitized = true;
#else
constexpr bool sanitized = false;
#endif

constexpr std::array all_orders = {Order::rows, Order::padded_rows, Order::columns, Order::scattered, Order::backwards};

/// Gives the first element that differs from `expected(batch, row, column)` by more than `tolerance`, or nothing.
template <class Expected>
std::string first_difference(const Operand& result, const Expected& expected, double tolerance = 0) {
  for (int64_t batch = 0; batch < result.ref.extents[0]; ++batch) {
    for (int64_t row = 0; row < result.ref.extents[1]; ++row) {
      for (int64_t column = 0; column < result.ref.extents[2]; ++column) {
        const double got = result.get(batch, row, column);
        const double right = expected(batch, row, column);
        if (got == right || std::abs(got - right) <= tolerance * std::abs(right)) continue;
        return message("[{}, {}, {}] is {}, not {}", batch, row, column, got, right);
      }
    }
  }
  return "";
}

Values softmax_of(VectorProgram& program, const Values& x) {
  const Lanes e = op("exp", op("sub", x[0], program.reduce(Reduction::maximum, x[0])));
  return {op("div", e, program.reduce(Reduction::sum, e))};
}

TEST_CASE("each dtype is read and written at every tail length and stride, and nothing beside it", "[vector]") {
  const Formula larger = [](VectorProgram&, const Values& x) { return Values{op("maximum", x[0], x[1])}; };
  for (const DType dtype : {f32, f16, bf16, i64, i8, u8}) {
    for (int columns = 1; columns <= 83; columns += columns < 34 ? 1 : 7) {
      const Order order = all_orders[columns % all_orders.size()];
      const Operand a(dtype, 1, 3, columns);
      const Operand b(dtype, 1, 3, columns, order);
      const Operand wanted(dtype, 1, 3, columns, columns % 2 == 0 ? order : Order::padded_rows);
      a.fill_randomly(1);
      b.fill_randomly(2);
      for (int index = 0; index < 3 * columns; ++index) {
        wanted.set(0, index % 3, index / 3, std::max(a.get(0, index % 3, index / 3), b.get(0, index % 3, index / 3)));
      }
      on_each_instruction_set([&](const Target& backend, const std::string& instruction_set) {
        CAPTURE(name_of(dtype), columns, instruction_set);
        const Operand result(dtype, 1, 3, columns, columns % 2 == 0 ? order : Order::padded_rows);
        Step(backend, {a.ref, b.ref}, {result.ref}, larger, {.max_rows = 3}).run();
        REQUIRE((result.bytes() == wanted.bytes()));
      });
    }
  }
}

TEST_CASE("unused lanes never enter a reduction", "[vector]") {
  for (const DType dtype : {f32, f16, i64, i32, i8, u8}) {
    for (const int columns : {1, 2, 7, 8, 9, 15, 16, 17, 19, 32, 33, 63, 65, 100, 300, 4100}) {
      const int rows = columns > 100 ? 2 : 19;
      const Operand x(dtype, 1, rows, columns, all_orders[columns % all_orders.size()]);
      x.fill(
          [&, index = std::make_shared<int>()] { return (dtype == u8 ? 7 : -5) + (++*index % columns == 0 ? 1 : 0); });
      const double usual = dtype == u8 ? 7 : -5;
      const DType wide = is_float(dtype) ? f32 : i64;
      const Operand most(dtype, 1, rows, 1), least(dtype, 1, rows, 1), sum(wide, 1, rows, 1);
      on_each_instruction_set([&](const Target& backend, const std::string& instruction_set) {
        CAPTURE(name_of(dtype), columns, instruction_set);
        const Formula formula = [&](VectorProgram& program, const Values& in) {
          return Values{program.reduce(Reduction::maximum, in[0]), program.reduce(Reduction::minimum, in[0]),
                        program.reduce(Reduction::sum, promote(in[0], wide))};
        };
        Step(backend, {x.ref}, {per_row(most, columns), per_row(least, columns), per_row(sum, columns)}, formula,
             {.max_rows = rows, .max_columns = columns})
            .run();
        CHECK(first_difference(most, [&](auto...) { return usual + 1; }) == "");
        CHECK(first_difference(least, [&](auto...) { return columns == 1 ? usual + 1 : usual; }) == "");
        CHECK(first_difference(sum, [&](auto...) { return usual * columns + 1; }) == "");
      });
    }
  }
}

TEST_CASE("softmax is right in every layout, and takes little scratch", "[vector]") {
  struct Shape {
    int64_t planes, rows, columns;
    Order order;
  };
  for (const Shape& shape :
       {Shape{2, 5, 37, Order::padded_rows}, Shape{1, 1500, 3, Order::rows}, Shape{2, 37, 50, Order::columns},
        Shape{1, 20, 1100, Order::columns}, Shape{1, 3, 5000, Order::rows}, Shape{1, 1, 140001, Order::rows}}) {
    const Operand x(f32, shape.planes, shape.rows, shape.columns, shape.order);
    x.fill_randomly(3, 0.5F);
    std::vector<double> sums(shape.planes * shape.rows);
    for (int64_t row = 0; row < std::ssize(sums); ++row) {
      for (int64_t column = 0; column < shape.columns; ++column)
        sums[row] += std::exp(x.get(row / shape.rows, row % shape.rows, column));
    }
    on_each_instruction_set([&](const Target& backend, const std::string& instruction_set) {
      CAPTURE(shape.rows, shape.columns, instruction_set);
      const Operand y(f32, shape.planes, shape.rows, shape.columns, shape.order);
      PretendedCores cores(3);
      const Step step(backend, {x.ref}, {y.ref}, softmax_of);
      step.kernel->run(step.operands, cores);
      const auto expected = [&](int64_t plane, int64_t row, int64_t column) {
        return std::exp(x.get(plane, row, column)) / sums[plane * shape.rows + row];
      };
      CHECK(first_difference(y, expected, 4e-6) == "");
      CHECK(cores.most_scratch < 550000);
    });
  }
}

TEST_CASE("a long sum is accurate, and the same on any number of cores", "[vector]") {
  const Operand tenth(f32, 1, 1, 1 << 12);
  tenth.fill([] { return 0.1F; });
  const Operand noise(f32, 1, 1, 200003);
  noise.fill_randomly(4, 0.123F);
  const Operand total(f32, 1, 1, 1);
  const Formula sum = [](VectorProgram& program, const Values& x) {
    return Values{program.reduce(Reduction::sum, x[0])};
  };
  on_each_instruction_set([&](const Target& backend, const std::string& instruction_set) {
    CAPTURE(instruction_set);
    Step(backend, {per_row(tenth, 1 << 25)}, {per_row(total, 1 << 25)}, sum).run();
    CHECK(first_difference(
              total, [](auto...) { return 0x1p25 * 0.1F; }, 5e-6) == "");
    const Step step(backend, {noise.ref}, {per_row(total, 200003)}, sum);
    step.run(PretendedCores(1));
    const double alone = total.get(0, 0, 0);
    step.run(PretendedCores(7));
    CHECK(total.get(0, 0, 0) == alone);
  });
}

TEST_CASE("2^25 copies of 0.1f sum within 1e-5 in each layout, and after a long body", "[vector]") {
  // The columns have a stride of 0, unknown to the code. Adjacent rows put the lanes along them.
  const Operand tenths(f32, 1, 1, 16), totals(f32, 1, 16, 1);
  tenths.fill([] { return 0.1F; });
  constexpr int64_t count = sanitized ? 1 << 20 : 1 << 25;
  for (const Target& backend : compiling_targets()) {
    for (const int64_t rows : {1, 16}) {
      CAPTURE(backend.name(), rows);
      VectorProgram program;
      const Lanes x = program.load(program.add_operand({f32, rows == 1 ? Stride::any : Stride::unit, Stride::any}));
      // Enough work that the sum gets a single accumulator.
      const Lanes same = rows == 1 ? op("minimum", x, op("exp", x)) : x;
      program.store(program.add_operand({f32, Stride::unit, Stride::zero}), program.reduce(Reduction::sum, same),
                    false);
      const auto kernel = compile_vector(program, backend, {.max_rows = rows});
      CHECK_THAT(kernel->describe(), mentions(rows == 1 ? "along columns" : "along rows"));
      PretendedCores cores(2);
      kernel->run(std::array{TensorRef{tenths.memory, f32, 2, {rows, count}, {1, 0}},
                             TensorRef{totals.memory, f32, 2, {rows, count}, {1, 0}}},
                  cores);
      CHECK(std::abs(totals.get(0, rows - 1, 0) / (count * double{0.1F}) - 1) < 1e-5);
    }
  }
}

TEST_CASE("rows and columns may lie more than 2^32 bytes apart", "[vector]") {
  constexpr int64_t apart = (int64_t{1} << 30) + 16, lines = 19, length = 21;
  const GuardedMemory memory(lines * apart * 4);
  const bool as_columns = GENERATE(false, true);
  const auto view = [&](int64_t first) {
    std::byte* const data = memory.begin() + 4 * first;
    return as_columns ? TensorRef{data, f32, 3, {1, length, lines}, {0, 2, apart}}
                      : TensorRef{data, f32, 3, {1, lines, length}, {0, apart, 1}};
  };
  for (int64_t line = 0; line < lines; ++line)
    std::fill_n(&memory.at<float>(line * apart), 2 * length, static_cast<float>(line + 1));
  on_each_instruction_set([&](const Target& backend, const std::string& instruction_set) {
    CAPTURE(as_columns, instruction_set);
    float& last = memory.at<float>((lines - 1) * apart + 100 + (length - 1) * (as_columns ? 2 : 1));
    last = 0;
    Step(backend, {view(0)}, {view(100)}, [](VectorProgram& program, const Values& x) {
      return Values{op("add", x[0], program.reduce(Reduction::sum, x[0]))};
    }).run();
    CHECK(last == lines + (as_columns ? lines * (lines + 1) / 2 : lines * length));
  });
}

TEST_CASE("a row may have more than 2^31 elements", "[vector]") {
  constexpr int64_t count = (int64_t{1} << 31) + 45;
  const GuardedMemory memory(count);
  memory.at<std::uint8_t>(5) = 1;
  memory.at<std::uint8_t>(count - 40) = 20;
  memory.at<std::uint8_t>(count - 1) = 200;
  for (const Target& backend : compiling_targets()) {
    if (sanitized && backend.name() == "highway") continue;
    CAPTURE(backend.name());
    const Operand total(i64, 1, 1, 1);
    Step(backend, {TensorRef{memory.begin(), u8, 3, {1, 1, count}, {0, 0, 1}}}, {per_row(total, count)},
         [](VectorProgram& program, const Values& x) {
           return Values{program.reduce(Reduction::sum, promote(x[0], i64))};
         })
        .run(PretendedCores(2));
    CHECK(total.get(0, 0, 0) == 221);
  }
}

TEST_CASE("reductions of i64 use all 64 bits, in each layout", "[vector]") {
  const Order order = GENERATE(Order::rows, Order::columns);
  const int columns = GENERATE(3, 45, 4200);
  constexpr int rows = 17;
  const Operand x(i64, 1, rows, columns, order);
  std::uint64_t state = 1;
  // Few upper halves, so that the lower ones must often decide. Odd, so that products do not end in 0.
  x.fill([&] {
    state = state * 6364136223846793005 + 1442695040888963407;
    return (static_cast<int64_t>(state) >> 62) * 0x3fffffff00000000 +
           static_cast<int64_t>((state >> 20 & 0xffffffff) | 1);
  });
  const std::array<std::pair<Reduction, int64_t (*)(int64_t, int64_t)>, 4> kinds = {{
      {Reduction::sum, [](int64_t a, int64_t b) { return static_cast<int64_t>(__int128_t{a} + b); }},
      {Reduction::product, [](int64_t a, int64_t b) { return static_cast<int64_t>(__int128_t{a} * b); }},
      {Reduction::maximum, [](int64_t a, int64_t b) { return std::max(a, b); }},
      {Reduction::minimum, [](int64_t a, int64_t b) { return std::min(a, b); }},
  }};
  for (const auto& kind : kinds) {
    const Operand wanted(i64, 1, rows, 1);
    for (int row = 0; row < rows; ++row) {
      auto total = x.get<int64_t>(0, row, 0);
      for (int column = 1; column < columns; ++column) total = kind.second(total, x.get<int64_t>(0, row, column));
      wanted.set(0, row, 0, total);
    }
    on_each_instruction_set([&](const Target& backend, const std::string& instruction_set) {
      CAPTURE(order, columns, kind.first, instruction_set);
      const Operand result(i64, 1, rows, 1);
      Step(backend, {x.ref}, {per_row(result, columns)}, [&](VectorProgram& program, const Values& in) {
        return Values{program.reduce(kind.first, in[0])};
      }).run();
      CHECK((result.bytes() == wanted.bytes()));
    });
  }
}

TEST_CASE("a step may have more values, operands and reductions than there are registers", "[vector]") {
  constexpr int count = 40;
  const Operand x(f32, count, 2, 45);
  x.fill_randomly(5);
  Step::Refs inputs(count, x.ref);
  for (int index = 0; index < count; ++index) {
    inputs[index].data = x.at(index, 0, 0);
    inputs[index].extents[0] = 1;
  }
  // Each input is needed going up and coming down, with a call in between, and has its own row value.
  const Formula formula = [](VectorProgram& program, const Values& in) {
    Lanes value = std::accumulate(in.begin() + 1, in.end(), in[0], [](Lanes a, Lanes b) { return op("add", a, b); });
    value = op("fmod", value, program.float_constant(1000));
    for (int index = count - 1; index >= 0; --index) {
      const Lanes scaled = op("mul", in[index], program.float_constant(static_cast<float>(index)));
      value = op("add", op("sub", scaled, value), program.reduce(Reduction::sum, in[index]));
    }
    return Values{value};
  };
  const auto expected = [&](int64_t, int64_t row, int64_t column) {
    double value = 0;
    for (int index = 0; index < count; ++index) value += x.get(index, row, column);
    for (int index = count - 1; index >= 0; --index) {
      value = x.get(index, row, column) * index - value;
      for (int other = 0; other < 45; ++other) value += x.get(index, row, other);
    }
    return value;
  };
  on_each_instruction_set([&](const Target& backend, const std::string& instruction_set) {
    CAPTURE(instruction_set);
    const Operand y(f32, 1, 2, 45);
    Step(backend, inputs, {y.ref}, formula).run();
    CHECK(first_difference(y, expected) == "");
  });
}

TEST_CASE("outputs that overwrite inputs wait for their last loads", "[vector]") {
  const int columns = GENERATE(64, 77);
  const Operand first(f32, 1, 3, columns), second(f32, 1, 3, columns), a(f32, 1, 3, columns), b(f32, 1, 3, columns);
  first.fill_randomly(6);
  second.fill_randomly(7);
  on_each_instruction_set([&](const Target& backend, const std::string& instruction_set) {
    CAPTURE(instruction_set);
    a.fill_randomly(6);
    b.fill_randomly(7);
    Step(backend, {a.ref, b.ref}, {a.ref, b.ref}, [](VectorProgram&, const Values& x) {
      return Values{x[1], x[0]};
    }).run();
    CHECK((a.bytes() == second.bytes() && b.bytes() == first.bytes()));
  });
}

TEST_CASE("a copy is right from and to each order", "[vector]") {
  for (const DType dtype : {f32, bf16, i64, u8}) {
    for (const Order from : all_orders) {
      const Operand x(dtype, 2, 19, 45, from);
      const Operand y(dtype, 2, 19, 45, from == Order::rows ? Order::padded_columns : Order::rows);
      x.fill_randomly(9);
      Step(target_named("auto"), {x.ref}, {y.ref}, [](VectorProgram&, const Values& in) { return in; }).run();
      CHECK(first_difference(y, [&](auto... at) { return x.get(at...); }) == "");
    }
  }
}

TEST_CASE("a large call may mix orders, with lines that are whole pages apart", "[vector]") {
  Operand across(f32, 1, 150, 1024);
  across.fill_randomly(10);
  across.narrow(2, 3, 700);
  std::swap(across.ref.extents[1], across.ref.extents[2]);
  std::swap(across.ref.strides[1], across.ref.strides[2]);
  const Operand along(f32, 1, 700, 150);
  along.fill_randomly(11);
  on_each_instruction_set([&](const Target& backend, const std::string& instruction_set) {
    CAPTURE(instruction_set);
    const Operand y(f32, 1, 700, 150);
    Step(backend, {across.ref, along.ref}, {y.ref},
         [](VectorProgram&, const Values& x) { return Values{op("sub", x[0], x[1])}; }, {.task_elements = 20000})
        .run(PretendedCores(2));
    CHECK(first_difference(y, [&](auto... at) { return across.get(at...) - along.get(at...); }) == "");
  });
}

TEST_CASE("a sum of i32 is exact in i64", "[vector]") {
  const int64_t value = GENERATE(INT32_MAX, INT32_MIN, -1, 0xffff);
  const Operand x(i32, 1, 1, 9001);
  const Operand total(i64, 1, 1, 1);
  x.fill([&] { return value; });
  on_each_instruction_set([&](const Target& backend, const std::string&) {
    Step(backend, {x.ref}, {per_row(total, 9001)}, [](VectorProgram& program, const Values& in) {
      return Values{program.reduce(Reduction::sum, promote(in[0], i64))};
    }).run();
    CHECK(total.get<int64_t>(0, 0, 0) == 9001 * value);
  });
}

TEST_CASE("an index counts along each dim, beyond 32 bits", "[vector]") {
  const Operand y(i64, 2, 3, 300);
  const int64_t step = GENERATE(1, -7);
  constexpr int64_t start = (int64_t{1} << 32) - 100;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const std::array operands = {TensorRef{reinterpret_cast<std::byte*>(start), i64, 3, {2, 3, 300}, {5, -start, step}},
                               y.ref};
  on_each_instruction_set([&](const Target& backend, const std::string& instruction_set) {
    CAPTURE(instruction_set, step);
    VectorProgram program;
    const Lanes index = program.index(program.add_operand({i64, Stride::any, step == 1 ? Stride::unit : Stride::any}));
    program.store(program.add_operand({i64}), index, false);
    y.fill([] { return 0; });
    compile_vector(program, backend, {})->run_block(operands);
    CHECK(first_difference(y, [&](int64_t plane, int64_t row, int64_t column) {
            return start + 5 * plane - start * row + step * column;
          }) == "");
  });
}

TEST_CASE("a chain of 10,000 ops compiles, and equal programs share their code", "[vector]") {
  const Operand x(i32, 1, 1, 70);
  const Operand y(i32, 1, 1, 70);
  x.fill_randomly(8);
  const Formula chain = [](VectorProgram& program, Values values) {
    for (int index = 0; index < 10000; ++index) values[0] = op("sub", program.integer_constant(index, i32), values[0]);
    return values;
  };
  for (const Target& backend : compiling_targets()) {
    const Step step(backend, {x.ref}, {y.ref}, chain);
    step.run();
    CHECK(first_difference(y, [&](auto... at) { return x.get(at...) + 5000; }) == "");
    CHECK(Step(backend, {x.ref}, {y.ref}, chain).kernel == step.kernel);
  }
}

}  // namespace
}  // namespace tilery::detail::step_test
