#include "examples/embed/encoder.hpp"

#include <sys/wait.h>

#include <cmath>
#include <cstdlib>
#include <filesystem>

#include "tests/support/catch.hpp"
#include "tests/support/plain_math.hpp"
#include "tests/support/temp_folder.hpp"

namespace {

namespace tl = tilery;
using plain::Index;
using plain::Matrix;

/// A BERT of 2 layers, 3 heads and 12 channels with random weights, as a folder and as plain arithmetic.
class TinyBert {
 public:
  TinyBert() {
    add("embeddings.word_embeddings.weight", {9, 12});
    add("embeddings.position_embeddings.weight", {16, 12});
    add("embeddings.token_type_embeddings.weight", {2, 12});
    add_module("embeddings.LayerNorm", {12});
    for (const std::string layer : {"encoder.layer.0.", "encoder.layer.1."}) {
      for (const char* name : {"self.query", "self.key", "self.value", "output.dense"}) {
        add_module(layer + "attention." + name, {12, 12});
      }
      add_module(layer + "attention.output.LayerNorm", {12});
      add_module(layer + "intermediate.dense", {20, 12});
      add_module(layer + "output.dense", {12, 20});
      add_module(layer + "output.LayerNorm", {12});
    }
    folder.write("vocab.txt", "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\ncats\npurr\ndogs\nbark\n");
    write_config("");
  }

  /// Of two entries with one name, the later counts.
  void write_config(const std::string& more) const {
    folder.write("config.json", R"({"model_type": "bert", "num_hidden_layers": 2, "num_attention_heads": 3,
        "hidden_size": 12, "intermediate_size": 20, "vocab_size": 9, "max_position_embeddings": 16,
        "layer_norm_eps": 0.001)" + more +
                                    "}");
  }

  /// Makes this a folder of sentence-transformers. `last_class` is that of a third module, if there is one.
  void write_modules(const std::string& pooling, const std::string& last_class = "") const {
    const auto module = [](const std::string& path, const std::string& type) {
      return R"({"path": ")" + path + R"(", "type": "sentence_transformers.models.)" + type + "\"}";
    };
    folder.write("modules.json", "[" + module("", "Transformer") + "," + module("1_Pooling", "Pooling") +
                                     (last_class.empty() ? "" : "," + module("2", last_class)) + "]");
    std::filesystem::create_directory(folder.path("1_Pooling"));
    folder.write("1_Pooling/config.json", pooling);
  }

  const std::string& saved() const {
    tl::save_safetensors(folder.path("model.safetensors"), weights);
    return folder.path();
  }

  [[nodiscard]] Matrix states(const embed::Tokens& tokens) const {
    return layer("encoder.layer.1.", layer("encoder.layer.0.", look_up(tokens)));
  }

  [[nodiscard]] Matrix encode(const std::vector<embed::Tokens>& sentences) const {
    Matrix embeddings = plain::no_rows(12);
    for (const embed::Tokens& tokens : sentences) {
      const Matrix x = states(tokens);
      const Matrix sum = plain::product(Matrix(1, x.rows, [](Index, Index) { return 1; }), x);
      const double length = std::sqrt(plain::product(sum, sum.transposed())(0, 0));
      embeddings.append_rows(sum.map([&](double value) { return value / length; }));
    }
    return embeddings;
  }

  /// Runs the program. Its output and errors go to the file "printed".
  [[nodiscard]] int run(const std::string& input, const std::string& options) const {
    const std::string command = "'" TILERY_BIN_DIR "/embed' '" + saved() + "' " + options + " < '" +
                                folder.write("input", input) + "' > '" + folder.path("printed") + "' 2>&1";
    const int status = std::system(command.c_str());
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

  [[nodiscard]] tl::Array embeddings_of(const std::string& input) const {
    REQUIRE(run(input, "-o '" + folder.path("out.npy") + "'") == 0);
    return tl::load_npy(folder.path("out.npy"));
  }

  TempFolder folder;
  double (*activation)(double) = plain::gelu;
  std::map<std::string, tl::Array> weights;

 private:
  void add(const std::string& name, const std::vector<Index>& shape) {
    weights.emplace(name, tl::Array::random(shape, tl::f32, {.seed = weights.size(), .low = -0.7, .high = 0.7}));
  }
  void add_module(const std::string& name, const std::vector<Index>& shape) {
    add(name + ".weight", shape);
    add(name + ".bias", {shape[0]});
  }

  [[nodiscard]] Matrix linear(const std::string& name, const Matrix& x) const {
    return plain::product(x, Matrix(weights.at(name + ".weight")).transposed()) + weights.at(name + ".bias");
  }

  [[nodiscard]] Matrix normalised(const std::string& name, const Matrix& x) const {
    const Matrix averaging(12, 1, [](Index, Index) { return 1.0 / 12; });
    const Matrix centred = x + plain::product(x, averaging).map([](double mean) { return -mean; });
    const Matrix scale =
        plain::product(centred * centred, averaging).map([](double v) { return 1 / std::sqrt(v + 0.001); });
    return centred * scale * weights.at(name + "LayerNorm.weight") + weights.at(name + "LayerNorm.bias");
  }

  [[nodiscard]] Matrix look_up(const embed::Tokens& tokens) const {
    const Matrix words = weights.at("embeddings.word_embeddings.weight");
    const Matrix x(std::ssize(tokens), 12, [&](Index i, Index j) { return words(tokens[i], j); });
    const Matrix type = Matrix(weights.at("embeddings.token_type_embeddings.weight")).row_range(0, 1);
    return normalised("embeddings.", x + type + weights.at("embeddings.position_embeddings.weight"));
  }

  [[nodiscard]] Matrix layer(const std::string& name, const Matrix& x) const {
    const auto project = [&](const char* part) { return linear(name + "attention.self." + part, x); };
    const Matrix attended = plain::attention_by_heads(project("query"), project("key"), project("value"), 3, 0.5,
                                                      [](Index, Index, Index) { return 0; });
    const Matrix y = normalised(name + "attention.output.", x + linear(name + "attention.output.dense", attended));
    const Matrix hidden = linear(name + "intermediate.dense", y).map(activation);
    return normalised(name + "output.", y + linear(name + "output.dense", hidden));
  }
};

