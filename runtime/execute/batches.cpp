// The part of `Frame` that runs a loop in batches of iterations.
#include <algorithm>

#include "runtime/execute/frame.hpp"

namespace tilery::detail {

// These integers are computed ahead of their place, where an earlier check or branch may have kept the run from them.
bool Frame::run_ahead(const Instructions& arithmetic) {
  try {
    run(arithmetic, nullptr);
    return true;
  } catch (const Error&) {
    return false;
  }
}

std::int64_t Frame::batch_size(const LoopCode& loop, std::int64_t trips) {
  const BatchCode& batch = *loop.batch;
  const std::int64_t size = run_ahead(batch.sizing) ? (*this)[batch.size] : 1;
  const bool may_take_all = loop.nest->batch->takes_all && size > 1 && size < trips && trips <= batch.most;
  return may_take_all && count_alike(loop, 0, trips - 1) == trips - 1 ? trips : size;
}

std::int64_t Frame::count_alike(const LoopCode& loop, std::int64_t first, std::int64_t most) {
  const BatchCode& batch = *loop.batch;
  for (const Register slope : batch.slopes) set(slope, 0);
  if (most == 1 || batch.marks.empty()) return most;
  const auto compute_at = [&](std::int64_t offset) {
    set(loop.levels[0].counter, first + offset);
    return run_ahead(batch.marking);
  };
  if (!compute_at(0)) return 1;
  const SmallBuffer<std::int64_t, 32> at_first(batch.marks.size());
  for (std::size_t i = 0; i < batch.marks.size(); ++i) at_first[i] = (*this)[batch.marks[i]];

  const std::size_t steady = batch.marks.size() - batch.slopes.size();
  const auto are_alike = [&](std::int64_t count) {
    if (!compute_at(count - 1)) return false;
    for (std::size_t i = 0; i < steady; ++i) {
      if ((*this)[batch.marks[i]] != at_first[i]) return false;
    }
    for (std::size_t i = steady; i < batch.marks.size(); ++i) {
      const auto distance = __extension__ static_cast<__int128>((*this)[batch.marks[i]]) - at_first[i];
      set(batch.slopes[i - steady], static_cast<std::int64_t>(distance / (count - 1)));
    }
    return true;
  };
  if (are_alike(most)) return most;
  if (most == 2 || !are_alike(2)) return 1;
  // The likeliest end is just before a last tile that is short.
  std::int64_t alike = 2, unlike = most;
  for (std::int64_t count = most - 1; alike + 1 < unlike; count = alike + (unlike - alike) / 2) {
    (are_alike(count) ? alike : unlike) = count;
  }
  return alike;
}

void Frame::run_batch(const LoopCode& loop, std::int64_t first, std::int64_t count, DeviceCore& core) {
  while (count > 0) {
    const std::int64_t alike = count_alike(loop, first, count);
    set(loop.batch->count, alike);
    run_iteration(loop, first, core);
    first += alike;
    count -= alike;
  }
}

}  // namespace tilery::detail
