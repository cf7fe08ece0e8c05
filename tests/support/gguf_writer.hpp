// Writes GGUF files, and damaged ones too.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "runtime/io/gguf.hpp"

template <class Number>
std::string little_endian(Number number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

struct GgufWriter {
  struct Tensor {
    std::uint32_t type;               ///< ggml's number
    std::vector<std::int64_t> shape;  ///< In values, with the outermost dim first.
    std::string data;
    std::int64_t shift = 0;  ///< Is added to the offset that the header gives.
  };

  /// `array` is f32, f16 or bf16, or holds blocks of `q8_0`.
  void add(const std::string& name, const tilery::Array& array);

  /// The last tensor has no padding.
  [[nodiscard]] std::string bytes() const;

  std::uint32_t version = 3;
  std::size_t alignment = 32;  ///< The metadata must say so too.
  std::map<std::string, tilery::GgufValue> metadata{};
  std::map<std::string, std::string> raw_metadata{};  ///< The bytes of a type and a value.
  std::map<std::string, Tensor> tensors{};
};
