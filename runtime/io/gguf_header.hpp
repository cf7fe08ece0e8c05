// The part of a GGUF file before its tensors' data.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/io/file.hpp"
#include "runtime/io/gguf.hpp"

namespace tilery::detail {

struct GgufEntry {
  std::string name;
  std::vector<std::int64_t> shape{};  ///< The outermost dim first.
  std::uint32_t type = 0;
  std::uint64_t offset = 0;  ///< From the start of the data.
};

struct GgufHeader {
  std::map<std::string, GgufValue> metadata;
  std::vector<GgufEntry> entries;
  std::size_t bytes = 0;  ///< Without the padding that follows.
};

/// Each count is held against a limit, and against the bytes that are left, before anything is allocated for it.
[[nodiscard]] GgufHeader parse_gguf_header(std::string_view bytes);

/// The arrays may share the bytes of `file`. Later errors of the result start with `name`, and those of this call do
/// not.
[[nodiscard]] GgufFile decode_gguf(const FileBytes& file, const std::string& name);

}  // namespace tilery::detail
