#include "tests/fuzz/reader.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  return try_reader(data, size, [&](const auto& file) { check_loaded(decode_npy(file), size); });
}
