#include "jit/portable/vector_executor.hpp"

#include <algorithm>
#include <cstring>
#include <functional>
#include <numeric>
#include <utility>

#include "jit/portable/vector_instructions.hpp"
#include "jit/vector/slot_pool.hpp"
#include "jit/vector/small_buffer.hpp"

namespace tilery::detail::lanes {
namespace {

/// Long enough to hide the cost of a call, and short enough that several values stay in the L1 cache.
constexpr int strip_lanes = 512;
constexpr std::size_t usual_frame_words = 16 * strip_lanes;

/// The three in the middle are all the frame, with the row pitches of their kinds of value.
enum BaseIndex { constant_base, invariant_base, outer_base, strip_base, first_stream_base };

void run_cursor_word(const Instruction& instruction, Strip& strip) {
  std::uint32_t word = 0;
  const auto* const cursor = reinterpret_cast<const std::byte*>(strip.cursors + instruction.node.stream);
  std::memcpy(&word, cursor + instruction.node.immediate, sizeof word);
  std::fill_n(strip.words(instruction.result, 0), group_lanes, word);
}

void run_outer_position(const Instruction& instruction, Strip& strip) {
  for (int row = 0; row < strip.rows; ++row) {
    std::fill_n(strip.words(instruction.result, row), group_lanes, static_cast<std::uint32_t>(strip.outer + row));
  }
}

void run_inner_position(const Instruction& instruction, Strip& strip) {
  for (int row = 0; row < strip.rows; ++row) {
    for (int lane = 0; lane < strip.count; lane += group_lanes) {
      std::uint32_t* const group = strip.words(instruction.result, row) + lane;
      std::iota(group, group + group_lanes, static_cast<std::uint32_t>(strip.position + lane));
    }
  }
}

void run_call(const Instruction& instruction, Strip& strip) {
  const LaneFunction& function = function_of(instruction.node);
  for (int row = 0; row < strip.rows; ++row) {
    std::uint32_t* const results = strip.words(instruction.result, row);
    for (int lane = 0; lane < strip.count && strip.fault == nullptr; lane += group_lanes) {
      const auto argument = [&](int position) {
        return strip.words(instruction.arguments[position], row) + lane * instruction.arguments[position].per_lane;
      };
      const int count = std::min(group_lanes, strip.count - lane);
      if (function.skips_zeros && std::accumulate(argument(0), argument(0) + group_lanes, 0U, std::bit_or{}) == 0)
        continue;
      strip.fault = function.run(argument(0), argument(1), argument(2), argument(3), results + lane, count);
    }
    if (instruction.result.per_lane == 0) std::fill_n(results + 1, group_lanes - 1, results[0]);
  }
}

Instruction::Function function_for(const Node& node, const Loop& loop) {
  switch (node.op) {
    case Op::load:
    case Op::store: return memory_function(node, loop.inner_strides[node.stream]);
    case Op::call: return run_call;
    case Op::cursor_word: return run_cursor_word;
    case Op::inner_position: return run_inner_position;
    case Op::outer_position: return run_outer_position;
    default: return arithmetic_function(node);
  }
}

using Instructions = std::vector<Instruction>;

/// A loop as lists of instructions.
struct Listing {
  Instructions invariant{}, outer{}, finish{};
  Instructions body{};  ///< For whole groups. It reads and writes adjacent words where they lie.
  Instructions tail{};  ///< For any count.
  std::vector<int> in_place_streams{}, stored_streams{};
  std::vector<std::uint32_t> constants{};
  int frame_words = 0;
};

/// Gives each value its place. The frame holds the values of one group first, and then the strips.
class Translator {
 public:
  explicit Translator(const Loop& loop) : loop_(loop), last_uses_(loop.last_uses()), registers_(loop.nodes.size()) {}

  Listing run() && {
    for (int id = 0; id < loop_.size(); ++id) {
      const Node& node = loop_.nodes[id];
      if (node.op == Op::store) listing_.stored_streams.push_back(node.stream);
      if (node.op == Op::constant) {
        registers_[id] = {constant_base, static_cast<int>(listing_.constants.size())};
        listing_.constants.insert(listing_.constants.end(), group_lanes, node.immediate);
      } else if (id < loop_.body_begin || node.op == Op::reduce) {
        add_uniform(id);
      }
    }
    listing_.body = translate_body(true);
    listing_.tail = translate_body(false);
    return std::move(listing_);
  }

