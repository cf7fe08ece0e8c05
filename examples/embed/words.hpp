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
/// Each punctuation mark is a word of its own. The classes of characters are utf8proc's, so marks and punctuation of
/// rare scripts that Unicode added after version 8 count as such, though the `tokenizers` library takes them for
/// letters.
[[nodiscard]] std::vector<std::string> split_words(std::string_view text, WordRules rules);

}  // namespace embed
