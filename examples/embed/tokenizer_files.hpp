#pragma once

#include <cstddef>

#include "checkpoint.hpp"
#include "pipeline.hpp"
#include "vocabulary.hpp"
#include "words.hpp"

namespace embed {

struct TokenizerSpec {
  Vocabulary vocabulary;
  WordRules rules;
  std::size_t max_tokens;
  bool keeps_end;  ///< Of a text that has more.
};

/// Reads tokenizer_config.json, tokenizer.json and the vocabulary as `transformers` does. Throws if they describe
/// anything but BERT's tokeniser, or leave in doubt how the model's texts were folded.
[[nodiscard]] TokenizerSpec read_tokenizer(const Pipeline& pipeline, const Config& model);

}  // namespace embed
