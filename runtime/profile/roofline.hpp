// The limits of this machine, measured, and how near to them a piece of work comes.
#pragma once

#include <array>
#include <string_view>

namespace tilery::detail {

struct MemoryLevel {
  std::string_view name;
  double capacity_bytes;    ///< Of all the cores together.
  double bytes_per_second;  ///< The faster of reading and copying. A copied byte counts twice.
};

struct Roofline {
  int cores = 1;
  double float_ops_per_second = 0;      ///< f32 multiply-adds, at two operations each.
  double integer_ops_per_second = 0;    ///< Likewise for int8, without dot-product instructions.
  std::array<MemoryLevel, 4> levels{};  ///< From the L1 cache to main memory.
};

/// Takes some tenths of a second, in which the machine should be idle.
[[nodiscard]] Roofline measure_roofline(int cores);

struct Work {
  double operations = 0;
  double bytes = 0;
  double seconds = 0;
  bool integer = false;
  double footprint_bytes = 0;  ///< All that the kernel touches, which decides what can stay in a cache.
};

struct RooflineShare {
  double share = 0;        ///< The least time that the limits allow, over the time taken.
  std::string_view bound;  ///< "compute", or the name of a level.
};

/// The bytes are taken to come from the nearest level that holds the footprint, or from a nearer one if they came
/// faster than that level could give them.
[[nodiscard]] RooflineShare place_on_roofline(const Work& work, const Roofline& roofline);

}  // namespace tilery::detail
