#include "words.hpp"

#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <new>
#include <utility>

namespace embed {
namespace {

using CodePoint = utf8proc_int32_t;

const utf8proc_uint8_t* utf8_bytes(std::string_view text) {
  return reinterpret_cast<const utf8proc_uint8_t*>(text.data());
}

/// Stops, and gives false, at bytes that are not UTF-8.
template <class Visit>
bool for_each_code_point(std::string_view text, const Visit& visit) {
  while (!text.empty()) {
    CodePoint c = 0;
    const auto length = utf8proc_iterate(utf8_bytes(text), std::ssize(text), &c);
    if (length <= 0) return false;
    visit(c);
    text.remove_prefix(length);
  }
  return true;
}

void append_utf8(std::string& text, CodePoint c) {
  utf8proc_uint8_t bytes[4];
  text.append(bytes, bytes + utf8proc_encode_char(c, bytes));
}

bool in_categories(CodePoint c, utf8proc_category_t first, utf8proc_category_t last) {
  const utf8proc_category_t category = utf8proc_category(c);
  return first <= category && category <= last;
}

bool is_space(CodePoint c) {
  return c == '\t' || c == '\n' || c == '\r' || in_categories(c, UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZP);
}

bool is_dropped(CodePoint c) {
  constexpr CodePoint replacement_character = 0xFFFD;
  return c == replacement_character || in_categories(c, UTF8PROC_CATEGORY_CC, UTF8PROC_CATEGORY_CO);
}

// BERT counts ASCII's symbols, such as $ and ^, as punctuation, but no other symbols.
bool is_punctuation(CodePoint c) {
  return in_categories(c, UTF8PROC_CATEGORY_PC, c < 0x80 ? UTF8PROC_CATEGORY_SO : UTF8PROC_CATEGORY_PO);
}

// Kana and Hangul are not among these. The sixth range starts 256 later than Unicode's block, as in `transformers`.
bool is_ideograph(CodePoint c) {
  constexpr std::pair<CodePoint, CodePoint> ranges[] = {{0x3400, 0x4DBF},   {0x4E00, 0x9FFF},   {0xF900, 0xFAFF},
                                                        {0x20000, 0x2A6DF}, {0x2A700, 0x2B81F}, {0x2B920, 0x2CEAF},
                                                        {0x2F800, 0x2FA1F}};
  return std::ranges::any_of(ranges, [c](auto range) { return range.first <= c && c <= range.second; });
}

/// The text without control characters. Its only white space is the blank.
std::string cleaned(std::string_view text, WordRules rules) {
  std::string clean;
  for_each_code_point(text, [&](CodePoint c) {
    const bool stands_alone = rules.split_ideographs && is_ideograph(c);
    if (is_space(c) || stands_alone) clean += ' ';
    if (!is_space(c) && !is_dropped(c)) append_utf8(clean, c);
    if (stands_alone) clean += ' ';
  });
  return clean;
}

std::string without_accents(std::string_view text) {
  utf8proc_uint8_t* bytes = nullptr;
  if (utf8proc_map(utf8_bytes(text), std::ssize(text), &bytes, UTF8PROC_DECOMPOSE) < 0) throw std::bad_alloc();
  const std::unique_ptr<char, void (*)(void*)> decomposed(reinterpret_cast<char*>(bytes), std::free);
  std::string bare;
  for_each_code_point(decomposed.get(), [&](CodePoint c) {
    if (utf8proc_category(c) != UTF8PROC_CATEGORY_MN) append_utf8(bare, c);
  });
  return bare;
}

std::string in_lower_case(std::string_view text) {
  std::string lower;
  for_each_code_point(text, [&](CodePoint c) {
    append_utf8(lower, utf8proc_tolower(c));
    // The dotted capital I is the one letter whose lower case is two code points.
    if (c == 0x130) append_utf8(lower, 0x307);
  });
  return lower;
}

}  // namespace

bool is_utf8(std::string_view text) {
  return for_each_code_point(text, [](CodePoint) {});
}

std::string folded(std::string_view text, WordRules rules) {
  std::string clean = cleaned(text, rules);
  if (rules.strip_accents) clean = without_accents(clean);
  return rules.lower_case ? in_lower_case(clean) : clean;
}

std::vector<std::string> split_words(std::string_view folded_text) {
  std::vector<std::string> words;
  bool in_word = false;
  for_each_code_point(folded_text, [&](CodePoint c) {
    if (c != ' ') {
      if (!in_word || is_punctuation(c)) words.emplace_back();
      append_utf8(words.back(), c);
    }
    in_word = c != ' ' && !is_punctuation(c);
  });
  return words;
}

}  // namespace embed
