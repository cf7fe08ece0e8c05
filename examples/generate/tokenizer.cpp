#include "tokenizer.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <functional>
#include <queue>
#include <tuple>
#include <utility>

#include "metadata.hpp"

namespace generate {
namespace {

namespace tl = tilery;

// The values of tokenizer.ggml.token_type.
constexpr std::int64_t normal_kind = 1, unknown_kind = 2, control_kind = 3, user_kind = 4;

/// A turn may end with one of these, whichever the file calls its end.
constexpr std::string_view turn_endings[] = {"<|eot_id|>", "<|eom_id|>",    "<|end_of_text|>",
                                             "<|im_end|>", "<|endoftext|>", "<|end|>"};

/// Of the UTF-8 character that starts with this byte.
std::size_t character_length(char first) { return std::max(std::countl_one(static_cast<unsigned char>(first)), 1); }

/// Tokens spell each byte as a visible character: itself if it is one in Latin-1, and else the next from U+0100 on.
struct ByteSpellings {
  ByteSpellings() {
    int next_spare = 256;
    for (int byte = 0; byte < 256; ++byte) {
      const bool is_visible = (byte > 0x20 && byte < 0x7f) || (byte > 0xa0 && byte != 0xad);
      const int code = is_visible ? byte : next_spare++;
      of_byte[byte] = code < 0x80
                          ? std::string{static_cast<char>(code)}
                          : std::string{static_cast<char>(0xc0 | code >> 6), static_cast<char>(0x80 | (code & 0x3f))};
      byte_of[of_byte[byte]] = static_cast<char>(byte);
    }
  }

