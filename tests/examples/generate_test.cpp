#include <sys/wait.h>

#include <algorithm>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "examples/generate/model.hpp"
#include "examples/generate/sampler.hpp"
#include "examples/generate/tokenizer.hpp"
#include "tests/examples/tiny_decoder.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/everywhere.hpp"
#include "tests/support/temp_folder.hpp"

namespace {

namespace tl = tilery;
using generate::Tokens, plain::Matrix;
using Texts = std::vector<std::string>;

tl::GgufFile loaded(const GgufWriter& file) { return tl::load_gguf(TempFolder().write("m.gguf", file.bytes())); }

Tokens some_tokens(int count) {
  Tokens ids;
  for (int i = 0; i < count; ++i) ids.push_back((i * i + i / 3) % 11);
  return ids;
}

struct Outcome {
  int status;
  std::string out, error;
};

Outcome run(const GgufWriter& file, const std::string& arguments) {
  const TempFolder folder;
  const std::string command = TILERY_BIN_DIR "/generate '" + folder.write("m.gguf", file.bytes()) + "' " + arguments +
                              " >'" + folder.path("out") + "' 2>'" + folder.path("error") + "'";
  const int status = std::system(command.c_str());
  return {WEXITSTATUS(status), folder.read("out"), folder.read("error")};
}

/// Only a tokeniser. Tokens in angle brackets are control tokens, and those in square ones the user's.
GgufWriter vocabulary(const std::string& pre, const Texts& tokens, const Texts& merges) {
  std::vector<std::int64_t> kinds;
  for (const std::string& token : tokens) kinds.push_back(token[0] == '<' ? 3 : token[0] == '[' ? 4 : 1);
  return {.metadata = {{"tokenizer.ggml.model", std::string("gpt2")},
                       {"tokenizer.ggml.pre", pre},
                       {"tokenizer.ggml.tokens", tokens},
                       {"tokenizer.ggml.token_type", kinds},
                       {"tokenizer.ggml.merges", merges},
                       {"tokenizer.ggml.bos_token_id", std::int64_t{0}},
                       {"tokenizer.ggml.eos_token_id", std::int64_t{0}}}};
}

}  // namespace

TEST_CASE("each architecture gives the textbook's logits, for a prompt and then token by token") {
  const std::string architecture = GENERATE("llama", "qwen2", "qwen3");
  const tl::DType dtype = GENERATE(tl::f32, tl::f16, tl::bf16, tl::u8);
  const TinyDecoder tiny(architecture, dtype);
  const Tokens ids = some_tokens(21);
  const Matrix expected = tiny.logits(ids);
  // The cache rounds to f16, and a quantised product rounds its activations to 8 bits.
  const double tolerance = dtype == tl::u8 ? 0.05 : 0.003;
  for (const std::string& backend : backend_names()) {
    CAPTURE(architecture, name_of(dtype), backend);
    const tl::ScopedOption option("backend", backend);
    const generate::Model model(generate::read_checkpoint(loaded(tiny.file)));
    generate::Cache cache(model.config(), 21);
    CHECK(plain::error(model.all_logits(std::span(ids).first(18), cache), expected.row_range(0, 18)) <= tolerance);
    for (int i = 18; i < 21; ++i) {
      CHECK(plain::error(model.next_logits(std::span(ids).subspan(i, 1), cache), expected.row_range(i, 1)) <=
            tolerance);
    }
    CHECK(model.compile_count() == 3);
  }
}

TEST_CASE("a long prompt goes through layers of different formats in parts") {
  TinyDecoder tiny("llama", tl::f16);
  tiny.file.add("blk.1.ffn_up.weight", loaded(tiny.file).tensor("blk.1.ffn_up.weight").array.to(tl::f32));
  const Tokens ids = some_tokens(530);
  const Matrix expected = tiny.logits(ids);
  const generate::Model model(generate::read_checkpoint(loaded(tiny.file)));
  generate::Cache cache(model.config(), 530);
  CHECK(plain::error(model.all_logits(ids, cache), expected) <= 0.003);
  cache.length = 529;
  CHECK(plain::error(model.next_logits(std::span(ids).last(1), cache), expected.row_range(529, 1)) <= 0.003);
  cache.length = 0;
  CHECK(plain::error(model.next_logits(ids, cache), expected.row_range(529, 1)) <= 0.003);
}