embed::Encoder load_encoder(const TinyBert& model) { return embed::Encoder(embed::Checkpoint(model.saved())); }

}  // namespace

TEST_CASE("the encoder matches BERT's formulas at any batch size and length, and compiles each kernel once") {
  const TinyBert model;
  const embed::Encoder encoder = load_encoder(model);
  const embed::Tokens longest(16, 7);
  for (const std::vector<embed::Tokens>& batch : {std::vector<embed::Tokens>{{2, 5, 6, 3}},
                                                  {{2, 3}, longest, {2, 8, 1, 5, 3}},
                                                  std::vector<embed::Tokens>(11, longest),
                                                  {}}) {
    CHECK(plain::error(encoder.encode(batch), model.encode(batch)) <= 1e-5);
  }
  CHECK(encoder.compile_count() == 4);
}

TEST_CASE("the encoder knows the older names of weights") {
  TinyBert model;
  const Matrix expected = model.encode({{2, 5, 3}});
  auto renamed = model.weights.extract("embeddings.LayerNorm.weight");
  model.weights.emplace("bert.embeddings.LayerNorm.gamma", renamed.mapped());
  CHECK(plain::error(load_encoder(model).encode({{2, 5, 3}}), expected) <= 1e-5);
}

TEST_CASE("a missing or misshapen weight, or a bad setting, is an error that names it") {
  TinyBert model;
  const std::string name = "encoder.layer.1.output.dense.bias";
  model.weights.at(name) = tl::Array::zeros({13});
  CHECK_THROWS_WITH(load_encoder(model), mentions(name + " is f32[13]") && mentions("[12]"));
  model.weights.erase(name);
  CHECK_THROWS_WITH(load_encoder(model), mentions(name + " is missing"));
  CHECK(model.run("cats\n", "") == 2);
  CHECK_THAT(model.folder.read("printed"), mentions(name));

  for (const std::string setting : {R"("num_attention_heads": 5)", R"("hidden_size": "12")", R"("hidden_act": "mish")",
                                    R"("model_type": "t5")", R"("num_hidden_layers": 0)"}) {
    model.write_config(", " + setting);
    CHECK_THROWS_WITH(load_encoder(model), mentions("config.json") && mentions(setting.substr(0, setting.find(':'))));
  }
}

TEST_CASE("the program saves embeddings, cuts long texts, and ranks by a query") {
  const TinyBert model;
  std::string rambling;
  for (int word = 0; word < 40; ++word) rambling += "bark ";
  embed::Tokens cut(16, 8);
  cut.front() = 2;
  cut.back() = 3;
  const std::string input = "Cats purr\r\n\n" + rambling + "\ndogs bark", saved = model.folder.path("out.npy");

  REQUIRE(model.run(input, "-o '" + saved + "' --query 'DOGS bark'") == 0);
  CHECK(plain::error(tl::load_npy(saved), model.encode({{2, 5, 6, 3}, {2, 3}, cut, {2, 7, 8, 3}})) <= 1e-5);
  CHECK(model.folder.read("printed").starts_with("1.0000\tdogs bark\n"));

  REQUIRE(model.run("cats\n", "") == 0);
  CHECK(std::abs(std::stod(model.folder.read("printed")) - model.encode({{2, 5, 3}})(0, 0)) <= 1e-5);
  REQUIRE(model.run("", "-o '" + saved + "'") == 0);
  CHECK(tl::load_npy(saved).shape() == std::vector<Index>{0, 12});
}

TEST_CASE("gelu_new is the tanh form of gelu") {
  TinyBert model;
  model.write_config(R"(, "hidden_act": "gelu_new")");
  const tl::Array got = load_encoder(model).encode({{2, 5, 6, 3}});
  const double from_exact_form = plain::error(got, model.encode({{2, 5, 6, 3}}));
  model.activation = [](double x) { return x / 2 * (1 + std::tanh(std::sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))); };
  CHECK(plain::error(got, model.encode({{2, 5, 6, 3}})) <= std::min(1e-5, from_exact_form / 4));
}

