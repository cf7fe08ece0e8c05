#include "tests/random/script.hpp"

#include <random>

namespace tilery::fuzz {
namespace {

/// Uses no distribution of the standard library, so that a seed means the same with each of them.
class ScriptDice {
 public:
  explicit ScriptDice(std::uint64_t seed) : engine_(seed) {}

  int below(std::size_t count) { return static_cast<int>(engine_() % count); }
  bool one_in(int count) { return below(count) == 0; }
  template <class T>
  T one_of(std::initializer_list<T> items) {
    return items.begin()[below(items.size())];
  }

 private:
  std::mt19937_64 engine_;
};

std::int64_t random_extent(ScriptDice& dice) {
  if (dice.one_in(40)) return 0;
  if (dice.one_in(2)) return 1 + dice.below(7);
  return dice.one_of({8, 8, 12, 16, 16, 24, 32, 48, 64, 128}) - 1 + dice.below(3);
}

class MoveDealer {
 public:
  /// Each program lacks about half of the kinds, so that the rest meet each other more often.
  explicit MoveDealer(ScriptDice& dice) : dice_(dice), left_(2 + dice.below(dice.one_in(12) ? 60 : 16)) {
    for (const std::span<const MoveKind> kinds : {op_moves(), shape_moves(), structure_moves(), quantized_moves()}) {
      for (const MoveKind& kind : kinds) {
        if (deck_.empty() || dice.one_in(2)) deck_.insert(deck_.end(), kind.weight, &kind);
      }
    }
  }

  Move deal_root() { return {nullptr, deal_choices(), {deal_block(left_, 0)}}; }

 private:
  std::vector<std::uint16_t> deal_choices() {
    std::vector<std::uint16_t> choices(128);
    for (std::uint16_t& choice : choices) choice = dice_.below(1 << 16);
    return choices;
  }

  std::vector<Move> deal_block(int count, int depth) {
    constexpr int deepest = 3;
    std::vector<Move> moves;
    for (; count > 0 && left_ > 0; --count, --left_) {
      Move move{deck_[dice_.below(deck_.size())], deal_choices()};
      if (move.kind->blocks > 0 && depth == deepest) continue;
      for (int i = 0; i < move.kind->blocks; ++i) move.blocks.push_back(deal_block(1 + dice_.below(8), depth + 1));
      moves.push_back(std::move(move));
    }
    return moves;
  }

  ScriptDice& dice_;
  int left_;
  std::vector<const MoveKind*> deck_;
};

}  // namespace

Script random_script(std::uint64_t seed) {
  ScriptDice dice(seed);
  // A large program has work for several cores, and more than one cache block.
  const bool is_large = dice.one_in(100);
  Script script{.seed = seed, .most_elements = is_large ? 100'000 : dice.one_of({200, 600, 1500})};
  if (is_large) script.sizes.push_back({dice.one_of({256, 512, 1024, 4096, 20'000}) + dice.below(3), dice.one_in(2)});
  for (int left = 2 + dice.below(3); left > 0; --left) script.sizes.push_back({random_extent(dice), dice.one_in(3)});
  for (int left = 1 + dice.below(3); left > 0; --left) {
    script.dtypes.push_back(dice.one_in(3) ? f32 : detail::all_dtypes[dice.below(detail::all_dtypes.size())]);
  }
  script.has_strides = dice.one_in(2);
  script.has_special_values = dice.one_in(8);
  for (const char* name : {"keep_promoted", "matmul_fusion", "post_reduce_fusion", "horizontal_fusion",
                           "pattern_rewrites", "super_kernels"}) {
    if (dice.one_in(8)) script.options.emplace_back(name, "false");
  }
  if (dice.one_in(6)) script.options.emplace_back("view_fusion_level", dice.one_of({"0", "1"}));
  if (is_large || dice.one_in(4)) script.second_run.emplace_back("cores", dice.one_of({"2", "2", "3", "5"}));
  if (dice.one_in(4)) script.second_run.emplace_back("run_mode", "checked");
  script.has_bad_arguments = dice.one_in(20);
  script.root = MoveDealer(dice).deal_root();
  return script;
}

int count_moves(const Move& move) {
  int count = move.kind != nullptr ? 1 : 0;
  for (const std::vector<Move>& block : move.blocks) {
    for (const Move& inner : block) count += count_moves(inner);
  }
  return count;
}

}  // namespace tilery::fuzz
