// The Unicode half of BERT's tokeniser.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace embed {

struct WordRules {
  bool lower_case = true;
  bool strip_accents = true;
  bool split_ideographs = true;
};

/// Drops control characters and bytes that are not UTF-8, folds the rest by `rules`, and splits it at white space.
/// Each punctuation mark is a word of its own.
[[nodiscard]] std::vector<std::string> split_words(std::string_view text, WordRules rules);

}  // namespace embed
