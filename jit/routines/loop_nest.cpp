#include "jit/routines/loop_nest.hpp"

#include <algorithm>

namespace tilery::detail::routines {
namespace {

// About 3 µs of copying, against the 0.5 µs that it takes to bring in another core.
constexpr std::int64_t least_cost_of_a_part = 64 << 10;
constexpr std::int64_t parts_per_core = 4;

// Cores that share a line should not share its cache lines.
constexpr std::int64_t least_cost_of_a_line = 512;

void advance(Offsets& offsets, const Loop& loop, std::int64_t steps) {
  for (std::size_t operand = 0; operand < offsets.size(); ++operand) offsets[operand] += steps * loop.strides[operand];
}

}  // namespace

void LoopNest::add(std::int64_t extent, const Offsets& strides, bool ordered) {
  iterations_ *= extent;
  if (extent <= 1) return;
  Loop loop{extent, strides, ordered};
  if (depth_ > 0 && !ordered && !loops_[depth_ - 1].ordered) {
    Offsets whole_loop{};
    advance(whole_loop, loop, extent);
    if (whole_loop == loops_[depth_ - 1].strides) loop.extent *= loops_[--depth_].extent;
  }
  loops_[depth_++] = loop;
}

void LoopNest::run(Core& core, std::int64_t cost, LineBody body) const {
  if (iterations_ == 0) return;
  cost = std::max<std::int64_t>(cost, 1);
  std::int64_t parts = iterations_ / std::max<std::int64_t>(least_cost_of_a_part / cost, 1);
  const int cores = parts > 1 ? core.available() : 1;
  parts = std::min(parts, cores * parts_per_core);
  const int split = cores > 1 ? loop_to_split(parts) : -1;
  if (split < 0) return run_here(core, {}, body);

  const Loop& whole = loops_[split];
  const std::int64_t shortest = split == depth_ - 1 ? std::max<std::int64_t>(least_cost_of_a_line / cost, 1) : 1;
  parts = std::clamp<std::int64_t>(whole.extent / shortest, 1, parts);
  const auto start_of = [&](std::int64_t part) {
    return whole.extent / parts * part + std::min(part, whole.extent % parts);
  };
  core.for_each(parts, [&](Core& member, std::int64_t part) {
    LoopNest piece = *this;
    piece.loops_[split].extent = start_of(part + 1) - start_of(part);
    Offsets start{};
    advance(start, whole, start_of(part));
    piece.run_here(member, start, body);
  });
}

// The outermost loop that is long enough, or else the longest.
int LoopNest::loop_to_split(std::int64_t parts) const {
  int longest = -1;
  for (int level = 0; level < depth_; ++level) {
    if (loops_[level].ordered) continue;
    if (loops_[level].extent >= parts) return level;
    if (longest < 0 || loops_[level].extent > loops_[longest].extent) longest = level;
  }
  return longest;
}

void LoopNest::run_here(Core& core, Offsets start, LineBody body) const {
  if (depth_ == 0) return body(core, start, Loop{1, {}, false});
  std::array<std::int64_t, max_step_rank> counters{};
  while (true) {
    body(core, start, loops_[depth_ - 1]);
    int level = depth_ - 2;
    for (; level >= 0 && ++counters[level] == loops_[level].extent; --level) {
      advance(start, loops_[level], 1 - counters[level]);
      counters[level] = 0;
    }
    if (level < 0) return;
    advance(start, loops_[level], 1);
  }
}

}  // namespace tilery::detail::routines
