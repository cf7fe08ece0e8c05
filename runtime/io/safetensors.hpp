#pragma once

#include <map>
#include <string>

#include "../array/array.hpp"

namespace tilery {

/// Reads each tensor of a safetensors file. A path that ends in ".json", such as model.safetensors.index.json, is the
/// index of a model in several files, and gives each tensor that it lists.
///
/// Dtypes that Tilery lacks are converted, and large files are mapped, as in `load_npy`. FP8 becomes bf16. A tensor of
/// any other dtype is left out, with a warning.
[[nodiscard]] std::map<std::string, Array> load_safetensors(const std::string& path);

/// Writes a safetensors file, wholly or not at all. Each tensor in it is aligned to its element type.
void save_safetensors(const std::string& path, const std::map<std::string, Array>& arrays);

}  // namespace tilery
