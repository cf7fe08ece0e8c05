#include "jit/backends/portable/vector_executor.hpp"

#include <algorithm>

#include "jit/backends/portable/vector_listing.hpp"
#include "jit/support/small_buffer.hpp"

namespace tilery::detail::lanes {
namespace {

constexpr std::size_t usual_frame_words = 16 * strip_lanes;

class HighwayLoop final : public CompiledLoop {
 public:
  explicit HighwayLoop(const Loop& loop)
      : listing_(make_listing(loop)), streams_(loop.inner_strides.size()), constants_(listing_.constants.size()) {
    std::copy(listing_.constants.begin(), listing_.constants.end(), constants_.data());
  }

  Fault run(Cursor* cursors, std::int64_t outer_count, std::int64_t inner_count) const override {
    const SmallBuffer<std::uint32_t, usual_frame_words> frame(listing_.frame_words);
    const SmallBuffer<Base, 64> bases(first_stream_base + streams_);
    const std::int64_t pitch = std::min<std::int64_t>(strip_lanes, (inner_count + group_lanes - 1) & -group_lanes);
    bases[constant_base] = {constants_.data(), 0};
    bases[invariant_base] = {frame.data(), 0};
    bases[outer_base] = {frame.data(), group_lanes};
    bases[strip_base] = {frame.data(), pitch};
    // Partial results that each outer step updates must be stored before the next one loads them.
    const bool accumulates = std::any_of(listing_.stored_streams.begin(), listing_.stored_streams.end(),
                                         [&](int stream) { return cursors[stream].outer_stride == 0; });
    const int most_rows = accumulates ? 1 : strip_lanes / static_cast<int>(pitch);
    Lookahead ahead;
    Strip strip{.bases = bases.data(), .cursors = cursors, .ahead = &ahead};
    run_all(listing_.invariant, strip);
    for (; strip.outer < outer_count && strip.fault == nullptr; strip.outer += most_rows) {
      strip.rows = static_cast<int>(std::min<std::int64_t>(most_rows, outer_count - strip.outer));
      run_inner_loop(strip, inner_count);
    }
    return strip.fault;
  }

 private:
  static void run_all(const Instructions& instructions, Strip& strip) {
    for (const Instruction& instruction : instructions) instruction.run(instruction, strip);
  }

  /// The rows of a strip are taken to be adjacent. If they are not, the fetches are merely of no use.
  void aim_lookahead(const Strip& strip) const {
    Lookahead& ahead = *strip.ahead;
    ahead.count = 0;
    for (const Node& node : listing_.prefetches) {
      const auto first = reinterpret_cast<std::uintptr_t>(strip.first_element<std::byte>(node.stream, 0));
      const int bytes = element_bytes(node.format);
      ahead.streams[ahead.count++] = {first + std::uintptr_t{node.immediate} * bytes, group_lanes * bytes};
    }
  }

  void run_inner_loop(Strip& strip, std::int64_t count) const {
    strip.count = 1;
    run_all(listing_.outer, strip);
    for (; strip.position < count; strip.position += strip.count) {
      strip.count = static_cast<int>(std::min<std::int64_t>(strip_lanes, count - strip.position));
      if (strip.count >= 4 * group_lanes) strip.count &= -group_lanes;  // Whole groups are faster.
      for (const int stream : listing_.in_place_streams) {
        strip.bases[first_stream_base + stream] = {strip.first_element<std::uint32_t>(stream, 0),
                                                   strip.cursors[stream].outer_stride / 4};
      }
      aim_lookahead(strip);
      const bool fits_memory = listing_.accumulates ? strip.count % lanes_ == 0 : strip.count >= lanes_;
      run_all(fits_memory ? listing_.body : listing_.tail, strip);
    }
    strip.position = 0;
    run_all(listing_.finish, strip);
  }

  Listing listing_;
  int lanes_ = lanes_of_a_vector();
  std::size_t streams_;
  SmallBuffer<std::uint32_t, 16> constants_;  ///< An aligned copy.
};

}  // namespace

std::unique_ptr<const CompiledLoop> compile_for_highway(const Loop& loop) {
  return std::make_unique<HighwayLoop>(loop);
}

}  // namespace tilery::detail::lanes
