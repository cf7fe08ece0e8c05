#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <tilery/tilery.hpp>
#include <unordered_map>
#include <vector>

#include "words.hpp"

namespace generate {

using Tokens = std::vector<std::int32_t>;

/// The byte-level BPE of a GGUF file.
class Tokenizer {
 public:
  explicit Tokenizer(const tilery::GgufFile& file);

  /// Special tokens in the text are parsed, and those that the file asks for are put around it.
  [[nodiscard]] Tokens encode(std::string_view text) const;

  /// They need not be whole characters. A control token has none.
  [[nodiscard]] std::string bytes_of(std::int32_t token) const;

  [[nodiscard]] bool ends_turn(std::int32_t token) const { return endings_.contains(token); }

 private:
  [[nodiscard]] std::optional<std::int32_t> named_token(const std::string& name) const;
  void encode_word(std::string_view word, Tokens& tokens) const;
  [[nodiscard]] std::vector<std::string_view> merged(std::string_view spelling) const;

  tilery::GgufFile file_;  ///< Owns the texts that the members below point into.
  WordSplitter splitter_;
  std::span<const std::string> texts_;
  std::vector<std::int64_t> kinds_;
  std::unordered_map<std::string_view, std::int32_t> ids_, merge_ranks_;
  Tokens specials_;  ///< The longest first.
  std::set<std::int32_t> endings_;
  std::optional<std::int32_t> opening_, closing_;
};

/// How many of the bytes can be printed without ending inside a character.
[[nodiscard]] std::size_t whole_characters(std::string_view bytes);

}  // namespace generate