TEST_CASE("the program prints the greedy continuation alone, up to the end of the turn") {
  TinyDecoder tiny("qwen2");
  Tokens ids = {10, 2};
  std::string text;
  for (int count = 0; count < 5; ++count) {
    const std::vector<double> last = tiny.logits(ids).row_range(std::ssize(ids) - 1, 1).values;
    ids.push_back(static_cast<std::int32_t>(std::ranges::max_element(last) - last.begin()));
    text += tiny.words[ids.back()];
  }
  CHECK(run(tiny.file, "--prompt abc --tokens 5 --temperature 0 --cores 1").out == text);
  CHECK_THAT(run(tiny.file, "--prompt " + std::string(598, 'c')).error, mentions("end of the model's context"));
  tiny.file.metadata["tokenizer.ggml.eot_token_id"] = std::int64_t{ids[2]};
  const Outcome ended = run(tiny.file, "--prompt abc --temperature 0");
  CHECK(ended.status == 0);
  CHECK(ended.out.empty());
}

TEST_CASE("the program saves logits, and reports its speeds as JSON") {
  const TinyDecoder tiny("qwen3");
  const TempFolder folder;
  REQUIRE(run(tiny.file, "--prompt cabd --logits '" + folder.path("logits.npy") + "'").status == 0);
  CHECK(plain::error(tl::load_npy(folder.path("logits.npy")), tiny.logits({2, 10, 3})) <= 0.003);
  const auto speeds = nlohmann::json::parse(run(tiny.file, "--bench 8 2 --depth 20").out);
  CHECK(speeds.at("prefill_tokens_per_s").get<double>() > 0);
  CHECK(speeds.at("decode_tokens_per_s").get<double>() > 0);
}

TEST_CASE("what the program lacks is refused by name") {
  const auto check = [](const std::string& text, const auto& change, const std::string& arguments = "--prompt a") {
    TinyDecoder tiny("llama");
    change(tiny.file);
    const Outcome outcome = run(tiny.file, arguments);
    CHECK(outcome.status == 2);
    CHECK_THAT(outcome.error, mentions(text));
  };
  const auto with = [](const std::string& key, const tl::GgufValue& value) {
    return [=](GgufWriter& file) { file.metadata[key] = value; };
  };
  const auto as_it_is = [](GgufWriter&) {};
  check("the architecture is gemma", with("general.architecture", std::string("gemma")));
  check("tokenizer.ggml.model is llama", with("tokenizer.ggml.model", std::string("llama")));
  check("tokenizer.ggml.pre is tekken", with("tokenizer.ggml.pre", std::string("tekken")));
  check("llama.rope.scaling.type is yarn", with("llama.rope.scaling.type", std::string("yarn")));
  check("llama.attention.head_count is 0", with("llama.attention.head_count", std::int64_t{0}));
  check("llama.block_count has a value of the wrong type", with("llama.block_count", 1.5));
  check("no use for the tensor blk.1.", with("llama.block_count", std::int64_t{1}));
  check("blk.0.ffn_gate.weight has shape [96, 64], not [32, 64]", with("llama.feed_forward_length", std::int64_t{32}));
  check("there is no tensor \"output_norm.weight\"",
        [](GgufWriter& file) { file.tensors.erase("output_norm.weight"); });
  check("601 tokens, but the model's context is 600", as_it_is, "--prompt " + std::string(601, 'c'));
  check("context of 600", as_it_is, "--bench 1 1 --depth 600");
  check("the prompt has no tokens", as_it_is, "--prompt ''");
  check("--top-p is 2", as_it_is, "--prompt a --top-p 2");
}