  std::array<std::string, 256> of_byte;
  std::unordered_map<std::string, char> byte_of;
};

const ByteSpellings& byte_spellings() {
  static const ByteSpellings spellings;
  return spellings;
}

WordSplitter splitter_of(const tl::GgufFile& file) {
  const auto& model = required_key<std::string>(file, "tokenizer.ggml.model");
  if (model != "gpt2") throw tl::Error("tokenizer.ggml.model is {}, not gpt2, which is byte-level BPE", model);
  return WordSplitter(required_key<std::string>(file, "tokenizer.ggml.pre"));
}

std::unordered_map<std::string_view, std::int32_t> positions_in(std::span<const std::string> texts) {
  std::unordered_map<std::string_view, std::int32_t> positions(texts.size());
  for (std::int32_t i = 0; i < std::ssize(texts); ++i) positions.emplace(texts[i], i);
  return positions;
}

}  // namespace

Tokenizer::Tokenizer(const tl::GgufFile& file)
    : file_(file),
      splitter_(splitter_of(file)),
      texts_(required_key<std::vector<std::string>>(file, "tokenizer.ggml.tokens")),
      kinds_(key_or(file, "tokenizer.ggml.token_type", std::vector(texts_.size(), normal_kind))),
      ids_(positions_in(texts_)),
      merge_ranks_(positions_in(required_key<std::vector<std::string>>(file, "tokenizer.ggml.merges"))) {
  if (kinds_.size() != texts_.size()) {
    throw tl::Error("tokenizer.ggml.token_type has {} entries for {} tokens", kinds_.size(), texts_.size());
  }
  for (const char* name : {"eos", "eot", "eom"}) {
    if (const auto token = named_token(name)) endings_.insert(*token);
  }
  for (const std::string_view text : turn_endings) {
    if (!ids_.contains(text)) continue;
    endings_.insert(ids_.at(text));
    kinds_[ids_.at(text)] = control_kind;
  }
  for (std::int32_t token = 0; token < std::ssize(texts_); ++token) {
    if (kinds_[token] >= unknown_kind && kinds_[token] <= user_kind && !texts_[token].empty())
      specials_.push_back(token);
  }
  std::ranges::stable_sort(specials_, std::greater(), [&](std::int32_t token) { return texts_[token].size(); });

  const auto added = [&](const std::string& name, bool by_default) -> std::optional<std::int32_t> {
    if (!key_or(file, "tokenizer.ggml.add_" + name + "_token", by_default)) return std::nullopt;
    if (const auto token = named_token(name)) return token;
    throw tl::Error("the file lacks the key tokenizer.ggml.{}_token_id", name);
  };
  opening_ = added("bos", splitter_.is_llama3());
  closing_ = added("eos", false);
}

std::optional<std::int32_t> Tokenizer::named_token(const std::string& name) const {
  const std::string key = "tokenizer.ggml." + name + "_token_id";
  const auto* token = find_key<std::int64_t>(file_, key);
  if (token == nullptr) return std::nullopt;
  if (*token < 0 || *token >= std::ssize(texts_)) {
    throw tl::Error("{} is {}, but there are {} tokens", key, *token, texts_.size());
  }
  return static_cast<std::int32_t>(*token);
}

Tokens Tokenizer::encode(std::string_view text) const {
  struct Part {
    std::string_view text;
    std::optional<std::int32_t> special{};
  };
  std::vector<Part> parts = {{text}};
  for (const std::int32_t token : specials_) {
    for (Part part : std::exchange(parts, {})) {
      for (std::size_t at = 0; (at = part.text.find(texts_[token])) != std::string_view::npos;) {
        parts.insert(parts.end(), {{part.text.substr(0, at)}, {{}, token}});
        part.text.remove_prefix(at + texts_[token].size());
      }
      parts.push_back(part);
    }
  }

  Tokens tokens;
  if (opening_) tokens.push_back(*opening_);
  for (const Part& part : parts) {
    if (part.special) tokens.push_back(*part.special);
    for (const std::string_view word : splitter_.split(part.text)) encode_word(word, tokens);
  }
  if (closing_) tokens.push_back(*closing_);
  return tokens;
}

void Tokenizer::encode_word(std::string_view word, Tokens& tokens) const {
  std::string spelling;
  for (const char byte : word) spelling += byte_spellings().of_byte[static_cast<unsigned char>(byte)];
  if (splitter_.is_llama3() && ids_.contains(spelling)) return tokens.push_back(ids_.at(spelling));
  for (const std::string_view piece : merged(spelling)) {
    const auto found = ids_.find(piece);
    if (found == ids_.end()) throw tl::Error("the vocabulary has no token for a part of \"{}\"", word);
    tokens.push_back(found->second);
  }
}

/// Joins the neighbours whose merge has the lowest rank, the leftmost first, until none has a merge.
std::vector<std::string_view> Tokenizer::merged(std::string_view spelling) const {
  // A piece is known by its start. One that has joined its left neighbour has length 0.
  std::vector<std::size_t> lengths(spelling.size() + 1), previous(spelling.size() + 1);
  using Merge = std::tuple<std::int32_t, std::size_t, std::size_t, std::size_t>;  // Rank, start and both lengths.
  std::priority_queue<Merge, std::vector<Merge>, std::greater<>> merges;
  const auto offer = [&](std::size_t left) {
    const std::size_t right = left + lengths[left];
    previous[right] = left;
    const std::string pair =
        std::string(spelling.substr(left, lengths[left])).append(" ").append(spelling.substr(right, lengths[right]));
    const auto found = merge_ranks_.find(pair);
    if (right < spelling.size() && found != merge_ranks_.end())
      merges.emplace(found->second, left, lengths[left], lengths[right]);
  };
  for (std::size_t at = 0; at < spelling.size(); at += lengths[at]) lengths[at] = character_length(spelling[at]);
  for (std::size_t at = 0; at < spelling.size(); at += lengths[at]) offer(at);

  while (!merges.empty()) {
    const auto [rank, left, left_length, right_length] = merges.top();
    merges.pop();
    if (lengths[left] != left_length || lengths[left + left_length] != right_length) continue;
    lengths[left] += std::exchange(lengths[left + left_length], 0);
    offer(left);
    if (left > 0) offer(previous[left]);
  }
  std::vector<std::string_view> pieces;
  for (std::size_t at = 0; at < spelling.size(); at += lengths[at]) pieces.push_back(spelling.substr(at, lengths[at]));
  return pieces;
}

std::string Tokenizer::bytes_of(std::int32_t token) const {
  const std::string& text = texts_[token];
  if (kinds_[token] != normal_kind) return kinds_[token] == user_kind ? text : "";
  std::string bytes;
  for (std::size_t at = 0; at < text.size(); at += character_length(text[at])) {
    const std::string character = text.substr(at, character_length(text[at]));
    const auto found = byte_spellings().byte_of.find(character);
    bytes += found != byte_spellings().byte_of.end() ? std::string{found->second} : character;
  }
  return bytes;
}

std::size_t whole_characters(std::string_view bytes) {
  for (std::size_t tail = 1; tail <= std::min<std::size_t>(bytes.size(), 3); ++tail) {
    const char byte = bytes[bytes.size() - tail];
    const bool continues = (byte & 0xc0) == 0x80;
    if (!continues) return bytes.size() - (character_length(byte) > tail ? tail : 0);
  }
  return bytes.size();
}

}  // namespace generate
