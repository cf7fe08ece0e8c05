// The ops of a program file that only the DSL's syntax spells: views, stores, checks and integers.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string_view>
#include <vector>

#include "runtime/cases/program/argument_reader.hpp"

namespace tilery::detail {

/// Traces an op from its "args".
using SyntaxOp = std::vector<TracedValue> (*)(const ArgumentReader& reader, const nlohmann::json& args);

/// The op of that name, or null.
[[nodiscard]] SyntaxOp find_syntax_op(std::string_view name);

}  // namespace tilery::detail
