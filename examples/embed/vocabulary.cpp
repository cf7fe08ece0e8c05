#include "vocabulary.hpp"

#include <algorithm>
#include <charconv>
#include <fstream>
#include <map>
#include <tilery/tilery.hpp>

#include "words.hpp"

namespace embed {
namespace {

using Json = nlohmann::json;
using Pieces = std::unordered_map<std::string, std::int32_t>;
using tilery::Error;

Pieces read_piece_lines(const std::string& path) {
  std::ifstream file(path);
  if (!file) throw Error("{}: cannot open the vocabulary, and no tokenizer.json has one", path);
  Pieces pieces;
  std::string token;
  for (std::int32_t id = 0; std::getline(file, token); ++id) {
    if (!is_utf8(token)) throw Error("{}: line {} is not UTF-8", path, id + 1);
    if (id == 0 && token.starts_with(byte_order_mark)) token.erase(0, byte_order_mark.size());
    token.erase(token.find_last_not_of(" \t\r") + 1);
    if (!token.empty()) pieces[token] = id;
  }
  return pieces;
}

std::int32_t id_at(const Settings& settings, const std::string& name) {
  const std::int64_t id = settings.integer(name, 0);
  if (id >= INT32_MAX) settings.refuse(name, "no model has so many words");
  return static_cast<std::int32_t>(id);
}

Pieces read_piece_ids(const Settings& ids) {
  Pieces pieces;
  for (const auto& entry : ids.json().items()) pieces[entry.key()] = id_at(ids, entry.key());
  return pieces;
}

/// "lstrip" and "rstrip" only swallow white space, which gives no token anyway.
AddedToken added_token_of(const Settings& entry, std::int32_t id) {
  entry.expect("single_word", false);
  return {entry.text("content"), id, entry.flag("normalized").value_or(!entry.flag("special").value_or(false))};
}

/// The tokens that have a role, as in "cls_token", each under that name. Those of a list get the list's name.
std::multimap<std::string, std::string> read_special_tokens(const std::string& folder, const Settings& config) {
  // The older file overrules a configuration of its own time, and is ignored beside a newer one.
  const Settings older =
      config.has("added_tokens_decoder") ? config : Settings::read_if_present(folder + "/special_tokens_map.json");
  std::multimap<std::string, std::string> tokens;
  for (const Settings& settings : {config, older}) {
    for (const auto& entry : settings.json().items()) {
      const std::string& role = entry.key();
      const bool is_list = role.ends_with("_special_tokens") && entry.value().is_structured();
      if (!is_list && (!role.ends_with("_token") || entry.value().is_boolean())) continue;
      tokens.erase(role);
      for (const Json& token : is_list ? entry.value() : Json::array({entry.value()})) {
        const Json text = token.is_object() ? token.value("content", Json()) : token;
        if (!text.is_string() && !token.is_null()) settings.refuse(role, "a token must be a string");
        tokens.emplace(role, token.is_null() ? "" : text.get<std::string>());
      }
    }
  }
  return tokens;
}

/// Those that the files give an id, in its order.
std::map<std::int32_t, AddedToken> read_numbered_tokens(const std::string& folder, const Settings& config,
                                                        const Settings& saved,
                                                        const std::multimap<std::string, std::string>& special) {
  std::map<std::int32_t, AddedToken> tokens;
  const Settings listed = config.part("added_tokens_decoder");
  for (const auto& entry : listed.json().items()) {
    const std::string& digits = entry.key();
    std::int32_t id = -1;
    std::from_chars(digits.data(), digits.data() + digits.size(), id);
    tokens[id] = added_token_of(listed.part(digits), id);
  }
  const bool is_complete = config.has("added_tokens_decoder");
  if (!is_complete) {
    for (const auto& entry : read_piece_ids(Settings::read_if_present(folder + "/added_tokens.json"))) {
      const auto is_it = [&](const auto& role) { return role.second == entry.first; };
      tokens[entry.second] = {entry.first, entry.second, std::ranges::none_of(special, is_it)};
    }
  }
  for (const Settings& entry : saved.parts("added_tokens")) {
    const AddedToken token = added_token_of(entry, id_at(entry, "id"));
    if (!is_complete) tokens[token.id] = token;
    // Releases of `transformers` differ in which file they believe.
    if (tokens[token.id].text != token.text) entry.refuse("content", "tokenizer_config.json lacks this token");
  }
  return tokens;
}

/// A token keeps the id that it has. Throws if it has none, unless it is optional.
std::int32_t add_special(Vocabulary& vocabulary, const std::string& role, const std::string& text, bool is_needed) {
  const auto added = std::ranges::find(vocabulary.added, text, &AddedToken::text);
  if (added != vocabulary.added.end()) return added->id;
  const auto piece = vocabulary.pieces.find(text);
  if (piece != vocabulary.pieces.end()) return vocabulary.added.emplace_back(AddedToken{text, piece->second}).id;
  if (is_needed) throw Error("the vocabulary has no \"{}\", which is named as {}", text, role);
  return -1;
}

void add_special_tokens(Vocabulary& vocabulary, const std::multimap<std::string, std::string>& special) {
  const auto add = [&](const char* role, const char* usual, bool is_needed) {
    const auto named = special.find(role);
    return add_special(vocabulary, role, named != special.end() ? named->second : usual, is_needed);
  };
  vocabulary.first_id = add("cls_token", "[CLS]", true);
  vocabulary.last_id = add("sep_token", "[SEP]", true);
  vocabulary.unknown_id = add("unk_token", "[UNK]", true);
  add("pad_token", "[PAD]", false);
  add("mask_token", "[MASK]", false);
  for (const auto& [role, text] : special) add_special(vocabulary, role, text, !text.empty());
}

}  // namespace

Vocabulary read_vocabulary(const std::string& folder, const Settings& config, const Settings& saved,
                           std::int64_t model_words) {
  const bool is_saved = !saved.json().is_null();
  const std::string path = folder + (is_saved ? "/tokenizer.json" : "/vocab.txt");
  Vocabulary vocabulary;
  vocabulary.pieces = is_saved ? read_piece_ids(saved.part("model").part("vocab")) : read_piece_lines(path);
  std::int32_t words = 0;
  for (const auto& [text, id] : vocabulary.pieces) words = std::max(words, id + 1);

  const auto special = read_special_tokens(folder, config);
  for (const auto& [id, token] : read_numbered_tokens(folder, config, saved, special)) {
    // `transformers` numbers the tokens anew, so a file that says otherwise belongs to another vocabulary.
    const auto piece = vocabulary.pieces.find(token.text);
    const std::int32_t due = piece != vocabulary.pieces.end() ? piece->second : words++;
    if (id != due) throw Error("{}: the added token \"{}\" has the id {}, but {} is due", path, token.text, id, due);
    vocabulary.added.push_back(token);
  }
  // Some models have spare rows. But a text file that was cut short looks just the same, where JSON would not parse.
  if (words > model_words || (words < model_words && !is_saved)) {
    throw Error("{}: the vocabulary has {} tokens, but config.json has a \"vocab_size\" of {}", path, words,
                model_words);
  }
  try {
    add_special_tokens(vocabulary, special);
  } catch (const Error& error) {
    throw Error("{}: {}", path, error.what());
  }
  return vocabulary;
}

}  // namespace embed
