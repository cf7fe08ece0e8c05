#include "words.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <cstdint>
#include <tilery/tilery.hpp>
#include <utility>

namespace generate {
namespace {

// These belong to the published tokenisers. Their \s is Unicode's White_Space, which that of PCRE2 is not quite.
constexpr const char* spaces = R"(\p{WSpace}+(?!\P{WSpace})|\p{WSpace}+)";

std::string gpt2_words() {
  return std::string(R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\p{WSpace}\p{L}\p{N}]+|)") + spaces;
}

std::string words_with_numbers(const std::string& number) {
  return R"('(?:[sStTmMdD]|[rRvV][eE]|[lL][lL])|[^\r\n\p{L}\p{N}]?\p{L}+|)" + number +
         R"(| ?[^\p{WSpace}\p{L}\p{N}]+[\r\n]*|\p{WSpace}*[\r\n]+|)" + spaces;
}

bool names_llama3(const std::string& name) { return name == "llama-bpe" || name == "llama3" || name == "llama-v3"; }

std::vector<std::string> patterns_of(const std::string& name) {
  if (names_llama3(name)) return {words_with_numbers(R"(\p{N}{1,3})")};
  if (name == "qwen2" || name == "deepseek-r1-qwen") return {words_with_numbers(R"(\p{N})")};
  if (name == "smollm") return {R"(\p{N})", gpt2_words()};
  if (name == "gpt-2") return {gpt2_words()};
  throw tilery::Error("tokenizer.ggml.pre is {}, not llama-bpe, qwen2, smollm or gpt-2", name);
}

[[noreturn]] void throw_pcre2_error(int code) {
  PCRE2_UCHAR text[256] = {};
  pcre2_get_error_message(code, text, sizeof text);
  throw tilery::Error("cannot split the text into words: {}", reinterpret_cast<const char*>(text));
}

}  // namespace

class WordSplitter::Pattern {
 public:
  explicit Pattern(const std::string& source) {
    int error = 0;
    PCRE2_SIZE offset = 0;
    code_.reset(pcre2_compile(units(source), source.size(), PCRE2_UTF, &error, &offset, nullptr));
    if (!code_) throw_pcre2_error(error);
  }

  /// Appends the matches, none of which is empty, and what lies between them.
  void split(std::string_view text, std::vector<std::string_view>& pieces) const {
    const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(pcre2_match_data_create(1, nullptr),
                                                                                    pcre2_match_data_free);
    for (std::size_t done = 0; done < text.size();) {
      const std::uint32_t options = done == 0 ? 0 : PCRE2_NO_UTF_CHECK;  // A check reads all the rest.
      const int status = pcre2_match(code_.get(), units(text), text.size(), done, options, match.get(), nullptr);
      if (status == PCRE2_ERROR_NOMATCH) return pieces.push_back(text.substr(done));
      if (status < 0) throw_pcre2_error(status);
      const PCRE2_SIZE* found = pcre2_get_ovector_pointer(match.get());
      if (found[0] > done) pieces.push_back(text.substr(done, found[0] - done));
      pieces.push_back(text.substr(found[0], found[1] - found[0]));
      done = found[1];
    }
  }

 private:
  static PCRE2_SPTR units(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

  std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> code_{nullptr, pcre2_code_free};
};

WordSplitter::WordSplitter(const std::string& name) : is_llama3_(names_llama3(name)) {
  for (const std::string& source : patterns_of(name)) patterns_.push_back(std::make_shared<const Pattern>(source));
}

std::vector<std::string_view> WordSplitter::split(std::string_view text) const {
  std::vector<std::string_view> pieces = {text};
  for (const auto& pattern : patterns_) {
    for (const std::string_view piece : std::exchange(pieces, {})) pattern->split(piece, pieces);
  }
  return pieces;
}

}  // namespace generate
