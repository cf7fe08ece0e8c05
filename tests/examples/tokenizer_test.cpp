#include "examples/embed/tokenizer.hpp"

#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "tests/support/catch.hpp"
#include "tests/support/temp_folder.hpp"

namespace {

using Json = nlohmann::json;
using Files = std::map<std::string, std::string>;

const std::vector<std::string> small_vocabulary = {"[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the",    "The",
                                                   "cafe",  "café",  "Café",  "un",    "##aff",  "##able", "##a",
                                                   "a",     "b",     "##b",   ",",     "$",      "[",      "]",
                                                   "—",     "中",    "文",    "##文",  "🙂",   "##€",    "mask"};

std::string vocabulary_file(const std::string& line_end) {
  std::string lines;
  for (const std::string& token : small_vocabulary) lines += token + line_end;
  return lines;
}

/// The small vocabulary as `transformers` saves it, with `changes` merged in.
std::string tokenizer_json(const std::string& changes = "{}") {
  Json saved = Json::parse(R"({
    "normalizer": {"type": "BertNormalizer", "clean_text": true, "lowercase": true, "strip_accents": null},
    "pre_tokenizer": {"type": "BertPreTokenizer"},
    "post_processor": {"type": "TemplateProcessing", "single": [{"SpecialToken": {"id": "[CLS]", "type_id": 0}},
      {"Sequence": {"id": "A", "type_id": 0}}, {"SpecialToken": {"id": "[SEP]", "type_id": 0}}]},
    "model": {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##"}})");
  for (std::size_t id = 0; id < small_vocabulary.size(); ++id) saved["model"]["vocab"][small_vocabulary[id]] = id;
  saved.merge_patch(Json::parse(changes));
  return saved.dump();
}

struct Setup {
  std::int64_t positions = 512;
  std::int64_t words = 28;
  embed::Pipeline pipeline{};
};

/// The tokens between [CLS] and [SEP], with a blank between each two. One beyond the small vocabulary shows its id.
std::string tokens_with(const Files& files, std::string_view text, Setup setup = {}) {
  const TempFolder folder;
  for (const auto& [name, contents] : files) folder.write(name, contents);
  setup.pipeline.folder = folder.path();
  embed::Config model{};
  model.words = setup.words;
  model.positions = setup.positions;
  const std::vector<std::int32_t> ids = embed::Tokenizer(embed::read_tokenizer(setup.pipeline, model)).encode(text);
  REQUIRE(small_vocabulary.at(ids.front()) == "[CLS]");
  REQUIRE(small_vocabulary.at(ids.back()) == "[SEP]");
  std::string tokens;
  for (std::size_t i = 1; i + 1 < ids.size(); ++i) {
    tokens += (i > 1 ? " " : "") + (ids[i] < 28 ? small_vocabulary[ids[i]] : std::to_string(ids[i]));
  }
  return tokens;
}

/// With vocab.txt, and a configuration that folds the case unless `changes` say otherwise.
Files older_files(const std::string& changes = "{}") {
  Json config = {{"do_lower_case", true}};
  config.update(Json::parse(changes));
  return {{"vocab.txt", vocabulary_file("\n")}, {"tokenizer_config.json", config.dump()}};
}

Files newer_files(const std::string& changes, const std::string& config = "{}") {
  return {{"tokenizer.json", tokenizer_json(changes)}, {"tokenizer_config.json", config}};
}

std::string tokens_of(std::string_view text, const std::string& changes = "{}", const Setup& setup = {}) {
  return tokens_with(older_files(changes), text, setup);
}

}  // namespace

TEST_CASE("a word is cut into its longest known pieces, or is unknown as a whole", "[tokenizer]") {
  CHECK(tokens_of("unaffable") == "un ##aff ##able");
  CHECK(tokens_of("the unaffz a") == "the [UNK] a");
  CHECK(tokens_of(std::string(100, 'a')).starts_with("a ##a ##a"));
  CHECK(tokens_of(std::string(101, 'a')) == "[UNK]");
  CHECK(tokens_of("").empty());
}

TEST_CASE("punctuation and ideographs stand alone, but other symbols do not", "[tokenizer]") {
  CHECK(tokens_of("a,b$a—b") == "a , b $ a — b");
  CHECK(tokens_of("a中文b") == "a 中 文 b");
  CHECK(tokens_of("中文", R"({"tokenize_chinese_chars": false})") == "中 ##文");
  CHECK(tokens_of("a€ 🙂 🙂🙂") == "a ##€ 🙂 [UNK]");
}

TEST_CASE("white space splits, while control characters vanish, and bad UTF-8 is refused", "[tokenizer]") {
  CHECK(tokens_of("\ta\u00A0b\u3000a\r") == "a b a");
  CHECK(tokens_of(std::string_view("a\0b", 3)) == "a ##b");
  CHECK(tokens_of("\uFEFFt\u200Bh\x7F\u00ADe") == "the");
  CHECK_THROWS_WITH(tokens_of(GENERATE("caf\xE9", "\xC0\x80", "\xED\xA0\x80", "\xE4\xB8")), mentions("not UTF-8"));
}

TEST_CASE("case and accents are folded as the configuration says", "[tokenizer]") {
  CHECK(tokens_of("The CAFÉ cafe\u0301") == "the cafe cafe");
  CHECK(tokens_of("The Café", R"({"do_lower_case": false, "strip_accents": null})") == "The Café");
  CHECK(tokens_of("The CAFÉ", R"({"strip_accents": false})") == "the café");
  CHECK(tokens_of("The café", R"({"do_lower_case": false, "strip_accents": true})") == "The cafe");
  CHECK(tokens_of("The CAFÉ", R"({"do_lower_case": false})", {.pipeline = {.folder = "", .lower_case = true}}) ==
        "the café");
}

TEST_CASE("a special token is found only as it is spelt", "[tokenizer]") {
  CHECK(tokens_of("a[MASK]b[SEP] [mask]") == "a [MASK] b [SEP] [ mask ]");
  CHECK(tokens_of("aTheb", R"({"mask_token": {"content": "The"}})") == "a The b");
}

TEST_CASE("the case is folded only if some file shows that the model's was", "[tokenizer]") {
  CHECK_THROWS_WITH(tokens_with({{"vocab.txt", vocabulary_file("\n")}}, "The"),
                    mentions(R"("do_lower_case" is missing)"));
  CHECK(tokens_with({{"vocab.txt", "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nthe\n"}}, "The", {.words = 6}) == "the");
  CHECK(tokens_with(newer_files("{}"), "The") == "the");

  const std::string cased = R"({"normalizer": {"lowercase": false}})";
  CHECK_THROWS_WITH(tokens_with(newer_files(cased), "The"), mentions(R"("do_lower_case" is missing)"));
  CHECK(tokens_with(newer_files(cased, R"({"do_lower_case": false})"), "The") == "The");
  CHECK(tokens_with(newer_files(cased, R"({"tokenizer_class": "PreTrainedTokenizerFast", "do_lower_case": true})"),
                    "The") == "The");
}

TEST_CASE("added tokens are found, the longest first, in whichever file lists them", "[tokenizer]") {
  const Setup larger{.words = 31};
  const std::string text = "aNew Yorkb new <X> <x>", expected = "a 29 b 28 30 [UNK] [UNK] [UNK]";
  CHECK(tokens_with(newer_files(R"({"added_tokens": [{"id": 28, "content": "new", "normalized": true},
      {"id": 29, "content": "NEW york", "normalized": true}, {"id": 30, "content": "<X>", "special": true}]})"),
                    text, larger) == expected);
  CHECK(tokens_of(text, R"({"added_tokens_decoder": {"28": {"content": "new"}, "29": {"content": "NEW york"},
      "30": {"content": "<X>", "normalized": false}}})",
                  larger) == expected);
  Files oldest = older_files();
  oldest["added_tokens.json"] = R"({"new": 28, "NEW york": 29, "<X>": 30})";
  oldest["special_tokens_map.json"] = R"({"additional_special_tokens": ["<X>"]})";
  CHECK(tokens_with(oldest, text, larger) == expected);
}

