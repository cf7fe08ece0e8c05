#include "jit/backends/portable/vector_listing.hpp"

#include <algorithm>
#include <cstring>
#include <functional>
#include <numeric>
#include <tuple>
#include <utility>

#include "jit/vector/slot_pool.hpp"

namespace tilery::detail::lanes {
namespace {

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

void run_call(const Instruction& instruction, Strip& strip) {
  const LaneFunction& function = function_of(instruction.node);
  for (int row = 0; row < strip.rows; ++row) {
    std::uint32_t* const results = strip.words(instruction.result, row);
    for (int lane = 0; lane < strip.count && strip.fault == nullptr; lane += group_lanes) {
      const auto argument = [&](int position) {
        return strip.words(instruction.arguments[position], row) + lane * instruction.arguments[position].per_lane;
      };
      const int count = std::min(group_lanes, strip.count - lane);
      if (function.skips_zeros && std::accumulate(argument(0), argument(0) + count, 0U, std::bit_or{}) == 0) continue;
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
    case Op::outer_position: return run_outer_position;
    default: return arithmetic_function(node);
  }
}

/// Lets a node do the work of its argument at `side` too, if there is an instruction for both.
bool absorb(Node& node, int side, const Node& producer) {
  if (producer.combine != Op::constant) return false;
  if (node.op == Op::store && node.format == Format::upper && producer.op == Op::to_bf16) {
    std::tie(node.combine, node.immediate, node.arguments) =
        std::tie(producer.op, producer.immediate, producer.arguments);
  } else if (node.op == Op::reduce && node.combine == Op::add_f32 && producer.op == Op::mul_f32) {
    node.arguments = producer.arguments;
  } else {
    const bool commutes = node.op == Op::add_f32 || node.op == Op::mul_f32;
    const OpPair pair{producer.op, node.op, side == 1 && !commutes};
    const auto* const found = std::find(op_pairs.begin(), op_pairs.end(), pair);
    if (found == op_pairs.end()) return false;
    node.combine = producer.op;
    node.immediate = static_cast<std::uint32_t>(found - op_pairs.begin());
    node.arguments = {producer.arguments[0], producer.arguments[1], node.arguments[1 - side], none};
  }
  return true;
}

/// Each instruction is a pass over a strip, so fewer are faster. The nodes that are absorbed are left without a use.
Loop merge_producers(Loop loop) {
  std::vector<int> uses(loop.nodes.size());
  for (const Node& node : loop.nodes) for_each_argument(node, [&](int argument) { ++uses[argument]; });
  for (Node& node : loop.nodes) {
    for (const int side : {0, 1}) {
      const int argument = node.arguments[side];
      if (argument < loop.body_begin || uses[argument] != 1 || !absorb(node, side, loop.nodes[argument])) continue;
      loop.nodes[argument].arguments.fill(none);
      break;
    }
  }
  return loop;
}

/// Gives each value its place. The frame holds the values of one group first, and then the strips.
class Translator {
 public:
  explicit Translator(const Loop& loop) : loop_(loop), last_uses_(loop.last_uses()), registers_(loop.nodes.size()) {}

  Listing run() && {
    for (int id = 0; id < loop_.size(); ++id) {
      const Node& node = loop_.nodes[id];
      if (node.op == Op::accumulate) listing_.accumulates = true;
      if (node.op == Op::store) listing_.stored_streams.push_back(node.stream);
      if (node.op == Op::prefetch && listing_.prefetches.size() < Lookahead::max_streams)
        listing_.prefetches.push_back(node);
      if (node.op == Op::constant) {
        registers_[id] = {constant_base, static_cast<int>(listing_.constants.size())};
        listing_.constants.insert(listing_.constants.end(), group_lanes, node.immediate);
      } else if (id < loop_.body_begin || node.op == Op::reduce) {
        add_uniform(id);
      }
    }

    listing_.body = translate_body(true);
    listing_.tail = translate_body(false);
    for (Instructions* const instructions : {&listing_.body, &listing_.tail}) {
      const auto formula = std::find_if(instructions->begin(), instructions->end(),
                                        [](const Instruction& each) { return each.node.op == Op::formula; });
      if (formula == instructions->end()) {
        listing_.prefetches.clear();
      } else {
        formula->fetches = true;
      }
    }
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

  Instructions translate_body(bool may_use_memory) {
    Instructions instructions;
    SlotPool strips;
    std::vector<int> slots(loop_.nodes.size(), none);
    int next_store = none;
    for (int id = loop_.body_begin; id < loop_.size(); ++id) {
      const Node& node = loop_.nodes[id];
      while (next_store < loop_.size() && (next_store < id || loop_.nodes[next_store].op != Op::store)) ++next_store;
      if (node.op == Op::prefetch || (!has_effect(node.op) && last_uses_[id] == none)) continue;
      const auto is_safe_in_memory = [&](int store) { return !loop_.overwrites_inputs || last_uses_[id] <= store; };
      if (may_use_memory && accesses_adjacent_words(id, Op::load) && is_safe_in_memory(next_store)) {
        registers_[id] = in_place(id);
        continue;
      }
      const bool writes_in_place = may_use_memory && is_arithmetic(node.op) && is_safe_in_memory(id + 1) &&
                                   accesses_adjacent_words(id + 1, Op::store) && loop_.nodes[id + 1].arguments[0] == id;
      const auto free_arguments = [&] {
        for_each_argument(node, [&](int argument) {
          if (last_uses_[argument] == id) strips.give_back(std::exchange(slots[argument], none));
        });
      };
      if (is_arithmetic(node.op)) free_arguments();  // It reads a lane before it writes it.
      if (writes_in_place) {
        registers_[id] = in_place(id + 1);
      } else if (!has_effect(node.op)) {
        slots[id] = strips.take();
        registers_[id] = {strip_base, strips_begin_ + slots[id] * strip_lanes, 1};
      }
      instructions.push_back(instruction_for(id));
      free_arguments();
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

}  // namespace

Listing make_listing(const Loop& loop) { return Translator(merge_producers(loop)).run(); }

}  // namespace tilery::detail::lanes
