#pragma once

#include <string_view>

#include "dsl/builder.hpp"
#include "runtime/cases/program/names.hpp"

namespace tilery::detail {

/// Whether a letter may be part of a name in an expression. A name does not start with a digit.
[[nodiscard]] bool is_name_letter(char letter);

/// Reads an integer expression such as "min(64, rows - 64 * i)". It adds a check for each divisor that may be 0.
[[nodiscard]] Expr read_expression(std::string_view text, const Names<Extent>& names, Builder& builder, Location where);

}  // namespace tilery::detail
