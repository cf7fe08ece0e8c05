#include "jit/vector/script.hpp"

#include "jit/support/prefetch_lines.hpp"

namespace tilery::detail::lanes {

void Script::play(std::int64_t iterations) const {
  constexpr std::uintptr_t fetch_distance = 4;
  const SmallBuffer<Cursor, 4 * usual_operands> cursors(streams_.size());
  for (std::uintptr_t iteration = 0; iteration < static_cast<std::uintptr_t>(iterations); ++iteration) {
    for (const Fetch& fetch : fetches_) {
      prefetch_lines(fetch.address + (iteration + fetch_distance) * fetch.advance, 1, fetch.advance, fetch.bytes);
    }
    std::size_t stream = 0, reset = 0;
    for (const Run& run : runs_) {
      for (; reset < run.resets_end; ++reset) {
        reset_words(*resets_[reset].fold, resets_[reset].words, resets_[reset].count);
      }
      Cursor* const own = cursors.data() + stream;
      for (; stream < run.streams_end; ++stream) {
        const auto& [first, advance] = streams_[stream];
        cursors[stream] = {first.address + iteration * advance, first.outer_stride, first.inner_stride};
      }
      if (const Fault fault = run.code->run(own, run.outer_count, run.inner_count)) throw_fault(fault);
    }
  }
}

}  // namespace tilery::detail::lanes
