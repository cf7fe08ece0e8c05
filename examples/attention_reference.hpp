// Attention for one query in plain C++, which the two attention examples are checked against.
#pragma once

#include <cmath>
#include <functional>
#include <vector>

/// Gives the key or the value of a token.
using TokenRow = std::function<const float*(int token)>;

inline void attend(const float* query, const TokenRow& key, const TokenRow& value, int tokens, int width, float* out) {
  std::vector<double> sums(width);
  double total = 0;
  for (int token = 0; token < tokens; ++token) {
    double score = 0;
    for (int d = 0; d < width; ++d) score += double{query[d]} * key(token)[d];
    const double weight = std::exp(score / std::sqrt(width));
    for (int d = 0; d < width; ++d) sums[d] += weight * value(token)[d];
    total += weight;
  }
  for (int d = 0; d < width; ++d) out[d] = static_cast<float>(sums[d] / total);
}
