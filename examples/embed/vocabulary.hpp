#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "settings.hpp"

namespace embed {

/// A token such as [MASK], which is found in the text before that is split into words.
struct AddedToken {
  std::string text;
  std::int32_t id;
  bool is_folded = false;  ///< Whether it is sought after case and accents are folded, or as it is spelt.
};

struct Vocabulary {
  std::unordered_map<std::string, std::int32_t> pieces;
  std::vector<AddedToken> added;
  std::int32_t first_id = 0, last_id = 0, unknown_id = 0;
};

/// Takes the pieces from `saved`, the folder's tokenizer.json, or else from its vocab.txt. The added tokens are spread
/// over that file, `config` and two older ones. Throws unless the tokens fit a model that has rows for `model_words`.
[[nodiscard]] Vocabulary read_vocabulary(const std::string& folder, const Settings& config, const Settings& saved,
                                         std::int64_t model_words);

}  // namespace embed
