#pragma once

#include <cstdint>
#include <string>
#include <tilery/tilery.hpp>
#include <vector>

namespace generate {

struct Config {
  std::int64_t width, hidden_width, layers, heads, key_heads;
  std::int64_t depth;    ///< Of a head.
  std::int64_t words;    ///< The size of the vocabulary.
  std::int64_t context;  ///< The most tokens that the model can see.
  double epsilon;
  std::string rotary_mode;  ///< As `rope` takes it.
};

/// The tensors that one kernel takes.
struct WeightSet {
  struct Label {
    std::string name, format;
    bool operator==(const Label&) const = default;
  };
  std::vector<Label> labels;
  std::vector<tilery::Array> arrays;
};

/// A decoder of the Llama family. A layer's tensors are named without their "blk.N.".
struct Checkpoint {
  Config config;
  tilery::Array frequencies;  ///< How far each element of a head turns from one position to the next.
  WeightSet embedding, head;
  std::vector<WeightSet> layers;
};

/// Checks every size. A setting or a tensor that the model would ignore is refused by name.
[[nodiscard]] Checkpoint read_checkpoint(const tilery::GgufFile& file);

}  // namespace generate
