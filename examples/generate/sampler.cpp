#include "sampler.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tilery/tilery.hpp>
#include <vector>

namespace generate {

Sampler::Sampler(const Sampling& sampling) : sampling_(sampling), random_(sampling.seed) {
  if (!(sampling.temperature >= 0)) throw tilery::Error("--temperature is {}, not 0 or more", sampling.temperature);
  if (sampling.top_k < 0) throw tilery::Error("--top-k is {}, not 0 or more", sampling.top_k);
  if (!(sampling.top_p >= 0 && sampling.top_p <= 1)) throw tilery::Error("--top-p is {}, not 0 to 1", sampling.top_p);
}

std::int32_t Sampler::draw(std::span<const float> logits) {
  if (!std::ranges::all_of(logits, [](float logit) { return std::isfinite(logit); })) {
    throw tilery::Error("the model gave a logit that is not finite");
  }
  if (sampling_.temperature == 0) return static_cast<std::int32_t>(std::ranges::max_element(logits) - logits.begin());

  std::vector<std::int32_t> tokens(logits.size());
  std::iota(tokens.begin(), tokens.end(), 0);
  const std::int64_t kept = sampling_.top_k == 0 ? std::ssize(tokens) : std::min(sampling_.top_k, std::ssize(tokens));
  std::partial_sort(tokens.begin(), tokens.begin() + kept, tokens.end(), [&](std::int32_t a, std::int32_t b) {
    return logits[a] > logits[b] || (logits[a] == logits[b] && a < b);
  });

  // The position among the first `count` tokens at which their probabilities add up to `share`.
  const auto position_of = [&](double share, std::int64_t count, double temperature) {
    std::vector<double> sums(count);
    double sum = 0;
    for (std::int64_t i = 0; i < count; ++i)
      sums[i] = sum += std::exp((logits[tokens[i]] - logits[tokens[0]]) / temperature);
    return std::ranges::lower_bound(sums, share * sum) - sums.begin();
  };
  // The standard's distributions differ between libraries, and a seed should not.
  const double uniform = std::ldexp(static_cast<double>(random_() >> 11), -53);
  return tokens[position_of(uniform, position_of(sampling_.top_p, kept, 1) + 1, sampling_.temperature)];
}

}  // namespace generate
