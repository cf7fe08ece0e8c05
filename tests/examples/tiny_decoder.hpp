// A small random language model as a GGUF file, and its logits by the textbook.
#pragma once

#include <cmath>
#include <cstdint>
#include <map>
#include <string>
#include <tilery/tilery.hpp>
#include <vector>

#include "tests/support/gguf_writer.hpp"
#include "tests/support/plain_math.hpp"

class TinyDecoder {
 public:
  using Index = plain::Index;
  using Matrix = plain::Matrix;
  static constexpr Index width = 64, hidden = 96, layers = 2, context = 600;

  /// Each matrix has the dtype, for which u8 means `q8_0`. A llama has tied embeddings and divided frequencies, a qwen2
  /// has biases, and a qwen3 has norms on heads that are wider than `width / heads`.
  explicit TinyDecoder(const std::string& architecture, tilery::DType dtype = tilery::f32, Index heads_of_keys = 2)
      : heads(2 * heads_of_keys),
        key_heads(heads_of_keys),
        is_llama_(architecture == "llama"),
        depth_(architecture == "qwen3" ? 24 : 16),
        dtype_(dtype) {
    file.metadata = {{"general.architecture", architecture},
                     {architecture + ".embedding_length", width},
                     {architecture + ".feed_forward_length", hidden},
                     {architecture + ".block_count", layers},
                     {architecture + ".context_length", context},
                     {architecture + ".attention.head_count", heads},
                     {architecture + ".attention.head_count_kv", key_heads},
                     {architecture + ".attention.key_length", depth_},
                     {architecture + ".attention.layer_norm_rms_epsilon", epsilon},
                     {architecture + ".rope.freq_base", base},
                     {"tokenizer.ggml.model", std::string("gpt2")},
                     {"tokenizer.ggml.pre", std::string("qwen2")},
                     {"tokenizer.ggml.tokens", words},
                     {"tokenizer.ggml.merges", std::vector<std::string>{"a b"}}};
    add_matrix("token_embd.weight", std::ssize(words), width);
    add_vector("output_norm.weight", width);
    is_llama_ ? add_vector("rope_freqs.weight", depth_ / 2) : add_matrix("output.weight", std::ssize(words), width);
    for (Index layer = 0; layer < layers; ++layer) add_layer("blk." + std::to_string(layer) + ".", architecture);
  }

  [[nodiscard]] Matrix logits(const std::vector<std::int32_t>& ids) const {
    const Matrix& table = weights_.at("token_embd.weight");
    Matrix x(std::ssize(ids), width, [&](Index i, Index j) { return table(ids[i], j); });
    for (Index layer = 0; layer < layers; ++layer) {
      const std::string at = "blk." + std::to_string(layer) + ".";
      x = x + linear(at + "attn_output", attended(at, norm(at + "attn_norm", x)));
      const Matrix h = norm(at + "ffn_norm", x);
      const Matrix gate = linear(at + "ffn_gate", h).map([](double g) { return g * plain::sigmoid(g); });
      x = x + linear(at + "ffn_down", gate * linear(at + "ffn_up", h));
    }
    return linear(is_llama_ ? "token_embd" : "output", norm("output_norm", x));
  }

  const Index heads, key_heads;
  const std::vector<std::string> words = {"a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "ab"};
  GgufWriter file;

 private:
  static constexpr double epsilon = 1e-3, base = 500;

  void add_layer(const std::string& at, const std::string& architecture) {
    for (const char* name : {"attn_norm", "ffn_norm"}) add_vector(at + name + ".weight", width);
    for (const std::string name : {"attn_q", "attn_k", "attn_v"}) {
      const Index outputs = (name == "attn_q" ? heads : key_heads) * depth_;
      add_matrix(at + name + ".weight", outputs, width);
      if (architecture == "qwen2") add_vector(at + name + ".bias", outputs);
      if (architecture == "qwen3" && name != "attn_v") add_vector(at + name + "_norm.weight", depth_);
    }
    add_matrix(at + "attn_output.weight", width, heads * depth_);
    for (const char* name : {"ffn_gate", "ffn_up"}) add_matrix(at + name + ".weight", hidden, width);
    add_matrix(at + "ffn_down.weight", width, hidden);
  }

  void add_vector(const std::string& name, Index length) {
    const auto values = tilery::Array::random({length}, tilery::f32, {.seed = weights_.size(), .low = 0.5, .high = 2});
    file.add(name, values);
    weights_.emplace(name, values);
  }

  void add_matrix(const std::string& name, Index rows, Index columns) {
    static const tilery::Kernel quantize = tilery::jit("quantize", [](tilery::Tensor x) {
      const tilery::Tensor blocks = tilery::quantize(x, "q8_0");
      return std::vector{blocks, tilery::dequantize(blocks, "q8_0")};
    });
    const auto values =
        tilery::Array::random({rows, columns}, tilery::f32, {.seed = weights_.size(), .low = -0.2, .high = 0.2});
    const auto forms = dtype_ == tilery::u8 ? quantize(values) : std::vector{values.to(dtype_)};
    file.add(name, forms.front());
    weights_.emplace(name, forms.back());
  }

  [[nodiscard]] Matrix linear(const std::string& name, const Matrix& x) const {
    const Matrix y = plain::product(x, weights_.at(name + ".weight").transposed());
    return weights_.contains(name + ".bias") ? y + weights_.at(name + ".bias") : y;
  }

  [[nodiscard]] Matrix norm(const std::string& name, const Matrix& x) const {
    const Matrix means =
        plain::product(x * x, Matrix(x.columns, 1, [&](Index, Index) { return 1.0 / static_cast<double>(x.columns); }));
    return x * means.map([](double mean) { return 1 / std::sqrt(mean + epsilon); }) * weights_.at(name + ".weight");
  }

  [[nodiscard]] Matrix rotated_head(const std::string& name, const Matrix& all_heads, Index head) const {
    Matrix x = all_heads.column_range(head * depth_, depth_);
    if (weights_.contains(name + "_norm.weight")) x = norm(name + "_norm", x);
    return {x.rows, depth_, [&](Index position, Index j) {
              const Index apart = is_llama_ ? 1 : depth_ / 2, pair = is_llama_ ? j / 2 : j % apart;
              double angle = static_cast<double>(position) *
                             std::pow(base, -2.0 * static_cast<double>(pair) / static_cast<double>(depth_));
              if (is_llama_) angle /= weights_.at("rope_freqs.weight")(0, pair);
              const double partner = j / apart % 2 == 0 ? -x(position, j + apart) : x(position, j - apart);
              return x(position, j) * std::cos(angle) + partner * std::sin(angle);
            }};
  }

  [[nodiscard]] Matrix attended(const std::string& at, const Matrix& x) const {
    const Matrix q = linear(at + "attn_q", x), k = linear(at + "attn_k", x), v = linear(at + "attn_v", x);
    Matrix joined = plain::no_rows(x.rows);
    for (Index head = 0; head < heads; ++head) {
      const Index shared = head / (heads / key_heads);
      const Matrix y = plain::attention(rotated_head(at + "attn_q", q, head), rotated_head(at + "attn_k", k, shared),
                                        v.column_range(shared * depth_, depth_), 1 / std::sqrt(depth_),
                                        [](Index i, Index j) { return j <= i ? 0 : -INFINITY; });
      joined.append_rows(y.transposed());
    }
    return joined.transposed();
  }

  bool is_llama_;
  Index depth_;
  tilery::DType dtype_;
  std::map<std::string, Matrix> weights_;
};
