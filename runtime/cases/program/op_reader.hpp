#pragma once

#include <nlohmann/json_fwd.hpp>

#include "runtime/cases/program/argument_reader.hpp"

namespace tilery::detail {

/// Traces the "ops" of a program, as the same calls in C++ would, and defines their results in `reader`. An error
/// starts with the op's source line if it has one, or else with its place in the file, such as "ops[2].body.ops[0]".
void trace_ops(const nlohmann::json& program, ArgumentReader& reader);

}  // namespace tilery::detail
