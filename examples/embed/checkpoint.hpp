#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <tilery/tilery.hpp>
#include <vector>

namespace embed {

/// What config.json says of a BERT model.
struct Config {
  std::int64_t layers, heads, width, hidden_width, words, positions, token_types;
  std::string activation;  ///< One that `ffn` has, or "gelu_new" for the tanh form of gelu.
  double epsilon;
};

/// The config.json and the weights of a Hugging Face folder. Each error names the file and the entry at fault.
class Checkpoint {
 public:
  explicit Checkpoint(const std::string& folder);

  [[nodiscard]] const Config& config() const { return config_; }

  /// The weight of that name in `BertModel`, as f32.
  [[nodiscard]] tilery::Array weight(const std::string& name, const std::vector<std::int64_t>& shape) const;

 private:
  Config config_;
  std::string weights_path_;
  std::map<std::string, tilery::Array> weights_;
};

}  // namespace embed
