#pragma once

#include <cstdint>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "runtime/array/argument.hpp"
#include "runtime/io/tensor_files.hpp"
#include "runtime/source/signature.hpp"

namespace tilery::detail {

struct ProgramInputs {
  Signature signature{};
  std::vector<KernelArgument> arguments{};
  std::map<std::string, std::int64_t> dims{};  ///< The value of each dynamic extent.
};

/// Reads the "inputs" and "dims" of a program, and takes each argument from `data` or generates it, within
/// `memory` bytes.
[[nodiscard]] ProgramInputs read_inputs(const nlohmann::json& program, const TensorFile& data, std::int64_t memory);

}  // namespace tilery::detail
