#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "jit/vector/call.hpp"
#include "jit/vector/folds.hpp"

namespace tilery::detail::lanes {

/// The runs of compiled loops that one iteration of a sequence makes. All is decided once, so that from one iteration
/// to the next only addresses change.
class Script {
 public:
  static constexpr std::int64_t scratch_bytes = 64 << 10;
  /// A larger call hides its own overhead, and may be worth sharing among cores.
  static constexpr std::int64_t most_elements = 16 << 10;

  /// The steps take turns with `scratch`.
  explicit Script(std::byte* memory) : scratch(memory) {}

  /// Starts a step, whose operands move on by so many bytes in each iteration.
  void begin_step(std::span<const std::int64_t> advances) { advances_ = advances; }

  /// Before the next pass, sets the partial results of a fold to its identity.
  void add_reset(const Fold& fold, WordArrays words, std::int64_t count) { resets_.push_back({&fold, words, count}); }

  /// Notes what `run_pass` would do.
  template <class Locate>
  void add_pass(const Pass& pass, const Window& window, const Locate& locate) {
    for (const Source source : pass.sources) {
      const bool moves = source.place == Place::operand || source.place == Place::upcoming_rows;
      streams_.push_back({cursor_of(pass, locate(source)), moves ? advances_[source.index] : 0});
    }
    runs_.push_back({pass.code.get(), pass.lanes_along_rows ? window.columns : window.rows,
                     pass.lanes_along_rows ? window.rows : window.columns, streams_.size(), resets_.size()});
  }

  /// Fetches the `bytes` at `address` of each iteration a little ahead of time.
  void add_prefetch(std::uintptr_t address, std::int64_t bytes, std::int64_t advance) {
    fetches_.push_back({address, bytes, advance});
  }

  void play(std::int64_t iterations) const;

  std::byte* const scratch;

 private:
  struct Stream {
    Cursor first;
    std::int64_t advance;
  };
  struct Reset {
    const Fold* fold;
    WordArrays words;
    std::int64_t count;
  };
  struct Run {
    const CompiledLoop* code;
    std::int64_t outer_count, inner_count;
    std::size_t streams_end, resets_end;
  };
  struct Fetch {
    std::uintptr_t address;
    std::int64_t bytes, advance;
  };

  std::span<const std::int64_t> advances_;
  std::vector<Stream> streams_;
  std::vector<Reset> resets_;
  std::vector<Run> runs_;
  std::vector<Fetch> fetches_;
};

}  // namespace tilery::detail::lanes
