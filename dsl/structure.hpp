// The nodes of a graph that are not ops of the user's: memory, run-time checks and control flow.
#pragma once

#include "signature.hpp"

namespace tilery::detail {

inline constexpr OpParameter empty_parameters[] = {{"shape", Takes::extents}, {"dtype", Takes::dtype}};
/// New memory with undefined contents.
inline constexpr OpSignature empty_op{.name = "empty", .parameters = empty_parameters};

inline constexpr OpParameter store_parameters[] = {{"x"},
                                                   {"offsets", Takes::extents},
                                                   {"shape", Takes::extents},
                                                   {"dropped", Takes::integers},
                                                   {"steps", Takes::integers, "[]"},
                                                   {"value"}};

/// What a box of `x` holds now, where `x` is memory or a value. `offsets` and `shape` have an entry for each dim of
/// `x`, and so has `steps` unless all are 1; the `dropped` dims have extent 1 and are not in the result. Earlier checks
/// keep the box inside `x`, unless it is empty: then its offsets may be anything.
inline constexpr OpSignature window_op{.name = "window", .parameters = std::span(store_parameters).first(5)};

/// Writes such a box of the memory `x`. `value` has its dtype, and broadcasts to the box without its dropped dims.
inline constexpr OpSignature store_op{.name = "store", .parameters = store_parameters};

inline constexpr OpParameter x_parameter[] = {{"x"}};
/// Defines one symbol: the only element of `x`.
inline constexpr OpSignature item_op{.name = "item", .parameters = x_parameter};

inline constexpr OpParameter check_parameters[] = {
    {"condition", Takes::extent}, {"message", Takes::word}, {"values", Takes::extents}};
/// An error unless `condition` is true. The `values` fill the `{}` of `message`. The conditions of the ops' own rules
/// stand before each op as such nodes, so an op may assume that its extents agree.
inline constexpr OpSignature check_op{.name = "check", .parameters = check_parameters};

inline constexpr OpParameter loop_parameters[] = {
    {"trips", Takes::extent},  {"index", Takes::extent},    {"name", Takes::word},   {"unroll", Takes::integers},
    {"parallel", Takes::flag}, {"tensors", Takes::tensors}, {"ints", Takes::extents}};
/// Runs its block `trips` times, if that is positive. The block's first integer parameter counts from 0, and `index` is
/// the user's index in terms of it. Its other parameters are the carried variables, which start as `tensors` and `ints`
/// and then take the yields. The results and symbols are their last values.
inline constexpr OpSignature loop_op{.name = "loop", .parameters = loop_parameters};

inline constexpr OpParameter cond_parameters[] = {{"predicate", Takes::extent}};
/// Runs its first block if `predicate` is true, or else its second. The results and symbols are that block's yields.
/// An extent of a result that differs between the blocks is one of the symbols.
inline constexpr OpSignature cond_op{.name = "cond", .parameters = cond_parameters};

}  // namespace tilery::detail
