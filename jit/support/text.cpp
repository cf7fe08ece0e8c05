#include "jit/support/text.hpp"

namespace tilery::detail {
namespace {

std::string shift_letters(std::string_view text, char from_a, char to_a) {
  std::string shifted(text);
  for (char& letter : shifted) {
    if (letter >= from_a && letter < from_a + 26) letter = static_cast<char>(letter - from_a + to_a);
  }
  return shifted;
}

bool continues_utf8_character(char byte) { return (static_cast<unsigned char>(byte) & 0xc0) == 0x80; }

}  // namespace

std::string ascii_lower(std::string_view text) { return shift_letters(text, 'A', 'a'); }
std::string ascii_upper(std::string_view text) { return shift_letters(text, 'a', 'A'); }

std::string in_quotes(std::string_view text) {
  constexpr std::string_view hex_digits = "0123456789abcdef";
  std::size_t shown = 200;
  while (shown > 0 && shown < text.size() && continues_utf8_character(text[shown])) --shown;
  std::string quoted = "\"";
  for (const char letter : text.substr(0, shown)) {
    const auto code = static_cast<unsigned char>(letter);
    if (code < 0x20 || code == 0x7f) {
      quoted += {'\\', 'x', hex_digits[code / 16], hex_digits[code % 16]};
    } else {
      quoted += letter;
    }
  }
  return quoted + (shown < text.size() ? "...\"" : "\"");
}

}  // namespace tilery::detail
