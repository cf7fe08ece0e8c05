// What the npy and safetensors formats have in common, and their readers on bytes in memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/array/array.hpp"
#include "runtime/io/file.hpp"

namespace tilery::detail {

/// The tensors of a safetensors file.
struct TensorFile {
  /// Null if there is no such tensor. Throws if there is one that could not be read.
  [[nodiscard]] const Array* find(const std::string& name) const;

  std::map<std::string, Array> arrays{};
  std::map<std::string, std::string> unreadable{};  ///< For each tensor of an unknown dtype, a message that says so.
};

/// The arrays may share the bytes of `file`.
[[nodiscard]] Array decode_npy(const FileBytes& file);
[[nodiscard]] TensorFile decode_safetensors(const FileBytes& file);

/// Errors name the file.
[[nodiscard]] TensorFile read_safetensors(const std::string& path);

/// Throws if the bytes start as those of a format that people mistake for ours, and names it.
void refuse_other_formats(std::string_view bytes);

/// A type that files hold and Tilery lacks, if any.
enum class ForeignType { none, f64, i16, u16, u32, u64, f8_e4m3, f8_e5m2 };

/// A row-major tensor as it lies in a file.
struct StoredTensor {
  DType dtype = f32;  ///< Of the array to make. Ignored if the type is foreign.
  ForeignType foreign = ForeignType::none;
  bool big_endian = false;
  std::vector<std::int64_t> shape{};
};

/// The array for the bytes [begin, end) of `file`, which must be just as many as `tensor` takes. It shares them if they
/// are aligned and need no conversion.
[[nodiscard]] Array decode_elements(const StoredTensor& tensor, const FileBytes& file, std::size_t begin,
                                    std::size_t end);

/// The unsigned number whose bytes these are, lowest first.
[[nodiscard]] std::uint64_t from_little_endian(std::string_view bytes);
[[nodiscard]] std::string to_little_endian(std::uint64_t number, int bytes);

/// The elements of a contiguous array.
[[nodiscard]] std::string_view bytes_of(const Array& array);

}  // namespace tilery::detail
