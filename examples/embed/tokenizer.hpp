#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "words.hpp"

namespace embed {

/// BERT's WordPiece tokeniser, as the `transformers` library runs it.
class Tokenizer {
 public:
  /// Reads the folder's vocab.txt, and its tokenizer_config.json if it has one. `max_tokens` is the model's count of
  /// positions; a smaller `model_max_length` in the configuration takes its place.
  Tokenizer(const std::string& folder, std::size_t max_tokens);

  /// [CLS], as many of the text's tokens as fit, and [SEP]. Bytes that are not UTF-8 are dropped.
  [[nodiscard]] std::vector<std::int32_t> encode(std::string_view text) const;

 private:
  /// A token such as [MASK], which is found in the text as it is spelt, before any folding or splitting.
  struct Literal {
    std::string text;
    std::int32_t id;
  };

  void read_vocabulary(const std::string& path);
  void read_configuration(const std::string& path);
  [[nodiscard]] const Literal* literal_at(std::string_view text) const;
  void append_pieces(std::string_view word, std::vector<std::int32_t>& ids) const;

  std::unordered_map<std::string, std::int32_t> vocabulary_;
  std::vector<Literal> literals_;
  WordRules rules_;
  std::size_t max_tokens_;
  std::int32_t first_id_ = 0, last_id_ = 0, unknown_id_ = 0;
};

}  // namespace embed
