// Measures the math functions against the C library in double precision.
#pragma once

#include <bit>
#include <cmath>
#include <limits>
#include <numbers>

#include "jit/vector/math.hpp"
#include "jit/vector/typed_lanes.hpp"
#include "tests/jit/vector/step.hpp"

namespace tilery::detail::step_test {

inline double in_ulps(float /*x*/, double exact, float got) {
  return std::abs(got - exact) / std::ldexp(1.0, std::clamp(std::ilogb(exact), -126, 127) - 23);
}

inline double sigmoid_ulps(float x, double exact, float got) {
  return exact < 0x1p-126 && got == 0 ? 0 : in_ulps(x, exact, got);
}

/// These two are in units of 1e-6.
inline double over_result(float /*x*/, double exact, float got) {
  return std::abs(got - exact) / (1e-6 * std::abs(exact) + 1e-30);
}
inline double over_argument(float x, double exact, float got) {
  return std::abs(got - exact) / (1e-6 * std::abs(x) + 1e-30);
}

struct MathFunction {
  const char* name;
  double (*exact)(double);
  double (*error)(float x, double exact, float got) = in_ulps;
  double limit = 4;
  Lanes (*build)(VectorProgram&, Lanes x) = nullptr;  ///< Unless it is the op of that name.
};

/// `pow` has code of its own for some constant exponents.
template <int halves>
MathFunction constant_power(const char* name) {
  return {name, [](double x) { return std::pow(x, halves / 2.0); }, in_ulps, 4,
          [](VectorProgram& program, Lanes x) { return op("pow", x, program.float_constant(halves / 2.0F)); }};
}

inline double sigmoid_of(double x) { return 1 / (1 + std::exp(-x)); }

inline const std::vector<MathFunction> math_functions = {
    {"reciprocal", [](double x) { return 1 / x; }, in_ulps, 0.5},
    {"sqrt", [](double x) { return std::sqrt(x); }, in_ulps, 0.5},
    {"rsqrt", [](double x) { return 1 / std::sqrt(x); }},
    {"exp", [](double x) { return std::exp(x); }},
    {"exp2", [](double x) { return std::exp2(x); }},
    {"expm1", [](double x) { return std::expm1(x); }},
    {"log", [](double x) { return std::log(x); }},
    {"log2", [](double x) { return std::log2(x); }},
    {"log1p", [](double x) { return std::log1p(x); }},
    {"sin", [](double x) { return std::sin(x); }},
    {"cos", [](double x) { return std::cos(x); }},
    {"tanh", [](double x) { return std::tanh(x); }},
    {"erf", [](double x) { return std::erf(x); }},
    {"sigmoid", sigmoid_of, sigmoid_ulps},
    {"silu", [](double x) { return x * sigmoid_of(x); }, over_result, 1},
    {"gelu", [](double x) { return x / 2 * std::erfc(-x / std::numbers::sqrt2); }, over_argument, 1},
    {"gelu_tanh", [](double x) { return x * sigmoid_of(std::sqrt(8 / std::numbers::pi) * (x + 0.044715 * x * x * x)); },
     over_argument, 1},
    {"softmax_exp", [](double x) { return std::exp(-std::abs(x)); }, in_ulps, 4,
     [](VectorProgram& program, Lanes x) {
       const lanes::Floats argument = lanes::floats_of(op("neg", op("abs", x)));
       return lanes::lanes_of(program, lanes::apply_formula(lanes::Formula::exp_of_nonpositive, argument), f32);
     }},
    {"2^x", [](double x) { return std::exp2(x); }, in_ulps, 4,
     [](VectorProgram& program, Lanes x) { return op("pow", program.float_constant(2), x); }},
    {"x^(1/3)", [](double x) { return std::pow(x, double{1 / 3.0F}); }, in_ulps, 4,
     [](VectorProgram& program, Lanes x) { return op("pow", x, program.float_constant(1 / 3.0F)); }},
    {"x^255", [](double x) { return std::pow(x, 255); }, in_ulps, 4,
     [](VectorProgram& program, Lanes x) { return op("pow", x, program.float_constant(255)); }},
    {"10^x", [](double x) { return std::pow(10, x); }, in_ulps, 4,
     [](VectorProgram& program, Lanes x) { return op("pow", program.float_constant(10), x); }},
    constant_power<-4>("x^-2"),
    constant_power<-2>("x^-1"),
    constant_power<-1>("x^-0.5"),
    constant_power<1>("x^0.5"),
    constant_power<3>("x^1.5"),
    constant_power<4>("x^2"),
    constant_power<6>("x^3"),
    constant_power<8>("x^4"),
};

struct WorstError {
  double error = 0;
  float x = 0, got = 0;
};

/// A NaN, an infinity and the sign of an exact zero must be the C library's.
inline double error_of(const MathFunction& function, float x, double exact, float got) {
  constexpr double wrong = std::numeric_limits<double>::infinity();
  const bool is_activation = function.limit == 1;
  if (is_activation && std::isinf(x) && std::isnan(got)) return 0;
  if (std::isnan(exact) || std::isnan(got)) return std::isnan(exact) == std::isnan(got) ? 0 : wrong;
  if (exact == 0 && x == 0 && !is_activation) return got == 0 && std::signbit(got) == std::signbit(exact) ? 0 : wrong;
  if (std::abs(exact) >= 0x1.ffffffp127) return got == std::copysign(wrong, exact) ? 0 : wrong;
  return function.error(x, exact, got);
}

/// Calls `report(instruction set, worst error)`.
template <class Report>
void measure_errors(const MathFunction& function, std::vector<float> arguments, const Report& report) {
  const std::vector<double> exact = [&] {
    std::vector<double> values(arguments.size());
    std::transform(arguments.begin(), arguments.end(), values.begin(), function.exact);
    return values;
  }();
  std::vector<float> results(arguments.size());
  const auto row = [](std::vector<float>& values) {
    return TensorRef{reinterpret_cast<std::byte*>(values.data()), f32, 2, {1, std::ssize(values)}, {0, 1}};
  };
  on_each_instruction_set([&](const Target& backend, const std::string& name) {
    Step(backend, {row(arguments)}, {row(results)}, [&](VectorProgram& program, const Values& x) {
      return Values{function.build != nullptr ? function.build(program, x[0]) : op(function.name, x[0])};
    }).run();
    WorstError worst;
    for (std::size_t index = 0; index < exact.size(); ++index) {
      const double error = error_of(function, arguments[index], exact[index], results[index]);
      if (!(error <= worst.error)) worst = {error, arguments[index], results[index]};
    }
    report(name, worst);
  });
}

}  // namespace tilery::detail::step_test
