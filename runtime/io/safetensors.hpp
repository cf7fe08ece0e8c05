#pragma once

#include <map>
#include <string>

#include "../array/array.hpp"

namespace tilery {

/// Reads each tensor of a safetensors file. Dtypes that Tilery lacks are converted, and large files are mapped, as in
/// `load_npy`.
[[nodiscard]] std::map<std::string, Array> load_safetensors(const std::string& path);

/// Writes a safetensors file, wholly or not at all. Each tensor in it is aligned to its element type.
void save_safetensors(const std::string& path, const std::map<std::string, Array>& arrays);

}  // namespace tilery
