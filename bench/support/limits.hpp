// What the hardware allows, as contenders, so that each limit is measured in turns with the work that it bounds.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "bench/support/race.hpp"

namespace tilery::bench {

inline constexpr std::string_view fma_peak_name = "FMA peak";
inline constexpr std::string_view vpmaddwd_peak_name = "vpmaddwd peak";
inline constexpr std::string_view read_bandwidth_name = "read bandwidth";
inline constexpr std::string_view copy_bandwidth_name = "copy bandwidth";

/// Independent multiply-adds in registers, as wide as the CPU has them. Each counts as two operations.
/// Nothing without AVX2, or in a build without xbyak.
[[nodiscard]] std::optional<Contender> fma_peak(int cores);

/// Likewise for `vpmaddwd` with `vpaddd`, which is the fastest exact way to multiply bytes on plain AVX2.
[[nodiscard]] std::optional<Contender> vpmaddwd_peak(int cores);

/// Reads a buffer of that size, on huge pages where the OS grants them. Its work is in bytes.
[[nodiscard]] Contender read_bandwidth(std::size_t bytes, int cores);

/// Copies one half of a buffer of that size to the other. Its work is the bytes read plus those written.
[[nodiscard]] Contender copy_bandwidth(std::size_t bytes, int cores);

}  // namespace tilery::bench