TEST_CASE("the weights may be in shards, and a pickle is named as one") {
  const TinyBert model;
  model.folder.write("pytorch_model.bin", "\x80\x02 as torch.save begins");
  CHECK_THROWS_WITH(embed::Checkpoint(model.folder.path()), mentions("pytorch_model.bin: this is a pickle"));
  std::string index;
  for (const auto& [name, weight] : model.weights) {
    tl::save_safetensors(model.folder.path(name), {{name, weight}});
    index += (index.empty() ? "\"" : ", \"") + name + "\": \"" + name + "\"";
  }
  model.folder.write("model.safetensors.index.json", "{\"weight_map\": {" + index + "}}");
  const embed::Encoder encoder{embed::Checkpoint(model.folder.path())};
  CHECK(plain::error(encoder.encode({{2, 5, 3}}), model.encode({{2, 5, 3}})) <= 1e-5);
}

TEST_CASE("the program pools as modules.json says, in either spelling") {
  const TinyBert model;
  model.write_modules(
      GENERATE(R"({"pooling_mode": ["cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"]})",
               R"({"pooling_mode_lasttoken": true, "pooling_mode_cls_token": true, "pooling_mode_mean_tokens": true,
          "pooling_mode_max_tokens": true, "pooling_mode_mean_sqrt_len_tokens": true,
          "pooling_mode_weightedmean_tokens": true})"));
  Matrix expected = plain::no_rows(6 * 12);
  for (const embed::Tokens& tokens : {embed::Tokens{2, 3}, {2, 5, 6, 7, 3}}) {
    const Matrix x = model.states(tokens);
    const auto count = static_cast<double>(x.rows);
    expected.append_rows(Matrix(1, 6 * 12, [&](Index, Index column) {
      const Index j = column % 12;
      double most = x(0, j), sum = 0, weighted = 0;
      for (Index i = 0; i < x.rows; ++i) {
        most = std::max(most, x(i, j));
        sum += x(i, j);
        weighted += x(i, j) * static_cast<double>(i + 1) / (count * (count + 1) / 2);
      }
      return std::vector{x(0, j), most, sum / count, sum / std::sqrt(count), weighted, x(x.rows - 1, j)}[column / 12];
    }));
  }
  CHECK(plain::error(model.embeddings_of("\ncats purr dogs\n"), expected) <= 1e-5);
  REQUIRE(model.run("cats\ndogs\n", "--query dogs") == 0);
  CHECK(model.folder.read("printed").starts_with("1.0000\tdogs\n"));
}

TEST_CASE("the program puts the prompt first, cuts at max_seq_length, and keeps truncate_dim of the unit vector") {
  const TinyBert model;
  model.write_modules(R"({"pooling_mode": "mean"})", "Normalize");
  model.folder.write("sentence_bert_config.json", R"({"max_seq_length": 4})");
  model.folder.write("config_sentence_transformers.json",
                     R"({"prompts": {"q": "dogs "}, "default_prompt_name": "q", "truncate_dim": 5})");
  const Matrix whole = model.encode({{2, 7, 5, 3}});
  CHECK(plain::error(model.embeddings_of("cats purr\n"), Matrix(1, 5, [&](Index i, Index j) { return whole(i, j); })) <=
        1e-5);
}

TEST_CASE("a step or setting that the program lacks is refused by name") {
  const TinyBert model;
  const auto read = [&] { return embed::read_pipeline(model.folder.path()); };
  model.write_modules("{}", "Dense");
  CHECK_THROWS_WITH(read(), mentions("modules.json[2]") && mentions("Dense"));
  model.write_modules(R"({"pooling_mode": "median"})");
  CHECK_THROWS_WITH(read(), mentions("1_Pooling/config.json") && mentions("median"));
  model.write_modules(R"({"include_prompt": false})");
  model.folder.write("config_sentence_transformers.json", R"({"prompts": {"q": "a"}, "default_prompt_name": "q"})");
  CHECK_THROWS_WITH(read(), mentions("include_prompt"));
  model.folder.write("sentence_bert_config.json", R"({"tokenizer_args": {"truncation_side": "left"}})");
  CHECK_THROWS_WITH(read(), mentions("tokenizer_args"));
}

TEST_CASE("input that is not UTF-8 is an error that names the line") {
  const TinyBert model;
  CHECK(model.run("cats\n\ncaf\xE9\n", "-o '" + model.folder.path("out.npy") + "'") == 2);
  CHECK_THAT(model.folder.read("printed"), mentions("line 3: the text is not UTF-8"));
  CHECK_FALSE(std::filesystem::exists(model.folder.path("out.npy")));
}

TEST_CASE("lines that end in carriage returns alone are not taken for one sentence") {
  const TinyBert model;
  CHECK(model.run("cats\rdogs\r", "") == 2);
  CHECK_THAT(model.folder.read("printed"), mentions("carriage returns"));
}
