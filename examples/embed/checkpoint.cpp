#include "checkpoint.hpp"

#include "settings.hpp"

namespace embed {
namespace {

namespace tl = tilery;

/// `transformers` has several names for one function.
std::string read_activation(const Settings& settings) {
  const std::string name = settings.choice(
      "hidden_act", {"gelu", "relu", "silu", "swish", "gelu_python", "gelu_new", "gelu_fast", "gelu_pytorch_tanh"});
  if (name == "swish") return "silu";
  if (name == "gelu_python") return "gelu";
  return name.starts_with("gelu_") ? "gelu_new" : name;
}

Config read_config(const Settings& settings) {
  settings.expect("model_type", "bert");
  settings.expect("position_embedding_type", "absolute");
  settings.expect("is_decoder", false);
  if (settings.has("quantization_config")) settings.refuse("quantization_config", "embed takes plain floats");
  if (settings.has("transformers_weights")) settings.refuse("transformers_weights", "embed takes the usual names");
  Config config{.layers = settings.integer("num_hidden_layers", 1),
                .heads = settings.integer("num_attention_heads", 1),
                .width = settings.integer("hidden_size", 1),
                .hidden_width = settings.integer("intermediate_size", 1),
                .words = settings.integer("vocab_size", 1),
                .positions = settings.integer("max_position_embeddings", 2),
                .token_types = settings.has("type_vocab_size") ? settings.integer("type_vocab_size", 1) : 2,
                .activation = read_activation(settings),
                .epsilon = settings.number("layer_norm_eps").value_or(1e-12)};
  if (config.width % config.heads != 0) settings.refuse("num_attention_heads", "must divide the \"hidden_size\"");
  return config;
}

/// The first that the folder has. A pickle cannot be read, but the error then says what to do with it.
std::string find_weights(const std::string& folder) {
  for (const char* name :
       {"/model.safetensors", "/model.safetensors.index.json", "/pytorch_model.bin", "/pytorch_model.bin.index.json"}) {
    if (is_present(folder + name)) return folder + name;
  }
  return folder + "/model.safetensors";
}

/// A model with a task's head puts "bert." first, and older ones call a norm's weights gamma and beta.
std::vector<std::string> spellings_of(const std::string& name) {
  std::string older = name;
  if (name.ends_with("LayerNorm.weight")) older = name.substr(0, name.rfind('.')) + ".gamma";
  if (name.ends_with("LayerNorm.bias")) older = name.substr(0, name.rfind('.')) + ".beta";
  return {name, "bert." + name, older, "bert." + older};
}

}  // namespace

Checkpoint::Checkpoint(const std::string& folder)
    : config_(read_config(Settings::read(folder + "/config.json"))),
      weights_path_(find_weights(folder)),
      weights_(tl::load_safetensors(weights_path_)) {
  const std::string adapter = folder + "/adapter_config.json";
  if (is_present(adapter)) throw tl::Error("{}: embed applies no adapter; merge it into the weights", adapter);
}

tl::Array Checkpoint::weight(const std::string& name, const std::vector<std::int64_t>& shape) const {
  for (const std::string& spelling : spellings_of(name)) {
    const auto found = weights_.find(spelling);
    if (found == weights_.end()) continue;
    const tl::Array& array = found->second;
    if (array.shape() != shape || !tl::is_float(array.dtype())) {
      throw tl::Error("{}: the weight {} is {}, but config.json calls for floats of shape {}", weights_path_, spelling,
                      array, shape);
    }
    return array.dtype() == tl::f32 ? array : array.to(tl::f32);
  }
  throw tl::Error("{}: the weight {} is missing", weights_path_, name);
}

}  // namespace embed
