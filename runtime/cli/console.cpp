#include "runtime/cli/console.hpp"

#include <cerrno>
#include <cstdio>
#include <system_error>

#include "dsl/error.hpp"

namespace tilery::cli {

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0) return;
  throw Error("cannot write to standard output: {}", std::generic_category().message(errno));
}

void print_error(std::string_view text) {
  std::string shown = printable(text, "\n");
  for (std::size_t at = 0; (at = shown.find('\n', at)) != std::string::npos;) shown.insert(++at, "  ");
  std::fprintf(stderr, "tilery: %s\n", shown.c_str());
}

std::string printable(std::string_view text, std::string_view kept) {
  constexpr std::string_view hex_digits = "0123456789abcdef";
  std::string shown;
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    if ((code >= 0x20 && code != 0x7f) || kept.find(letter) != std::string_view::npos) {
      shown += letter;
    } else {
      shown += {'\\', 'x', hex_digits[code / 16], hex_digits[code % 16]};
    }
  }
  return shown;
}

}  // namespace tilery::cli
