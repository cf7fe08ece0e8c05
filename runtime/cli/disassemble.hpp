#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace tilery::cli {

/// x86-64 code in Intel syntax, by binutils' objdump. Without that it gives the bytes in hex, and says why.
[[nodiscard]] std::string disassemble(std::span<const std::uint8_t> code);

}  // namespace tilery::cli
