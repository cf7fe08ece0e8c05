#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace generate {

/// Cuts text into the words that merges never cross.
class WordSplitter {
 public:
  /// Takes the value of `tokenizer.ggml.pre`, and refuses one that it does not know.
  explicit WordSplitter(const std::string& name);

  /// Throws if the text is not UTF-8.
  [[nodiscard]] std::vector<std::string_view> split(std::string_view text) const;

  /// That tokeniser looks a whole word up before it merges, and by default starts a text with a token.
  [[nodiscard]] bool is_llama3() const { return is_llama3_; }

 private:
  class Pattern;

  bool is_llama3_;
  std::vector<std::shared_ptr<const Pattern>> patterns_;  ///< Each cuts the pieces that the one before it left.
};

}  // namespace generate
