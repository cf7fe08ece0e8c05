#include "runtime/cli/disassemble.hpp"

#include <array>
#include <cstdio>
#include <memory>
#include <optional>
#include <string_view>

#include "dsl/error.hpp"

namespace tilery::cli {
namespace {

struct FileCloser {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

std::optional<std::string> listing_by_objdump(std::span<const std::uint8_t> code) {
  // objdump seeks in its input, so a pipe will not do. It inherits this file, which has no name to clean up.
  const std::unique_ptr<std::FILE, FileCloser> input(std::tmpfile());
  if (!input || std::fwrite(code.data(), 1, code.size(), input.get()) != code.size() || std::fflush(input.get()) != 0) {
    return std::nullopt;
  }
  const std::string command = detail::message(
      "objdump -D -b binary -m i386:x86-64 -M intel --insn-width=12 /dev/fd/{} 2>/dev/null", fileno(input.get()));
  std::FILE* pipe = popen(command.c_str(), "r");
  if (pipe == nullptr) return std::nullopt;
  std::string listing;
  std::array<char, 4096> chunk;
  while (const std::size_t count = std::fread(chunk.data(), 1, chunk.size(), pipe)) listing.append(chunk.data(), count);
  constexpr std::string_view end_of_heading = ">:\n";
  const std::size_t heading = listing.find(end_of_heading);
  if (pclose(pipe) != 0 || heading == std::string::npos) return std::nullopt;
  return listing.substr(heading + end_of_heading.size());
}

std::string listing_in_hex(std::span<const std::uint8_t> code) {
  std::string listing = "  (bytes only: install binutils, whose objdump disassembles them)";
  for (std::size_t i = 0; i < code.size(); ++i) {
    std::array<char, 4> digits;
    std::snprintf(digits.data(), digits.size(), " %02x", code[i]);
    listing.append(i % 32 == 0 ? "\n " : "").append(digits.data());
  }
  return listing + "\n";
}

}  // namespace

std::string disassemble(std::span<const std::uint8_t> code) {
  const std::optional<std::string> listing = listing_by_objdump(code);
  return listing ? *listing : listing_in_hex(code);
}

}  // namespace tilery::cli
