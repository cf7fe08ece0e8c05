#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace embed {

enum class PoolingMode : std::uint8_t { first, max, mean, sum_over_root, weighted_mean, last };

/// How the states of a sentence's tokens become its embedding, in this order.
struct Pooling {
  std::vector<PoolingMode> modes = {PoolingMode::mean};  ///< Their results are joined.
  bool normalises = true;
  std::optional<std::int64_t> kept_width{};
};

/// What sentence-transformers does around the BERT model.
struct Pipeline {
  std::string folder;                        ///< Of that model and its tokeniser.
  std::string prompt{};                      ///< Goes before each text.
  bool lower_case = false;                   ///< Even if the tokeniser keeps the case.
  std::optional<std::int64_t> max_tokens{};  ///< Takes the place of the tokeniser's own limit.
  Pooling pooling{};
};

/// Follows the folder's modules.json, and throws at any step or setting that a `Pipeline` cannot express. A folder
/// without that file is a plain BERT model, and gets the defaults.
[[nodiscard]] Pipeline read_pipeline(const std::string& folder);

}  // namespace embed
