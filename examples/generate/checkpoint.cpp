#include "checkpoint.hpp"

#include <cmath>
#include <optional>
#include <set>

#include "metadata.hpp"

namespace generate {
namespace {

namespace tl = tilery;
using Shape = std::vector<std::int64_t>;

/// The keys that start with the architecture's name.
class Settings {
 public:
  explicit Settings(const tl::GgufFile& file)
      : architecture(required_key<std::string>(file, "general.architecture")), file_(file) {
    if (architecture != "llama" && architecture != "qwen2" && architecture != "qwen3") {
      throw tl::Error("the architecture is {}, not llama, qwen2 or qwen3", architecture);
    }
  }

  /// Within a limit, so that no product of two sizes overflows.
  template <class T = std::int64_t>
  [[nodiscard]] T positive(const std::string& name, std::optional<T> otherwise = {}) const {
    const T value = otherwise ? key_or(file_, key(name), *otherwise) : required_key<T>(file_, key(name));
    if (!(value > 0 && value <= INT32_MAX)) throw tl::Error("{} is {}, which is out of range", key(name), value);
    return value;
  }

  template <class T>
  void allow_only(const std::string& name, const T& allowed) const {
    const T value = key_or(file_, key(name), allowed);
    if (value != allowed) throw tl::Error("{} is {}, but only {} is supported", key(name), value, allowed);
  }

  const std::string architecture;

 private:
  [[nodiscard]] std::string key(const std::string& name) const { return architecture + "." + name; }

  const tl::GgufFile& file_;
};

Config read_config(const tl::GgufFile& file, const Settings& settings) {
  if (key_or<std::int64_t>(file, "split.count", 1) > 1) {
    throw tl::Error("the file is one part of a model; join the parts with llama-gguf-split --merge");
  }
  const std::int64_t width = settings.positive("embedding_length"), heads = settings.positive("attention.head_count");
  const Config config{.width = width,
                      .hidden_width = settings.positive("feed_forward_length"),
                      .layers = settings.positive("block_count"),
                      .heads = heads,
                      .key_heads = settings.positive<std::int64_t>("attention.head_count_kv", heads),
                      .depth = settings.positive<std::int64_t>("attention.key_length", width / heads),
                      .words = std::ssize(required_key<std::vector<std::string>>(file, "tokenizer.ggml.tokens")),
                      .context = settings.positive("context_length"),
                      .epsilon = settings.positive<double>("attention.layer_norm_rms_epsilon"),
                      // The converter permutes the rows of Llama's queries and keys, and not those of Qwen's.
                      .rotary_mode = settings.architecture == "llama" ? "interleave" : "half"};
  if (heads % config.key_heads != 0) {
    throw tl::Error("the {} heads of keys do not divide the {} of queries", config.key_heads, heads);
  }
  if (config.depth % 2 != 0) throw tl::Error("a head has {} elements, which rope cannot pair", config.depth);
  settings.allow_only<std::string>("rope.scaling.type", "none");
  for (const char* factor : {"rope.scaling.factor", "rope.scaling.attn_factor", "rope.scale_linear"}) {
    settings.allow_only(factor, 1.0);
  }
  settings.allow_only("rope.dimension_count", config.depth);
  settings.allow_only("attention.value_length", config.depth);
  settings.allow_only("attention.causal", true);
  settings.allow_only<std::int64_t>("expert_count", 0);
  return config;
}

/// Hands out a file's tensors, and knows which are left.
class Tensors {
 public:
  explicit Tensors(const tl::GgufFile& file) : file_(file) {
    for (const std::string& name : file.tensor_names()) left_.insert(name);
  }

  [[nodiscard]] bool has(const std::string& name) const { return left_.contains(name); }

  tl::GgufTensor take(const std::string& name, const Shape& shape) {
    const tl::GgufTensor tensor = file_.tensor(name);
    if (tensor.shape != shape) throw tl::Error("the tensor {} has shape {}, not {}", name, tensor.shape, shape);
    if (!tl::is_float(tensor.array.dtype()) && tensor.array.dtype() != tl::u8) {
      throw tl::Error("the tensor {} is {}, not floats or quantised blocks", name, tensor.format);
    }
    left_.erase(name);
    return tensor;
  }

