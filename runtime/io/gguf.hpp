#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "../array/array.hpp"

namespace tilery {

namespace detail {
struct GgufContents;
}  // namespace detail

/// Integers of every width are `std::int64_t`, and floats `double`. A list of bools is one of integers.
using GgufValue = std::variant<bool, std::int64_t, double, std::string, std::vector<std::int64_t>, std::vector<double>,
                               std::vector<std::string>>;

struct GgufTensor {
  Array array;                      ///< Read-only. In a block format it is u8, and its last dim counts bytes.
  std::string format;               ///< A block format such as "q4_0", or else the name of the array's dtype.
  std::vector<std::int64_t> shape;  ///< In values, with the outermost dim first, which the file lists last.
};

/// What a GGUF file holds. Copies share it.
class GgufFile {
 public:
  explicit GgufFile(std::shared_ptr<const detail::GgufContents> contents) : contents_(std::move(contents)) {}

  [[nodiscard]] const std::map<std::string, GgufValue>& metadata() const;

  /// Sorted, and with those of the tensors that Tilery cannot read.
  [[nodiscard]] std::vector<std::string> tensor_names() const;

  /// Throws if there is no such tensor, or if Tilery lacks its type.
  [[nodiscard]] GgufTensor tensor(const std::string& name) const;

 private:
  std::shared_ptr<const detail::GgufContents> contents_;
};

/// Maps a GGUF file of version 2 or 3. Its arrays keep the mapping alive.
[[nodiscard]] GgufFile load_gguf(const std::string& path);

}  // namespace tilery
