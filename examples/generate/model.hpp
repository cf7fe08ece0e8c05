#pragma once

#include <cstdint>
#include <span>
#include <tilery/tilery.hpp>
#include <vector>

#include "checkpoint.hpp"
#include "team.hpp"

namespace generate {

/// The keys and values of the tokens so far.
struct Cache {
  Cache(const Config& config, std::int64_t most_tokens);

  [[nodiscard]] std::int64_t bytes() const;

  std::int64_t capacity;
  std::int64_t length = 0;                  ///< Lower it to forget the last tokens.
  std::vector<tilery::Array> keys, values;  ///< For each layer, f16 `[1, key_heads, capacity, depth]`.
};

/// A decoder of the Llama family. Its kernels are compiled once, and serve prompts and single tokens alike. Layers
/// whose weights have the same formats share a kernel.
class Model {
 public:
  /// Each rank of the team keeps its share of the checkpoint. All must make the same calls, and get the same logits.
  explicit Model(Checkpoint checkpoint, const Team& team = {});

  /// Of this rank's share.
  [[nodiscard]] const Config& config() const { return checkpoint_.config; }

  /// Appends at least one token to the cache, and gives the logits of what follows the last, as `[1, words]`.
  [[nodiscard]] tilery::Array next_logits(std::span<const std::int32_t> tokens, Cache& cache) const;

  /// The same with a row for each of the tokens.
  [[nodiscard]] tilery::Array all_logits(std::span<const std::int32_t> tokens, Cache& cache) const;

  [[nodiscard]] int compile_count() const;

 private:
  [[nodiscard]] tilery::Array final_states(std::span<const std::int32_t> tokens, Cache& cache) const;

  Checkpoint checkpoint_;
  tilery::Kernel embed_, head_;
  std::vector<tilery::Kernel> layer_kernels_;
  std::vector<std::size_t> kernel_of_layer_;
};

}  // namespace generate
