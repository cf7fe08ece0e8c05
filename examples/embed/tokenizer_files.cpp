#include "tokenizer_files.hpp"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "settings.hpp"

namespace embed {
namespace {

using Json = nlohmann::json;

/// BERT's classes take their rules from tokenizer_config.json. The general ones run tokenizer.json as it stands.
bool has_general_class(const Settings& config, const std::string& folder) {
  const Settings naming = config.has("tokenizer_class") ? config : Settings::read_if_present(folder + "/config.json");
  const std::string name = naming.choice(
      "tokenizer_class", {"BertTokenizer", "BertTokenizerFast", "DistilBertTokenizer", "DistilBertTokenizerFast",
                          "ElectraTokenizer", "ElectraTokenizerFast", "PreTrainedTokenizerFast", "TokenizersBackend"});
  return name == "PreTrainedTokenizerFast" || name == "TokenizersBackend";
}

Settings stage_of(const Settings& saved, const std::string& name, const std::vector<std::string>& types) {
  if (!saved.has(name)) saved.refuse(name, "BERT's tokeniser has one");
  Settings stage = saved.part(name);
  stage.choice("type", types);
  return stage;
}

void check_stages(const Settings& saved) {
  const Settings model = stage_of(saved, "model", {"WordPiece"});
  model.expect("continuing_subword_prefix", "##");
  model.expect("max_input_chars_per_word", longest_word);
  stage_of(saved, "normalizer", {"BertNormalizer"}).expect("clean_text", true);
  stage_of(saved, "pre_tokenizer", {"BertPreTokenizer"});
}

/// tokenizer.json names the three tokens that `vocabulary` took from the other files.
void check_roles(const Settings& saved, const Vocabulary& vocabulary) {
  const auto text_of = [&](std::int32_t id) { return std::ranges::find(vocabulary.added, id, &AddedToken::id)->text; };
  const std::string first = text_of(vocabulary.first_id), last = text_of(vocabulary.last_id);
  saved.part("model").expect("unk_token", text_of(vocabulary.unknown_id));

  const Settings frame = stage_of(saved, "post_processor", {"TemplateProcessing", "BertProcessing"});
  frame.expect("cls", {first, vocabulary.first_id});
  frame.expect("sep", {last, vocabulary.last_id});
  const auto slot = [](const char* kind, const std::string& id) { return Json{{kind, {{"id", id}, {"type_id", 0}}}}; };
  frame.expect("single", {slot("SpecialToken", first), slot("Sequence", "A"), slot("SpecialToken", last)});
  frame.part("special_tokens").part(first).expect("ids", Json::array({vocabulary.first_id}));
  frame.part("special_tokens").part(last).expect("ids", Json::array({vocabulary.last_id}));
}

WordRules rules_in(const Settings& settings, const char* case_name, const char* ideographs_name) {
  const bool lower_case = settings.flag(case_name).value_or(true);
  return {lower_case, settings.flag("strip_accents").value_or(lower_case),
          settings.flag(ideographs_name).value_or(true)};
}

bool has_capitals(const Vocabulary& vocabulary) {
  return std::ranges::any_of(vocabulary.pieces, [](const auto& piece) {
    const std::string& text = piece.first;
    const bool is_marker = text.starts_with('[') || text.starts_with('<');
    return !is_marker && std::ranges::any_of(text, [](char letter) { return letter >= 'A' && letter <= 'Z'; });
  });
}

/// Where `config` is silent, `transformers` takes its defaults, whatever the other files show of the model.
WordRules read_bert_rules(const Settings& config, const Settings& normalizer, const Vocabulary& vocabulary) {
  const WordRules rules = rules_in(config, "do_lower_case", "tokenize_chinese_chars");
  const auto check_default = [&](const char* name, bool taken, const char* saved_name) {
    if (config.has(name) || normalizer.flag(saved_name).value_or(taken) == taken) return;
    config.refuse(name, "tokenizer.json differs from its default; set it");
  };
  check_default("do_lower_case", rules.lower_case, "lowercase");
  check_default("strip_accents", rules.strip_accents, "strip_accents");
  check_default("tokenize_chinese_chars", rules.split_ideographs, "handle_chinese_chars");
  if (!config.has("do_lower_case") && !normalizer.has("lowercase") && has_capitals(vocabulary)) {
    config.refuse("do_lower_case", "the vocabulary has capitals, so the model may be cased; set it");
  }
  return rules;
}

std::size_t read_max_tokens(const Settings& config, const Pipeline& pipeline, std::int64_t positions) {
  if (pipeline.max_tokens) return std::min(*pipeline.max_tokens, positions);
  const char* name = config.has("model_max_length") ? "model_max_length" : "max_len";
  // A tokeniser without a limit has 10^30 here, which no integer holds.
  const double longest = std::min<double>(config.number(name).value_or(1e30), static_cast<double>(positions));
  if (longest < 2) config.refuse(name, "[CLS] and [SEP] need room");
  return static_cast<std::size_t>(longest);
}

bool is_on_left(const Settings& config, const char* name, const Settings& saved_stage) {
  if (config.has(name)) return config.choice(name, {"right", "left"}) == "left";
  return saved_stage.choice("direction", {"Right", "Left"}) == "Left";
}

}  // namespace

TokenizerSpec read_tokenizer(const Pipeline& pipeline, const Config& model) {
  const Settings config = Settings::read_if_present(pipeline.folder + "/tokenizer_config.json");
  const bool is_general = has_general_class(config, pipeline.folder);
  const Settings saved = (is_general ? Settings::read : Settings::read_if_present)(pipeline.folder + "/tokenizer.json");
  const bool is_saved = is_general || !saved.json().is_null();
  if (is_saved) check_stages(saved);
  Vocabulary vocabulary = read_vocabulary(pipeline.folder, config, saved, model.words);
  if (is_saved) check_roles(saved, vocabulary);

  config.expect("split_special_tokens", false);
  if (is_on_left(config, "padding_side", saved.part("padding"))) {
    config.refuse("padding_side", "padding on the left makes an embedding depend on its batch; set it to \"right\"");
  }
  const Settings normalizer = saved.part("normalizer");
  WordRules rules = is_general ? rules_in(normalizer, "lowercase", "handle_chinese_chars")
                               : read_bert_rules(config, normalizer, vocabulary);
  rules.lower_case = rules.lower_case || pipeline.lower_case;
  return {std::move(vocabulary), rules, read_max_tokens(config, pipeline, model.positions),
          is_on_left(config, "truncation_side", saved.part("truncation"))};
}

}  // namespace embed
