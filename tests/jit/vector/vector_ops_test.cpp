#include "dsl/error.hpp"
#include "tests/jit/vector/math_errors.hpp"
#include "tests/support/catch.hpp"

namespace tilery::detail::step_test {
namespace {

/// Holds every value of every dtype.
using Exact = long double;
using Whole = __int128_t;

constexpr Exact endless = std::numeric_limits<Exact>::infinity();
constexpr Exact not_a_number = std::numeric_limits<Exact>::quiet_NaN();

Exact lowest_of(DType dtype) { return dtype == u8 || dtype == boolean ? 0 : -std::ldexp(1.0L, 8 * size_of(dtype) - 1); }
Exact highest_of(DType dtype) {
  return dtype == boolean ? 1 : lowest_of(dtype) + std::ldexp(1.0L, 8 * size_of(dtype)) - 1;
}

Exact wrap(Whole value, DType dtype) {
  if (dtype == boolean) return value & 1;
  const auto lowest = static_cast<Whole>(lowest_of(dtype));
  return static_cast<Exact>(((value - lowest) & ((Whole{1} << 8 * size_of(dtype)) - 1)) + lowest);
}

Exact round_to(Exact value, DType dtype) {
  const auto single = static_cast<float>(value);
  return dtype == f32 ? single
                      : (dtype == f16 ? f16_to_float(float_to_f16(single)) : bf16_to_float(float_to_bf16(single)));
}

std::vector<Exact> awkward_values(DType dtype) {
  if (dtype == boolean) return {0, 1};
  std::vector<Exact> values = {0,          1,     2,           3,       7,           8,
                               31,         32,    33,          63,      64,          127,
                               200,        65537, 0x1p31L - 1, 0x1p31L, 0x1p32L + 5, 0x1p40L + 0x1p16L + 1,
                               0x1p63L - 1};
  if (is_float(dtype)) {
    values.insert(values.end(), {0.1L, 0.49999997L, 0.5L, 1.5L, 2.5L, 1 + 0x1p-8L, 1 + 0x3p-11L, 65519, 65520,
                                 0x1p23L + 1, 0x1p-24L, 0x3p-25L, 1e-40L, 3.4e38L, endless, not_a_number});
  }
  for (const Exact value : std::vector(values)) values.push_back(-value);
  for (Exact& value : values) value = is_float(dtype) ? round_to(value, dtype) : wrap(static_cast<Whole>(value), dtype);
  if (dtype == i64) values.push_back(lowest_of(i64));
  return values;
}

Whole whole_power(Whole base, Whole exponent) {
  if (exponent < 0) return base * base == 1 ? whole_power(base, exponent & 1) : 0;
  if (exponent == 0) return 1;
  const auto root = static_cast<std::uint64_t>(whole_power(base, exponent / 2));
  return root * root * ((exponent & 1) != 0 ? static_cast<std::uint64_t>(base) : 1);
}

template <class Number>
Number python_remainder(Number rest, Number b) {
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

Exact python_quotient(Exact a, Exact b) {
  if (b == 0) return a / b;
  const Exact rest = std::fmod(a, b);
  return std::round((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0) ? 1 : 0);
}

/// A null function means that the op does not take that class of dtype.
struct Reference {
  const char* name;
  int arity;
  Exact (*of_floats)(Exact, Exact);
  Whole (*of_integers)(Whole, Whole);
  bool takes_booleans = false;
  bool gives_booleans = false;
};

template <class Function>
Reference on_numbers(const char* name, int arity, Function /*function*/, bool takes_booleans = false) {
  return {name,
          arity,
          [](Exact a, Exact b) -> Exact { return Function{}(a, b); },
          [](Whole a, Whole b) -> Whole { return Function{}(a, b); },
          takes_booleans,
          std::is_same_v<decltype(Function{}(1, 1)), bool>};
}

std::vector<Reference> references() {
  const auto unchanged = [](Whole a, Whole) { return a; };
  const auto never = [](Whole, Whole) -> Whole { return 0; };
  return {
      on_numbers("abs", 1, [](auto a, auto) { return a < 0 ? -a : a + 0; }),
      on_numbers("neg", 1, [](auto a, auto) { return -a; }),
      on_numbers("sign", 1, [](auto a, auto) { return a > 0 ? 1 : (a < 0 ? -1 : a); }),
      on_numbers("relu", 1, [](auto a, auto) { return a < 0 ? 0 : a; }),
      {"ceil", 1, [](Exact a, Exact) { return std::ceil(a); }, unchanged},
      {"floor", 1, [](Exact a, Exact) { return std::floor(a); }, unchanged},
      {"round", 1, [](Exact a, Exact) { return std::nearbyint(a); }, unchanged},
      {"trunc", 1, [](Exact a, Exact) { return std::trunc(a); }, unchanged},
      {"isnan", 1, [](Exact a, Exact) -> Exact { return std::isnan(a); }, never, true, true},
      {"isinf", 1, [](Exact a, Exact) -> Exact { return std::isinf(a); }, never, true, true},
      on_numbers(
          "isfinite", 1, [](auto a, auto) { return a * 0 == 0; }, true),
      on_numbers(
          "logical_not", 1, [](auto a, auto) { return a == 0; }, true),
      {"bitwise_not", 1, nullptr, [](Whole a, Whole) { return ~a; }, true},
      on_numbers("add", 2, std::plus{}),
      on_numbers("sub", 2, std::minus{}),
      on_numbers("mul", 2, std::multiplies{}),
      {"div", 2, [](Exact a, Exact b) { return a / b; }, nullptr},
      {"leaky_relu", 2, [](Exact a, Exact b) { return a > 0 ? a : a * b; }, nullptr},
      {"floor_divide", 2, python_quotient, [](Whole a, Whole b) { return (a - python_remainder(a % b, b)) / b; }},
      {"remainder", 2, [](Exact a, Exact b) { return python_remainder(std::fmod(a, b), b); },
       [](Whole a, Whole b) { return python_remainder(a % b, b); }},
      {"fmod", 2, [](Exact a, Exact b) { return std::fmod(a, b); }, [](Whole a, Whole b) { return a % b; }},
      {"pow", 2, nullptr, whole_power},
      on_numbers(
          "maximum", 2, [](auto a, auto b) { return a > b || std::isnan(Exact(a)) ? a : b; }, true),
      on_numbers(
          "minimum", 2, [](auto a, auto b) { return a < b || std::isnan(Exact(a)) ? a : b; }, true),
      on_numbers("eq", 2, std::equal_to{}, true),
      on_numbers("ne", 2, std::not_equal_to{}, true),
      on_numbers("lt", 2, std::less{}, true),
      on_numbers("le", 2, std::less_equal{}, true),
      on_numbers("gt", 2, std::greater{}, true),
      on_numbers("ge", 2, std::greater_equal{}, true),
      on_numbers(
          "logical_and", 2, [](auto a, auto b) { return a != 0 && b != 0; }, true),
      on_numbers(
          "logical_or", 2, [](auto a, auto b) { return a != 0 || b != 0; }, true),
      {"bitwise_and", 2, nullptr, [](Whole a, Whole b) { return a & b; }, true},
      {"bitwise_or", 2, nullptr, [](Whole a, Whole b) { return a | b; }, true},
      {"bitwise_xor", 2, nullptr, [](Whole a, Whole b) { return a ^ b; }, true},
      {"shift_left", 2, nullptr, [](Whole a, Whole b) { return b < 0 || b > 63 ? 0 : a << b; }},
      {"shift_right", 2, nullptr, [](Whole a, Whole b) { return a >> (b < 0 || b > 63 ? 63 : b); }},
  };
}

/// Runs `formula` on each pair of `firsts` and `seconds`. The sign of a zero is not compared.
template <class Expected>
void check_pairs(DType dtype, const std::vector<Exact>& firsts, const std::vector<Exact>& seconds, DType result_dtype,
                 const Formula& formula, const Expected& expected) {
  Operand a(dtype, 1, 1, std::ssize(firsts));
  const Operand b(dtype, 1, std::ssize(seconds), 1);
  const Operand wanted(result_dtype, 1, std::ssize(seconds), std::ssize(firsts));
  const Operand result(result_dtype, 1, std::ssize(seconds), std::ssize(firsts));
  a.fill([next = firsts.data(), index = std::make_shared<int>()] { return next[(*index)++]; });
  b.fill([next = seconds.data(), index = std::make_shared<int>()] { return next[(*index)++]; });
  a.broadcast(1, std::ssize(seconds));
  for (int row = 0; row < std::ssize(seconds); ++row) {
    for (int column = 0; column < std::ssize(firsts); ++column)
      wanted.set(0, row, column, expected(firsts[column], seconds[row]));
  }
  on_each_instruction_set([&](const Target& backend, const std::string& instruction_set) {
    Step(backend, {a.ref, per_row(b, std::ssize(firsts))}, {result.ref}, formula).run();
    for (int row = 0; row < std::ssize(seconds); ++row) {
      for (int column = 0; column < std::ssize(firsts); ++column) {
        const auto got = result.get<Exact>(0, row, column);
        const auto right = wanted.get<Exact>(0, row, column);
        if (got == right || (std::isnan(got) && std::isnan(right))) continue;
        FAIL_CHECK(instruction_set << ": " << firsts[column] << ", " << seconds[row] << " gives " << got << ", not "
                                   << right);
        return;
      }
    }
  });
  SUCCEED();
}

TEST_CASE("each exact op is right for the awkward values of each dtype", "[vector]") {
  for (const Reference& reference : references()) {
    for (const DType dtype : all_dtypes) {
      if (is_float(dtype) ? reference.of_floats == nullptr : reference.of_integers == nullptr) continue;
      if (dtype == boolean && !reference.takes_booleans) continue;
      const std::string_view name = reference.name;
      CAPTURE(name, name_of(dtype));
      std::vector<Exact> seconds = reference.arity == 2 ? awkward_values(dtype) : std::vector<Exact>{0};
      if (!is_float(dtype) && (name == "floor_divide" || name == "remainder" || name == "fmod")) std::erase(seconds, 0);
      check_pairs(
          dtype, awkward_values(dtype), seconds, reference.gives_booleans ? boolean : dtype,
          [&](VectorProgram&, const Values& x) {
            return Values{apply_elementwise(name, std::span(x).first(reference.arity))};
          },
          [&](Exact a, Exact b) {
            if (is_float(dtype)) return reference.of_floats(a, b);
            return wrap(reference.of_integers(static_cast<Whole>(a), static_cast<Whole>(b)), dtype);
          });
    }
  }
}

TEST_CASE("a quotient just beside a whole number is divided exactly", "[vector]") {
  std::vector<Exact> dividends;
  const std::vector<Exact> divisors = {0.1F, -0.1F, 0x1.fffffep0F, 3, 1e-40F};
  for (const Exact divisor : divisors) {
    for (const Exact whole : {1, 10, 12345, 0xfffffe, 0x1000000}) {
      const auto near = static_cast<float>(divisor * whole);
      dividends.insert(dividends.end(), {near, std::nextafter(near, 0.0F), std::nextafter(near, 2 * near)});
    }
  }
  for (const Reference& reference : references()) {
    const std::string_view name = reference.name;
    if (name != "floor_divide" && name != "remainder" && name != "fmod") continue;
    CAPTURE(name);
    check_pairs(
        f32, dividends, divisors, f32, [&](VectorProgram&, const Values& x) { return Values{op(name, x[0], x[1])}; },
        reference.of_floats);
  }
}

TEST_CASE("an integer is divided exactly by any constant", "[vector]") {
  for (const Reference& reference : references()) {
    const std::string_view name = reference.name;
    if (name != "floor_divide" && name != "remainder" && name != "fmod") continue;
    for (const DType dtype : {i64, i32, i8, u8}) {
      std::vector<Exact> divisors = awkward_values(dtype);
      std::erase(divisors, 0);
      for (const Exact divisor : divisors) {
        CAPTURE(name, name_of(dtype), divisor);
        std::vector<Exact> dividends = awkward_values(dtype);
        // The multiples of the divisor at both ends of the range, and their neighbours, are the first to go wrong.
        for (const Exact end : {lowest_of(dtype), wrap(static_cast<Whole>(lowest_of(dtype)) - 1, dtype)}) {
          const Whole multiple = static_cast<Whole>(end) / static_cast<Whole>(divisor) * static_cast<Whole>(divisor);
          for (const int step : {-1, 0, 1}) dividends.push_back(wrap(multiple + step, dtype));
        }
        check_pairs(
            dtype, dividends, {divisor}, dtype,
            [&](VectorProgram& program, const Values& x) {
              return Values{op(name, x[0], program.integer_constant(static_cast<std::int64_t>(divisor), dtype))};
            },
            [&](Exact a, Exact b) {
              return wrap(reference.of_integers(static_cast<Whole>(a), static_cast<Whole>(b)), dtype);
            });
      }
    }
  }
}

TEST_CASE("pow is within an ulp of C's, with its special values, and exact where a float can be", "[vector]") {
  std::vector<Exact> bases = awkward_values(f32), exponents = bases;
  for (int step = 0; step < 60; ++step) {
    bases.insert(bases.end(), {round_to(0.7L + step * 0.0123L, f32), round_to(1 + step * 0x1p-23L, f32), 3.0L + step});
    exponents.insert(exponents.end(), {round_to(step * 8.61L - 250, f32), step % 12 + 0.0L});
  }
  const auto columns = std::ssize(bases), rows = std::ssize(exponents);
  const Operand a(f32, 1, rows, columns), b(f32, 1, rows, columns), y(f32, 1, rows, columns);
  for (int at = 0; at < rows * columns; ++at) {
    a.set(0, at / columns, at % columns, bases[at % columns]);
    b.set(0, at / columns, at % columns, exponents[at / columns]);
  }
  on_each_instruction_set([&](const Target& backend, const std::string& instruction_set) {
    Step(backend, {a.ref, b.ref}, {y.ref}, [](VectorProgram&, const Values& x) {
      return Values{op("pow", x[0], x[1])};
    }).run();
    for (int at = 0; at < rows * columns; ++at) {
      const auto base = static_cast<double>(bases[at % columns]),
                 exponent = static_cast<double>(exponents[at / columns]);
      const double exact = std::pow(base, exponent);
      const auto got = y.get<float>(0, at / columns, at % columns);
      const double error = error_of({"pow", nullptr}, 0 * static_cast<float>(exact), exact, got);
      if (error <= (round_to(exact, f32) == exact ? 0 : 1)) continue;
      FAIL(instruction_set << ": " << base << ", " << exponent << " gives " << got << ", not " << exact);
    }
  });
  SUCCEED();
}

TEST_CASE("two ops in a row keep the order of their operands", "[vector]") {
  const std::vector<Exact> values = {-7, -2, 0, 3, 10, not_a_number};
  std::vector<Reference> ops = references();
  std::erase_if(ops, [](const Reference& each) {
    return std::string_view("add sub mul maximum minimum").find(each.name) == std::string_view::npos;
  });
  for (const Reference& first : ops) {
    for (const Reference& second : ops) {
      for (const bool swaps : {false, true}) {
        CAPTURE(first.name, second.name, swaps);
        const Formula formula = [&](VectorProgram& program, const Values& x) {
          const Lanes inner = op(first.name, x[0], program.float_constant(-1));
          const Lanes other = swaps ? program.float_constant(4) : x[1];
          return Values{swaps ? op(second.name, other, inner) : op(second.name, inner, other)};
        };
        check_pairs(f32, values, values, f32, formula, [&](Exact a, Exact b) {
          return swaps ? second.of_floats(4, first.of_floats(a, -1)) : second.of_floats(first.of_floats(a, -1), b);
        });
      }
    }
  }
}

TEST_CASE("where picks either side of each dtype", "[vector]") {
  for (const DType dtype : all_dtypes) {
    CAPTURE(name_of(dtype));
    check_pairs(
        dtype, awkward_values(dtype), awkward_values(dtype), dtype,
        [](VectorProgram&, const Values& x) { return Values{op("where", op("lt", x[0], x[1]), x[0], x[1])}; },
        [](Exact a, Exact b) { return a < b ? a : b; });
  }
}

Exact cast_of(Exact value, DType from, DType to, Rounding rounding) {
  if (to == boolean) return value != 0;
  if (is_float(to)) return round_to(value, to);
  if (!is_float(from)) return wrap(static_cast<Whole>(value), to);
  if (std::isnan(value)) return 0;
  const std::array rounded = {std::trunc(value), std::nearbyint(value), std::floor(value), std::ceil(value)};
  return std::clamp(rounded[static_cast<int>(rounding)], lowest_of(to), highest_of(to));
}

TEST_CASE("casts round, saturate and wrap between all dtypes", "[vector]") {
  for (const DType from : all_dtypes) {
    for (const DType to : all_dtypes) {
      for (const Rounding rounding : {Rounding::trunc, Rounding::nearest_even, Rounding::floor, Rounding::ceil}) {
        CAPTURE(name_of(from), name_of(to), rounding);
        const auto expected = [&](Exact a, Exact) { return cast_of(a, from, to, rounding); };
        check_pairs(
            from, awkward_values(from), {0}, to,
            [&](VectorProgram&, const Values& x) { return Values{cast(x[0], to, rounding)}; }, expected);
        check_pairs(
            from, awkward_values(from), {0}, f32,
            [&](VectorProgram&, const Values& x) { return Values{cast(cast(x[0], to, rounding), f32)}; }, expected);
        if (!is_float(from) || !is_integer(to)) break;
      }
    }
  }
}

TEST_CASE("a NaN stays one when it is rounded to bf16, whatever its payload", "[vector]") {
  for (const DType dtype : {bf16, f16, f32}) {
    const Operand x(dtype, 1, 1, 19);  // All its bits are set.
    const Operand y(bf16, 1, 1, 19);
    for (const char* const name :
         {"abs", "exp", "expm1", "log", "log1p", "cos", "tanh", "erf", "silu", "gelu", "round"}) {
      on_each_instruction_set([&](const Target& backend, const std::string& instruction_set) {
        CAPTURE(name_of(dtype), name, instruction_set);
        Step(backend, {x.ref}, {y.ref}, [&](VectorProgram&, const Values& in) {
          return Values{cast(op(name, in[0]), bf16)};
        }).run();
        CHECK((std::isnan(y.get(0, 0, 0)) && std::isnan(y.get(0, 0, 18))));
      });
    }
  }
}

TEST_CASE("bitcast keeps the bits between f16 and bf16", "[vector]") {
  for (const DType from : {f16, bf16}) {
    const DType to = from == f16 ? bf16 : f16;
    const Operand x(from, 1, 1, 37);
    const Operand y(to, 1, 1, 37);
    x.fill_randomly(1, 0.3F);
    on_each_instruction_set([&](const Target& backend, const std::string&) {
      y.fill([] { return 0; });
      Step(backend, {x.ref}, {y.ref}, [&](VectorProgram&, const Values& in) {
        return Values{bitcast(in[0], to)};
      }).run();
      CHECK((x.bytes() == y.bytes()));
    });
  }
}

TEST_CASE("an integer division by zero names its op", "[vector]") {
  const Operand a(i32, 1, 2, 21);
  const Operand b(i32, 1, 2, 21);
  b.set(0, 1, GENERATE(3, 20), 0);
  on_each_instruction_set([&](const Target& backend, const std::string&) {
    const Step step(backend, {a.ref, b.ref}, {a.ref},
                    [](VectorProgram&, const Values& x) { return Values{op("remainder", x[0], x[1])}; });
    CHECK_THROWS_WITH(step.run(), mentions("remainder: integer division by zero"));
  });
}

TEST_CASE("the math functions keep their accuracy over all exponents and at the special values", "[vector]") {
  std::vector<float> arguments = {0,
                                  88.7228317F,
                                  88.7228394F,
                                  103.97F,
                                  87.34F,
                                  127.999992F,
                                  128,
                                  149,
                                  150,
                                  65535.996F,
                                  52516.4336F,
                                  std::numeric_limits<float>::max(),
                                  std::numeric_limits<float>::infinity(),
                                  std::nanf("")};
  for (std::uint32_t bits = 1; bits < 0x7f800000; bits += 0x100000 - 77)
    arguments.push_back(std::bit_cast<float>(bits));
  for (int exponent = -149; exponent < 128; ++exponent) arguments.push_back(std::ldexp(1.0F, exponent));
  for (int step = 1; step < 2000; ++step) arguments.push_back(static_cast<float>(step) * 0.0051F);
  for (int turn = 1; turn < 300; ++turn) arguments.push_back(static_cast<float>(turn * std::numbers::pi / 2));
  for (const float argument : std::vector(arguments)) arguments.push_back(-argument);
  for (const MathFunction& function : math_functions) {
    measure_errors(function, arguments, [&](const std::string& instruction_set, WorstError worst) {
      CAPTURE(function.name, instruction_set, worst.x, worst.got);
      CHECK(worst.error <= function.limit);
    });
  }
}

}  // namespace
}  // namespace tilery::detail::step_test
