#pragma once

#include <cstdint>
#include <tilery/tilery.hpp>
#include <vector>

#include "checkpoint.hpp"
#include "pipeline.hpp"

namespace embed {

using Tokens = std::vector<std::int32_t>;

/// A BERT sentence encoder. Its four kernels are compiled once, and serve every layer, batch size and length.
class Encoder {
 public:
  explicit Encoder(const Checkpoint& checkpoint, const Pooling& pooling = {});

  /// The width of an embedding.
  [[nodiscard]] std::int64_t width() const { return width_; }

  /// A row for each sentence: the last layer's output, pooled over its tokens.
  [[nodiscard]] tilery::Array encode(const std::vector<Tokens>& sentences) const;

  [[nodiscard]] int compile_count() const;

 private:
  using Weights = std::vector<tilery::Array>;
  struct Layer {
    Weights attention, rest;
  };

  std::int64_t width_;
  tilery::Kernel look_up_, attend_, transform_, pool_;
  Weights embeddings_;
  std::vector<Layer> layers_;
};

}  // namespace embed