TEST_CASE("each tokeniser cuts words by its own rules") {
  const auto words = [](const std::string& pre) {
    const std::vector<std::string_view> pieces = generate::WordSplitter(pre).split("I'M 1234,é  x!\n\n y");
    return Texts(pieces.begin(), pieces.end());
  };
  CHECK(words("llama-bpe") == Texts{"I", "'M", " ", "123", "4", ",é", " ", " x", "!\n\n", " y"});
  CHECK(words("qwen2") == Texts{"I", "'M", " ", "1", "2", "3", "4", ",é", " ", " x", "!\n\n", " y"});
  CHECK(words("smollm") == Texts{"I", "'", "M", " ", "1", "2", "3", "4", ",", "é", " ", " x", "!", "\n\n", " y"});
  CHECK(words("gpt-2") == Texts{"I", "'", "M", " 1234", ",", "é", " ", " x", "!", "\n\n", " y"});
  CHECK_THROWS_WITH(generate::WordSplitter("qwen2").split("caf\xE9"), mentions("UTF-8"));
}

TEST_CASE("merges go by rank and then from the left, but Llama 3 first looks the whole word up") {
  const Texts tokens = {"<s>", "a", "b", "c", "ab", "bc", "abc", "aa", "Ġ", "aabc"},
              merges = {"b c", "a a", "a b", "aa bc"};
  const generate::Tokenizer qwen(loaded(vocabulary("qwen2", tokens, merges)));
  CHECK(qwen.encode("abc aaa aabc") == Tokens{1, 5, 8, 7, 1, 8, 9});
  CHECK(qwen.encode(std::string(100'000, 'a')).size() == 50'000);
  CHECK_THROWS_WITH(qwen.encode("az"), mentions("no token for a part of \"az\""));
  CHECK(generate::Tokenizer(loaded(vocabulary("llama-bpe", tokens, merges))).encode("abc") == Tokens{0, 6});
}

TEST_CASE("special tokens are parsed, and a character is printed only once it is whole") {
  const generate::Tokenizer tokenizer(
      loaded(vocabulary("qwen2", {"<s>", "<|im_end|>", "[x]", "[x]é", "Ã", "©", "Ċ"}, {})));
  CHECK(tokenizer.encode("[x]é<|im_end|>é\n[x]") == Tokens{3, 1, 4, 5, 6, 2});
  std::string bytes;
  for (const std::int32_t token : {3, 1, 6, 4}) bytes += tokenizer.bytes_of(token);
  CHECK(bytes.substr(0, generate::whole_characters(bytes)) == "[x]é\n");
  CHECK(generate::whole_characters(bytes + tokenizer.bytes_of(5)) == bytes.size() + 1);
  CHECK((tokenizer.ends_turn(0) && tokenizer.ends_turn(1) && !tokenizer.ends_turn(2)));
}

TEST_CASE("the sampler draws from the tokens that it keeps, in proportion") {
  const std::vector<float> logits = {std::log(0.1F), std::log(0.6F), std::log(0.3F)};
  const auto check = [&](const generate::Sampling& sampling, const std::vector<double>& expected) {
    generate::Sampler sampler(sampling);
    std::vector<double> shares(3);
    for (int i = 0; i < 4000; ++i) shares[sampler.draw(logits)] += 1.0 / 4000;
    for (int i = 0; i < 3; ++i) CHECK(std::abs(shares[i] - expected[i]) <= (expected[i] == 0 ? 0 : 0.025));
  };
  check({.temperature = 0}, {0, 1, 0});
  check({.temperature = 1, .top_k = 0, .top_p = 1}, {0.1, 0.6, 0.3});
  check({.temperature = 1, .top_k = 2, .top_p = 1}, {0, 2.0 / 3, 1.0 / 3});
  check({.temperature = 0.5, .top_p = 0.85}, {0, 0.8, 0.2});
  CHECK_THROWS_WITH(generate::Sampler({}).draw(std::vector<float>{0, NAN}), mentions("not finite"));
}