TEST_CASE("a text is cut at the limit that counts, from the side that is set, also inside a word", "[tokenizer]") {
  CHECK(tokens_of("the unaffable", "{}", {5}) == "the un ##aff");
  CHECK(tokens_of("the unaffable", R"({"model_max_length": 4})", {5}) == "the un");
  CHECK(tokens_of("a b a b", R"({"model_max_length": 1000000000000000019884624838656})", {5}) == "a b a");
  CHECK(tokens_of("a b a b", R"({"model_max_length": 3})", {.pipeline = {.folder = "", .max_tokens = 4}}) == "a b");
  CHECK(tokens_of("[MASK] a", "{}", {2}).empty());
  CHECK(tokens_of("a b a the unaffable", R"({"truncation_side": "left"})", {4}) == "##aff ##able");
  CHECK(tokens_with(newer_files(R"({"truncation": {"direction": "Left", "max_length": 3}})"), "the a b", {4}) == "a b");
}

TEST_CASE("a vocabulary may come from Windows, and end in a blank line", "[tokenizer]") {
  const Files files = {{"vocab.txt", "\uFEFF" + vocabulary_file("\r\n") + " \r\n"},
                       {"tokenizer_config.json", "\uFEFF{\"do_lower_case\": true}"}};
  CHECK(tokens_with(files, "[PAD] the") == "[PAD] the");
}

