// The limits of this machine, measured, and how near to them a piece of work comes.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace tilery::detail {

struct PeakLoop;

struct MemoryLevel {
  std::string_view name;
  double capacity_bytes;    ///< Of all the cores together.
  double bytes_per_second;  ///< The faster of reading and copying. A copied byte counts twice.
};

/// From the L1 cache to main memory.
template <class Entry>
using ByLevel = std::array<Entry, 4>;

/// The name of the peak of vector steps: f32 multiply-adds, as wide as the CPU has them.
inline constexpr const char* float_peak = "vector steps";

struct Roofline {
  /// The nearest level that holds so many bytes.
  [[nodiscard]] std::size_t level_for(std::int64_t working_set) const;

  int cores = 1;
  std::map<std::string, double> peaks{};  ///< Operations per second, for `float_peak` and each kind of product.
  ByLevel<MemoryLevel> levels{};
};

/// Takes some tenths of a second, in which the machine should be idle. Its only peak is `float_peak`.
[[nodiscard]] Roofline measure_roofline(int cores);

/// Adds the peak of a kind of product under its name, unless it is there.
void measure_peak(Roofline& roofline, const PeakLoop& loop);

struct Work {
  double operations = 0;
  double bytes = 0;
  double seconds = 0;
  std::int64_t calls = 1;
  double call_seconds = 0;  ///< The mean time from the start of a call to its end. Calls may run side by side.
  std::string peak = float_peak;
  ByLevel<double> sources{1};  ///< The share of the bytes that each level is the nearest to hold.
};

inline constexpr std::string_view overhead_bound = "overhead";

struct RooflineShare {
  double share = 0;        ///< The least time that the limits allow, over the time taken.
  std::string_view bound;  ///< "compute", the name of a level, or `overhead_bound`.
};

/// Bytes pass through the level that holds them and all nearer ones. A level that they came faster than cannot have
/// been their source, and sets no limit.
[[nodiscard]] RooflineShare place_on_roofline(const Work& work, const Roofline& roofline);

}  // namespace tilery::detail
