#include "checkpoint.hpp"

#include <fstream>
#include <nlohmann/json.hpp>

namespace embed {
namespace {

namespace tl = tilery;

std::int64_t config_size(const nlohmann::json& config, const char* name) {
  if (!config.contains(name)) throw tl::Error("\"{}\" is missing", name);
  const nlohmann::json& size = config.at(name);
  if (!size.is_number_integer() || size.get<std::int64_t>() < 1) {
    throw tl::Error("\"{}\" is {}, not a positive integer", name, size.dump());
  }
  return size.get<std::int64_t>();
}

/// The first choice is the default.
std::string config_word(const nlohmann::json& config, const char* name, const std::vector<std::string>& choices) {
  const nlohmann::json word = config.value(name, nlohmann::json(choices[0]));
  for (const std::string& choice : choices) {
    if (word == choice) return choice;
  }
  throw tl::Error("\"{}\" is {}, but this encoder has only {}", name, word.dump(), choices);
}

Config parse_config(const nlohmann::json& json) {
  if (!json.is_object()) throw tl::Error("it must hold an object");
  config_word(json, "model_type", {"bert"});
  config_word(json, "position_embedding_type", {"absolute"});
  if (json.value("is_decoder", nlohmann::json()) == true) throw tl::Error("\"is_decoder\" is true, but must be false");
  const nlohmann::json epsilon = json.value("layer_norm_eps", nlohmann::json(1e-12));
  if (!epsilon.is_number()) throw tl::Error("\"layer_norm_eps\" is {}, not a number", epsilon.dump());
  Config config{.layers = config_size(json, "num_hidden_layers"),
                .heads = config_size(json, "num_attention_heads"),
                .width = config_size(json, "hidden_size"),
                .hidden_width = config_size(json, "intermediate_size"),
                .words = config_size(json, "vocab_size"),
                .positions = config_size(json, "max_position_embeddings"),
                .token_types = json.contains("type_vocab_size") ? config_size(json, "type_vocab_size") : 2,
                .activation = config_word(json, "hidden_act", {"gelu", "relu", "silu"}),
                .epsilon = epsilon.get<double>()};
  if (config.width % config.heads != 0) {
    throw tl::Error("\"num_attention_heads\" is {}, which does not divide the \"hidden_size\" of {}", config.heads,
                    config.width);
  }
  return config;
}

Config read_config(const std::string& path) {
  std::ifstream file(path);
  if (!file) throw tl::Error("{}: cannot open the model's configuration", path);
  try {
    return parse_config(nlohmann::json::parse(file));
  } catch (const std::exception& error) {
    throw tl::Error("{}: {}", path, error.what());
  }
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
    : config_(read_config(folder + "/config.json")),
      weights_path_(folder + "/model.safetensors"),
      weights_(tl::load_safetensors(weights_path_)) {}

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
