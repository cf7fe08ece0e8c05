// Prints the errors of docs/accuracy.md. `math_errors STEP [FUNCTION]` tries one in STEP of all 2^32 floats.
#include <cstdio>
#include <map>

#include "tests/jit/vector/math_errors.hpp"

int main(int count, char** words) {
  namespace test = tilery::detail::step_test;
  const std::uint64_t step = count > 1 ? std::max(1ULL, std::strtoull(words[1], nullptr, 10)) : 101;
  for (const test::MathFunction& function : test::math_functions) {
    if (count > 2 && std::string_view(words[2]) != function.name) continue;
    std::map<std::string, test::WorstError> worst;
    for (std::uint64_t bits = 0; bits >> 32 == 0;) {
      std::vector<float> batch;
      for (; batch.size() < 1 << 18 && bits >> 32 == 0; bits += step) {
        batch.push_back(std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
      }
      test::measure_errors(function, batch, [&](const std::string& name, test::WorstError found) {
        if (found.error >= worst[name].error) worst[name] = found;
      });
    }
    for (const auto& [name, found] : worst) {
      std::printf("%-10s %-14s %.3f at %.9g\n", function.name, name.c_str(), found.error, found.x);
    }
  }
}
