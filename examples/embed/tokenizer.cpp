#include "tokenizer.hpp"

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>
#include <tilery/tilery.hpp>
#include <utility>

namespace embed {
namespace {

constexpr std::ptrdiff_t longest_word = 100;  // In characters. A longer word is unknown.

bool starts_character(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) != 0x80; }

/// `transformers` writes null for a setting that has its default.
template <class T>
T tokenizer_setting(const nlohmann::json& settings, const char* name, const T& fallback) {
  const auto entry = settings.find(name);
  if (entry == settings.end() || entry->is_null()) return fallback;
  try {
    return (entry->is_object() ? entry->at("content") : *entry).get<T>();
  } catch (const nlohmann::json::exception&) {
    throw tilery::Error("\"{}\" is {}, but must be a value like {}", name, entry->dump(),
                        nlohmann::json(fallback).dump());
  }
}

}  // namespace

Tokenizer::Tokenizer(const std::string& folder, std::size_t max_tokens) : max_tokens_(max_tokens) {
  read_vocabulary(folder + "/vocab.txt");
  const std::string path = folder + "/tokenizer_config.json";
  try {
    read_configuration(path);
  } catch (const nlohmann::json::exception& error) {
    throw tilery::Error("{}: {}", path, error.what());
  } catch (const tilery::Error& error) {
    throw tilery::Error("the tokeniser of {}: {}", folder, error.what());
  }
}

void Tokenizer::read_vocabulary(const std::string& path) {
  std::ifstream file(path);
  if (!file) throw tilery::Error("{}: cannot open the vocabulary", path);
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  std::string token;
  for (std::int32_t id = 0; std::getline(file, token); ++id) {
    if (id == 0 && token.starts_with(byte_order_mark)) token.erase(0, byte_order_mark.size());
    token.erase(token.find_last_not_of(" \t\r") + 1);
    vocabulary_[token] = id;
  }
}

void Tokenizer::read_configuration(const std::string& path) {
  std::ifstream file(path);
  const nlohmann::json settings = file ? nlohmann::json::parse(file) : nlohmann::json::object();
  if (!settings.is_object()) throw tilery::Error("tokenizer_config.json must hold an object");

  rules_.lower_case = tokenizer_setting(settings, "do_lower_case", true);
  rules_.strip_accents = tokenizer_setting(settings, "strip_accents", rules_.lower_case);
  rules_.split_ideographs = tokenizer_setting(settings, "tokenize_chinese_chars", true);

  // A model without a limit has 10^30 here, which no integer holds.
  const auto positions = static_cast<double>(max_tokens_);
  const double longest = std::min(positions, tokenizer_setting(settings, "model_max_length", positions));
  if (longest < 2) throw tilery::Error("a longest length of {} leaves no room for [CLS] and [SEP]", longest);
  max_tokens_ = static_cast<std::size_t>(longest);

  const auto add_special = [&](const char* name, const std::string& usual, bool needed) {
    const std::string text = tokenizer_setting(settings, name, usual);
    const auto entry = vocabulary_.find(text);
    if (entry != vocabulary_.end() && !text.empty()) return literals_.emplace_back(Literal{text, entry->second}).id;
    if (needed) throw tilery::Error("vocab.txt has no line \"{}\", which is the {}", text, name);
    return -1;
  };
  first_id_ = add_special("cls_token", "[CLS]", true);
  last_id_ = add_special("sep_token", "[SEP]", true);
  unknown_id_ = add_special("unk_token", "[UNK]", true);
  add_special("pad_token", "[PAD]", false);
  add_special("mask_token", "[MASK]", false);

  for (const auto& added : settings.value("added_tokens_decoder", nlohmann::json::object())) {
    const std::string text = added.at("content");
    if (std::ranges::find(literals_, text, &Literal::text) == literals_.end()) {
      throw tilery::Error("it has the added token \"{}\", but only BERT's five special tokens are supported", text);
    }
  }
}

const Tokenizer::Literal* Tokenizer::literal_at(std::string_view text) const {
  const Literal* best = nullptr;
  for (const Literal& literal : literals_) {
    if (text.starts_with(literal.text) && (best == nullptr || literal.text.size() > best->text.size())) best = &literal;
  }
  return best;
}

// Takes the longest known prefix again and again. If any part has none, the whole word is unknown.
void Tokenizer::append_pieces(std::string_view word, std::vector<std::int32_t>& ids) const {
  const std::size_t before = ids.size();
  std::size_t start = 0;
  std::size_t end = std::ranges::count_if(word, starts_character) > longest_word ? 0 : word.size();
  while (start < end) {
    const auto piece = vocabulary_.find(std::string(start == 0 ? "" : "##").append(word, start, end - start));
    if (piece == vocabulary_.end()) {
      --end;
    } else {
      ids.push_back(piece->second);
      start = std::exchange(end, word.size());
    }
  }
  if (start == word.size()) return;
  ids.resize(before);
  ids.push_back(unknown_id_);
}

std::vector<std::int32_t> Tokenizer::encode(std::string_view text) const {
  std::vector<std::int32_t> ids = {first_id_};
  while (!text.empty() && ids.size() < max_tokens_) {
    std::size_t plain = 0;
    while (plain < text.size() && literal_at(text.substr(plain)) == nullptr) ++plain;
    for (const std::string& word : split_words(text.substr(0, plain), rules_)) {
      if (ids.size() < max_tokens_) append_pieces(word, ids);
    }
    text.remove_prefix(plain);
    if (const Literal* literal = literal_at(text)) {
      ids.push_back(literal->id);
      text.remove_prefix(literal->text.size());
    }
  }
  ids.resize(std::min(ids.size(), max_tokens_ - 1));
  ids.push_back(last_id_);
  return ids;
}

}  // namespace embed
