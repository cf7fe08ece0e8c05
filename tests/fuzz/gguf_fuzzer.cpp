#include "runtime/io/gguf_header.hpp"
#include "tests/fuzz/reader.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  return try_reader(data, size, [&](const auto& bytes) {
    const tilery::GgufFile file = decode_gguf(bytes, "input");
    for (const std::string& name : file.tensor_names()) check_loaded(file.tensor(name).array, size);
  });
}
