// The Unicode half of BERT's tokeniser. The classes of characters are utf8proc's, so marks and punctuation of rare
// scripts that Unicode added after version 8 count as such, though the `tokenizers` library takes them for letters.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace embed {

inline constexpr std::ptrdiff_t longest_word = 100;  ///< In characters. A longer word is unknown.
inline constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

struct WordRules {
  bool lower_case = true;
  bool strip_accents = true;
  bool split_ideographs = true;
};

[[nodiscard]] bool is_utf8(std::string_view text);

/// Drops control characters, turns white space into blanks, and applies `rules`.
[[nodiscard]] std::string folded(std::string_view text, WordRules rules);

/// Splits a folded text at its blanks. Each punctuation mark is a word of its own.
[[nodiscard]] std::vector<std::string> split_words(std::string_view folded_text);

}  // namespace embed
