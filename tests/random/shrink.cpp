#include <algorithm>

#include "tests/random/script.hpp"

namespace tilery::fuzz {
namespace {

/// Edits a script in place, and takes back each edit after which it no longer fails.
class Shrinker {
 public:
  Shrinker(Script& script, const std::function<bool(const Script&)>& fails) : script_(script), fails_(fails) {}

  /// Whether the script became any simpler.
  bool run_round() {
    has_progress_ = false;
    drop_moves(script_.root);
    drop_each(script_.options, 0);
    drop_each(script_.second_run, 0);
    drop_each(script_.dtypes, 1);
    drop_each(script_.sizes, 1);
    attempt(script_.has_strides, false);
    attempt(script_.has_bad_arguments, false);
    attempt(script_.has_special_values, false);
    for (DType& dtype : script_.dtypes) attempt(dtype, f32);
    for (Size& size : script_.sizes) {
      attempt(size.is_dynamic, false);
      for (const std::int64_t less : {std::int64_t{2}, std::int64_t{3}, size.extent / 2, size.extent - 1}) {
        if (less > 0 && less < size.extent) attempt(size.extent, less);
      }
    }
    if (!has_progress_) clear_choices(script_.root);
    return has_progress_;
  }

 private:
  template <class Part>
  bool keeps(Part& part, Part simpler) {
    std::swap(part, simpler);
    if (fails_(script_)) return has_progress_ = true;
    std::swap(part, simpler);
    return false;
  }

  template <class Part>
  void attempt(Part& part, Part simpler) {
    if (part != simpler) keeps(part, simpler);
  }

  template <class Item>
  void drop_each(std::vector<Item>& items, std::size_t fewest) {
    for (std::size_t i = items.size(); i-- > 0 && items.size() > fewest;) {
      std::vector<Item> rest = items;
      rest.erase(rest.begin() + static_cast<std::ptrdiff_t>(i));
      keeps(items, std::move(rest));
    }
  }

  void drop_moves(Move& parent) {
    for (std::vector<Move>& block : parent.blocks) {
      drop_each(block, 0);
      for (auto i = std::ssize(block); i-- > 0;) {
        if (block[i].blocks.empty()) continue;
        std::vector<Move> unwrapped = block;
        unwrapped.insert(unwrapped.erase(unwrapped.begin() + i), block[i].blocks[0].begin(), block[i].blocks[0].end());
        if (!keeps(block, std::move(unwrapped))) drop_moves(block[i]);
      }
    }
  }

  void clear_choices(Move& move) {
    for (const std::ptrdiff_t run : {128, 32, 8, 1}) {
      for (auto end = std::ssize(move.choices); end >= run; end -= run) {
        std::vector<std::uint16_t> cleared = move.choices;
        std::fill_n(cleared.begin() + end - run, run, 0);
        attempt(move.choices, std::move(cleared));
      }
    }
    for (std::vector<Move>& block : move.blocks) {
      for (Move& inner : block) clear_choices(inner);
    }
  }

  Script& script_;
  const std::function<bool(const Script&)>& fails_;
  bool has_progress_ = false;
};

}  // namespace

Script shrink(Script script, const std::function<bool(const Script&)>& fails) {
  Shrinker shrinker(script, fails);
  while (shrinker.run_round()) {
  }
  return script;
}

}  // namespace tilery::fuzz