TEST_CASE("a faulty folder is an error that names the cause", "[tokenizer]") {
  CHECK_THROWS_WITH(tokens_with({}, "a"), mentions("vocab.txt: cannot open"));
  CHECK_THROWS_WITH(tokens_with({{"vocab.txt", "[CLS]\n[SEP]\n"}}, "a", {.words = 2}), mentions("has no \"[UNK]\""));
  CHECK_THROWS_WITH(tokens_with({{"vocab.txt", "a\ncaf\xE9\n"}}, "a"), mentions("vocab.txt: line 2 is not UTF-8"));
  CHECK_THROWS_WITH(tokens_with(newer_files("{}", "{"), "a"), mentions("tokenizer_config.json") && mentions("line 1"));
  CHECK_THROWS_WITH(tokens_with(newer_files("{}", "[]"), "a"), mentions("must hold an object"));
  CHECK_THROWS_WITH(tokens_of("a", "{}", {.words = 29}), mentions("has 28 tokens") && mentions("of 29"));
  CHECK_THROWS_WITH(tokens_with(newer_files("{}"), "a", {.words = 27}), mentions("has 28 tokens"));
  CHECK_THROWS_WITH(tokens_of("a", R"({"added_tokens_decoder": {"30": {"content": "<new>"}}})"), mentions("28 is due"));
  CHECK_THROWS_WITH(tokens_of("a", R"({"extra_special_tokens": ["<new>"]})"), mentions("has no \"<new>\""));
  CHECK_THROWS_WITH(
      tokens_with(
          newer_files(R"({"added_tokens": [{"id": 28, "content": "<new>"}]})", R"({"added_tokens_decoder": {}})"), "a"),
      mentions("<new>") && mentions("lacks this token"));
}

TEST_CASE("a tokeniser that is not BERT's is refused, with the setting that shows it", "[tokenizer]") {
  for (const char* changes : {R"({"do_lower_case": "no"})", R"({"model_max_length": -1})",
                              R"({"truncation_side": "both"})", R"({"tokenizer_class": "BertJapaneseTokenizer"})",
                              R"({"padding_side": "left"})", R"({"split_special_tokens": true})"}) {
    CHECK_THROWS_WITH(tokens_of("a", changes),
                      mentions("tokenizer_config.json: \"" + Json::parse(changes).begin().key()));
  }
  const auto refuses = [](const std::string& changes, const std::string& cause) {
    CHECK_THROWS_WITH(tokens_with(newer_files(changes), "a"), mentions("tokenizer.json") && mentions(cause));
  };
  refuses(R"({"model": {"type": "Unigram"}})", "Unigram");
  refuses(R"({"model": {"continuing_subword_prefix": "@@"}})", "@@");
  refuses(R"({"normalizer": {"type": "NFKC"}})", "NFKC");
  refuses(R"({"pre_tokenizer": {"type": "Whitespace"}})", "Whitespace");
  refuses(R"({"post_processor": null})", "\"post_processor\" is missing");
  refuses(R"({"post_processor": {"single": []}})", "\"single\" is []");
  refuses(R"({"added_tokens": [{"id": 5, "content": "the", "single_word": true}]})", "single_word");
}
