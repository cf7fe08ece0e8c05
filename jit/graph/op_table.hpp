#pragma once

#include <span>
#include <string_view>

#include "dsl/signature.hpp"

namespace tilery::detail {

/// Every op that a user can call, primitive or of the library.
[[nodiscard]] std::span<const OpSignature* const> all_ops();

/// The op of that name, or null.
[[nodiscard]] const OpSignature* find_op(std::string_view name);

}  // namespace tilery::detail
