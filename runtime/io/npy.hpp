#pragma once

#include <string>

#include "../array/array.hpp"

namespace tilery {

/// Reads a NumPy file of format 1 to 3, in either byte order and either index order, as a row-major array. float64 is
/// rounded to f32, and int16, uint16, uint32 and uint64 become i32 or i64. A large file is mapped where it needs no
/// conversion: do not truncate or overwrite it in place while the array lives. Stores never reach the file.
[[nodiscard]] Array load_npy(const std::string& path);

/// Writes a NumPy file, wholly or not at all. NumPy has no bf16, so that is saved as float32.
void save_npy(const std::string& path, const Array& array);

}  // namespace tilery
