#include "tests/fuzz/reader.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  return try_reader(data, size, [&](const auto& file) {
    const auto tensors = decode_safetensors(file);
    for (const auto& [name, array] : tensors.arrays) check_loaded(array, size);
  });
}
