#include "tokenizer.hpp"

#include <algorithm>
#include <functional>
#include <string>
#include <tilery/tilery.hpp>
#include <utility>

namespace embed {
namespace {

bool starts_character(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) != 0x80; }

/// Appends the id of each of `tokens` that is in the text, and hands the stretches between them to `append_plain`.
void append_around(const std::vector<AddedToken>& tokens, std::string_view text, std::vector<std::int32_t>& ids,
                   const auto& append_plain) {
  for (std::size_t at = 0; at < text.size();) {
    const auto starts_here = [&](const AddedToken& token) { return text.substr(at).starts_with(token.text); };
    const auto token = std::ranges::find_if(tokens, starts_here);
    if (token == tokens.end()) {
      ++at;
      continue;
    }
    append_plain(text.substr(0, at));
    ids.push_back(token->id);
    text.remove_prefix(std::exchange(at, 0) + token->text.size());
  }
  append_plain(text);
}

}  // namespace

Tokenizer::Tokenizer(TokenizerSpec spec) : spec_(std::move(spec)) {
  for (AddedToken token : spec_.vocabulary.added) {
    if (token.is_folded) token.text = folded(token.text, spec_.rules);
    if (!token.text.empty()) (token.is_folded ? folded_tokens_ : spelt_tokens_).push_back(token);
  }
  for (std::vector<AddedToken>* tokens : {&spelt_tokens_, &folded_tokens_}) {
    std::ranges::stable_sort(*tokens, std::greater(), [](const AddedToken& token) { return token.text.size(); });
  }
}

// Takes the longest known prefix again and again. If any part has none, the whole word is unknown.
void Tokenizer::append_pieces(std::string_view word, std::vector<std::int32_t>& ids) const {
  const auto& pieces = spec_.vocabulary.pieces;
  const std::size_t before = ids.size();
  std::size_t start = 0;
  std::size_t end = std::ranges::count_if(word, starts_character) > longest_word ? 0 : word.size();
  while (start < end) {
    const auto piece = pieces.find(std::string(start == 0 ? "" : "##").append(word, start, end - start));
    if (piece == pieces.end()) {
      --end;
    } else {
      ids.push_back(piece->second);
      start = std::exchange(end, word.size());
    }
  }
  if (start == word.size()) return;
  ids.resize(before);
  ids.push_back(spec_.vocabulary.unknown_id);
}

void Tokenizer::append_words(std::string_view folded_text, std::vector<std::int32_t>& ids) const {
  for (const std::string& word : split_words(folded_text)) {
    if (spec_.keeps_end || ids.size() < spec_.max_tokens) append_pieces(word, ids);
  }
}

std::vector<std::int32_t> Tokenizer::encode(std::string_view text) const {
  if (!is_utf8(text)) throw tilery::Error("the text is not UTF-8; convert it first, as with iconv");
  std::vector<std::int32_t> ids;
  append_around(spelt_tokens_, text, ids, [&](std::string_view stretch) {
    append_around(folded_tokens_, folded(stretch, spec_.rules), ids,
                  [&](std::string_view rest) { append_words(rest, ids); });
  });
  const std::size_t kept = std::min(ids.size(), spec_.max_tokens - 2);
  if (spec_.keeps_end) ids.erase(ids.begin(), ids.end() - static_cast<std::ptrdiff_t>(kept));
  ids.resize(kept);
  ids.insert(ids.begin(), spec_.vocabulary.first_id);
  ids.push_back(spec_.vocabulary.last_id);
  return ids;
}

}  // namespace embed
