// What the reader and the writer of program files agree on.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string_view>
#include <utility>

#include "dsl/graph.hpp"

namespace tilery::detail {

inline constexpr std::int64_t program_version = 1;
inline constexpr std::string_view program_file_name = "program.json";
inline constexpr std::string_view data_file_name = "data.safetensors";

inline constexpr std::size_t max_program_ops = 1'000'000;
inline constexpr std::size_t max_program_inputs = 65'536;
inline constexpr std::size_t max_program_nesting = 64;
inline constexpr std::size_t max_expression_nesting = 64;
inline constexpr std::size_t max_expression_terms = 4096;

/// The values of an input's "role". A constant has a key of its own.
inline constexpr std::array<std::pair<std::string_view, Role>, 4> role_names = {
    {{"input", Role::input}, {"output", Role::output}, {"inout", Role::inout}, {"scalar", Role::scalar}}};

/// The numbers that JSON lacks.
inline constexpr std::array<std::pair<std::string_view, double>, 3> special_numbers = {
    {{"inf", std::numeric_limits<double>::infinity()},
     {"-inf", -std::numeric_limits<double>::infinity()},
     {"nan", std::numeric_limits<double>::quiet_NaN()}}};

}  // namespace tilery::detail