 private:
  [[nodiscard]] Instruction instruction_for(int id) const {
    const Node& node = loop_.nodes[id];
    Instruction instruction{function_for(node, loop_), node, registers_[id]};
    for (int position = 0; position < node.arity(); ++position) {
      instruction.arguments[position] = registers_[node.arguments[position]];
    }
    return instruction;
  }

  void add_uniform(int id) {
    const bool is_invariant = id < loop_.outer_begin;
    registers_[id] = {is_invariant ? invariant_base : outer_base, strips_begin_};
    listing_.frame_words = strips_begin_ += is_invariant ? group_lanes : strip_lanes;
    if (id >= loop_.body_begin) {
      listing_.finish.push_back({finishing_function(loop_.nodes[id]), loop_.nodes[id], registers_[id]});
    } else {
      (is_invariant ? listing_.invariant : listing_.outer).push_back(instruction_for(id));
    }
  }

  [[nodiscard]] bool accesses_adjacent_words(int id, Op op) const {
    const Node& node = loop_.nodes[id];
    return node.op == op && node.format == Format::word && loop_.inner_strides[node.stream] == Stride::unit;
  }

  Register in_place(int access) {
    listing_.in_place_streams.push_back(loop_.nodes[access].stream);
    return {first_stream_base + loop_.nodes[access].stream, 0, 1};
  }

  Instructions translate_body(bool whole_groups) {
    Instructions instructions;
    SlotPool strips;
    std::vector<int> slots(loop_.nodes.size(), none);
    int next_store = none;
    for (int id = loop_.body_begin; id < loop_.size(); ++id) {
      const Node& node = loop_.nodes[id];
      while (next_store < loop_.size() && (next_store < id || loop_.nodes[next_store].op != Op::store)) ++next_store;
      // A store may overwrite what a load points to.
      if (whole_groups && accesses_adjacent_words(id, Op::load) && last_uses_[id] <= next_store) {
        registers_[id] = in_place(id);
        continue;
      }
      const bool writes_in_place = whole_groups && is_arithmetic(node.op) && last_uses_[id] == id + 1 &&
                                   accesses_adjacent_words(id + 1, Op::store);
      if (writes_in_place) {
        registers_[id] = in_place(id + 1);
      } else if (!has_effect(node.op)) {
        slots[id] = strips.take();
        registers_[id] = {strip_base, strips_begin_ + slots[id] * strip_lanes, 1};
      }
      instructions.push_back(instruction_for(id));
      for_each_argument(node, [&](int argument) {
        if (last_uses_[argument] == id) strips.give_back(std::exchange(slots[argument], none));
      });
      if (writes_in_place) ++id;
    }
    listing_.frame_words = std::max(listing_.frame_words, strips_begin_ + strips.count() * strip_lanes);
    return instructions;
  }

  const Loop& loop_;
  std::vector<int> last_uses_;
  std::vector<Register> registers_;
  Listing listing_;
  int strips_begin_ = 0;
};

class HighwayLoop final : public CompiledLoop {
 public:
  explicit HighwayLoop(const Loop& loop)
      : listing_(Translator(loop).run()), streams_(loop.inner_strides.size()), constants_(listing_.constants.size()) {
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
    Strip strip{bases.data(), cursors};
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

  void run_inner_loop(Strip& strip, std::int64_t count) const {
    strip.count = 1;
    run_all(listing_.outer, strip);
    for (; strip.position < count; strip.position += strip_lanes) {
      strip.count = static_cast<int>(std::min<std::int64_t>(strip_lanes, count - strip.position));
      for (const int stream : listing_.in_place_streams) {
        strip.bases[first_stream_base + stream] = {strip.first_element<std::uint32_t>(stream, 0),
                                                   strip.cursors[stream].outer_stride / 4};
      }
      run_all(strip.count % group_lanes == 0 ? listing_.body : listing_.tail, strip);
    }
    strip.position = 0;
    run_all(listing_.finish, strip);
  }

  Listing listing_;
  std::size_t streams_;
  SmallBuffer<std::uint32_t, 16> constants_;  ///< An aligned copy.
};

}  // namespace

std::unique_ptr<const CompiledLoop> compile_for_highway(const Loop& loop) {
  return std::make_unique<HighwayLoop>(loop);
}

}  // namespace tilery::detail::lanes
