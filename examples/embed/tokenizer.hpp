#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "tokenizer_files.hpp"

namespace embed {

/// BERT's WordPiece tokeniser, as the `transformers` library runs it.
class Tokenizer {
 public:
  explicit Tokenizer(TokenizerSpec spec);

  /// [CLS], as many of the text's tokens as fit, and [SEP]. Throws if the text is not UTF-8.
  [[nodiscard]] std::vector<std::int32_t> encode(std::string_view text) const;

 private:
  void append_words(std::string_view folded_text, std::vector<std::int32_t>& ids) const;
  void append_pieces(std::string_view word, std::vector<std::int32_t>& ids) const;

  TokenizerSpec spec_;
  std::vector<AddedToken> spelt_tokens_, folded_tokens_;  ///< The longest first.
};

}  // namespace embed