  /// Adds the weight of a norm or of a linear layer, and the latter's bias if there is one.
  void add(WeightSet& set, const std::string& prefix, const std::string& module, const Shape& shape) {
    const auto append = [&](const std::string& name, const Shape& wanted) {
      const tl::GgufTensor tensor = take(prefix + name, wanted);
      set.labels.push_back({name, tensor.format});
      set.arrays.push_back(tensor.array);
    };
    append(module + ".weight", shape);
    if (shape.size() == 2 && has(prefix + module + ".bias")) append(module + ".bias", {shape[0]});
  }

  void require_none_left() const {
    if (!left_.empty()) throw tl::Error("the model has no use for the tensor {}", *left_.begin());
  }

 private:
  const tl::GgufFile& file_;
  std::set<std::string> left_;
};

WeightSet read_layer(Tensors& tensors, const std::string& prefix, const Config& config, bool normalises_heads) {
  const std::int64_t width = config.width, hidden = config.hidden_width;
  const std::int64_t queries = config.heads * config.depth, keys = config.key_heads * config.depth;
  std::vector<std::pair<std::string, Shape>> modules = {
      {"attn_norm", {width}},        {"attn_q", {queries, width}},      {"attn_k", {keys, width}},
      {"attn_v", {keys, width}},     {"attn_output", {width, queries}}, {"ffn_norm", {width}},
      {"ffn_gate", {hidden, width}}, {"ffn_up", {hidden, width}},       {"ffn_down", {width, hidden}}};
  if (normalises_heads)
    modules.insert(modules.end(), {{"attn_q_norm", {config.depth}}, {"attn_k_norm", {config.depth}}});
  WeightSet set;
  for (const auto& [module, shape] : modules) tensors.add(set, prefix, module, shape);
  return set;
}

tl::Array read_frequencies(Tensors& tensors, const Config& config, double base) {
  const std::int64_t pairs = config.depth / 2;
  std::optional<tl::Array> divisors;  // Llama 3 slows its low frequencies with these.
  if (tensors.has("rope_freqs.weight")) divisors = tensors.take("rope_freqs.weight", {pairs}).array;
  const tl::Array frequencies = tl::Array::empty({config.depth});
  for (std::int64_t i = 0; i < config.depth; ++i) {
    const std::int64_t pair = config.rotary_mode == "half" ? i % pairs : i / 2;
    const double frequency = std::pow(base, -static_cast<double>(pair) / static_cast<double>(pairs));
    frequencies.data<float>()[i] = static_cast<float>(frequency / (divisors ? divisors->data<const float>()[pair] : 1));
  }
  return frequencies;
}

}  // namespace

Checkpoint read_checkpoint(const tl::GgufFile& file) {
  const Settings settings(file);
  Checkpoint checkpoint{};
  const Config& config = checkpoint.config = read_config(file, settings);
  Tensors tensors(file);
  for (std::int64_t layer = 0; layer < config.layers; ++layer) {
    const std::string prefix = "blk." + std::to_string(layer) + ".";
    checkpoint.layers.push_back(read_layer(tensors, prefix, config, settings.architecture == "qwen3"));
  }
  tensors.add(checkpoint.embedding, "", "token_embd", {config.words, config.width});
  if (tensors.has("output.weight")) {
    tensors.add(checkpoint.head, "", "output", {config.words, config.width});
  } else {
    checkpoint.head = {{{"output.weight", checkpoint.embedding.labels[0].format}}, {checkpoint.embedding.arrays[0]}};
  }
  tensors.add(checkpoint.head, "", "output_norm", {config.width});
  checkpoint.frequencies = read_frequencies(tensors, config, settings.positive<double>("rope.freq_base", 10000));
  tensors.require_none_left();
  return checkpoint;
}

}  // namespace generate
