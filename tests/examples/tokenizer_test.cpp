#include "examples/embed/tokenizer.hpp"

#include <string>
#include <vector>

#include "tests/support/catch.hpp"
#include "tests/support/temp_folder.hpp"

namespace {

const std::vector<std::string> small_vocabulary = {"[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the",    "The",
                                                   "cafe",  "café",  "Café",  "un",    "##aff",  "##able", "##a",
                                                   "a",     "b",     "##b",   ",",     "$",      "[",      "]",
                                                   "—",     "中",    "文",    "##文",  "🙂",   "##€",    "mask"};

std::string vocabulary_file(const std::string& line_end) {
  std::string lines;
  for (const std::string& token : small_vocabulary) lines += token + line_end;
  return lines;
}

/// The tokens between [CLS] and [SEP], with a blank between each two.
std::string tokens_of(std::string_view text, const std::string& configuration = "", std::size_t max_tokens = 512,
                      const std::string& vocabulary = vocabulary_file("\n")) {
  const TempFolder folder;
  folder.write("vocab.txt", vocabulary);
  if (!configuration.empty()) folder.write("tokenizer_config.json", configuration);
  const std::vector<std::int32_t> ids = embed::Tokenizer(folder.path(), max_tokens).encode(text);
  REQUIRE(small_vocabulary.at(ids.front()) == "[CLS]");
  REQUIRE(small_vocabulary.at(ids.back()) == "[SEP]");
  std::string tokens;
  for (std::size_t i = 1; i + 1 < ids.size(); ++i) tokens += (i > 1 ? " " : "") + small_vocabulary.at(ids[i]);
  return tokens;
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

TEST_CASE("white space splits, while control characters and bad UTF-8 vanish", "[tokenizer]") {
  CHECK(tokens_of("\ta\u00A0b\u3000a\r") == "a b a");
  CHECK(tokens_of(std::string_view("a\0b", 3)) == "a ##b");
  CHECK(tokens_of("\uFEFFt\u200Bh\x7F\u00ADe") == "the");
  CHECK(tokens_of("t\xFF\xC0\x80h\xED\xA0\x80\u0065 \xE4\xB8") == "the");
}

TEST_CASE("case and accents are folded as the configuration says", "[tokenizer]") {
  CHECK(tokens_of("The CAFÉ cafe\u0301") == "the cafe cafe");
  CHECK(tokens_of("The Café", R"({"do_lower_case": false, "strip_accents": null})") == "The Café");
  CHECK(tokens_of("The CAFÉ", R"({"strip_accents": false})") == "the café");
  CHECK(tokens_of("The café", R"({"do_lower_case": false, "strip_accents": true})") == "The cafe");
}

TEST_CASE("a special token is found only as it is spelt", "[tokenizer]") {
  CHECK(tokens_of("a[MASK]b[SEP] [mask]") == "a [MASK] b [SEP] [ mask ]");
  CHECK(tokens_of("aTheb", R"({"mask_token": {"content": "The"}})") == "a The b");
}

TEST_CASE("a text is cut at the smaller of the two limits, also inside a word", "[tokenizer]") {
  CHECK(tokens_of("the unaffable", "", 5) == "the un ##aff");
  CHECK(tokens_of("the unaffable", R"({"model_max_length": 4})", 5) == "the un");
  CHECK(tokens_of("a b a b", R"({"model_max_length": 1000000000000000019884624838656})", 5) == "a b a");
  CHECK(tokens_of("[MASK] a", "", 2).empty());
}

TEST_CASE("a vocabulary may come from Windows", "[tokenizer]") {
  CHECK(tokens_of("[PAD] the", "\uFEFF{}", 8, "\uFEFF" + vocabulary_file("\r\n")) == "[PAD] the");
}

TEST_CASE("a faulty folder is an error that names the cause", "[tokenizer]") {
  CHECK_THROWS_WITH(embed::Tokenizer(TempFolder().path(), 8), mentions("vocab.txt: cannot open"));
  CHECK_THROWS_WITH(tokens_of("a", "", 8, "[CLS]\n[SEP]\n"), mentions("no line \"[UNK]\""));
  CHECK_THROWS_WITH(tokens_of("a", "{"), mentions("tokenizer_config.json") && mentions("line 1"));
  CHECK_THROWS_WITH(tokens_of("a", "[]"), mentions("must hold an object"));
  CHECK_THROWS_WITH(tokens_of("a", R"({"do_lower_case": "no"})"), mentions(R"("do_lower_case" is "no")"));
  CHECK_THROWS_WITH(tokens_of("a", R"({"model_max_length": -1})"), mentions("longest length of -1"));
  CHECK_THROWS_WITH(tokens_of("a", R"({"added_tokens_decoder": {"28": {"content": "<new>"}}})"), mentions("<new>"));
}
