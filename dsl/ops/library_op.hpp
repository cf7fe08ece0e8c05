#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "../apply.hpp"

namespace tilery::detail {

constexpr OpSignature library_op(std::string_view name, std::span<const OpParameter> parameters,
                                 std::vector<Tensor> (*body)(const Arguments&), std::string_view summary) {
  return {.name = name, .kind = OpKind::library, .parameters = parameters, .body = body, .summary = summary};
}

constexpr OpParameter optional_parameter(std::string_view name, Takes takes = Takes::tensor) {
  return {name, takes, "null"};
}

}  // namespace tilery::detail
