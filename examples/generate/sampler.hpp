#pragma once

#include <cstdint>
#include <random>
#include <span>

namespace generate {

struct Sampling {
  double temperature = 0.8;  ///< 0 takes the likeliest token.
  std::int64_t top_k = 40;   ///< 0 keeps all tokens.
  double top_p = 0.95;
  std::uint64_t seed = 0;
};

/// Keeps the `top_k` likeliest tokens, then the fewest of those that have `top_p` of their probability, and draws one
/// at the temperature. That is the order of llama.cpp.
class Sampler {
 public:
  explicit Sampler(const Sampling& sampling);

  [[nodiscard]] std::int32_t draw(std::span<const float> logits);

 private:
  Sampling sampling_;
  std::mt19937_64 random_;
};

}  // namespace generate
