// The reference for each block format, one value at a time.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "dsl/quantized.hpp"

namespace tilery::detail {

/// A value of a block is `scale * code + min`, with one rounding.
struct BlockTerms {
  float scale;
  int code;
  std::optional<float> min{};

  [[nodiscard]] float value() const { return scale * static_cast<float>(code) + min.value_or(-0.0F); }
};

struct FormatRule {
  std::string_view name;
  BlockTerms (*read)(const std::uint8_t* block, int position);
  void (*write)(std::span<const float> values, std::uint8_t* block) = nullptr;

  [[nodiscard]] BlockSize size() const { return *find_block_size(name); }
};

[[nodiscard]] const FormatRule& format_rule(std::string_view name);

}  // namespace tilery::detail
