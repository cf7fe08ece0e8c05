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

/// The arrays may share the bytes of `file`.
[[nodiscard]] Array decode_npy(const FileBytes& file);
[[nodiscard]] std::map<std::string, Array> decode_safetensors(const FileBytes& file);

/// A type that files hold and Tilery lacks, if any.
enum class ForeignType { none, f64, i16, u16, u32, u64 };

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
