// Loads and traces a program file. It does not run it, as a valid program may loop for any length of time.

#include <nlohmann/json.hpp>

#include "runtime/cases/case.hpp"
#include "runtime/io/json.hpp"
#include "runtime/source/tracing.hpp"
#include "tests/fuzz/reader.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace tilery;
  using namespace tilery::detail;
  return try_reader(data, size, [&](const FileBytes& bytes) {
    const ProgramFile file{"program.json", std::make_shared<const nlohmann::json>(parse_json(bytes.text()))};
    static_cast<void>(file.expected_error());
    const Case loaded = make_case(file, {.arrays = {{"stored", Array::zeros({3, 4})}}}, /*memory=*/1 << 16);
    static_cast<void>(trace_kernel(loaded.source, loaded.arguments));
  });
}
