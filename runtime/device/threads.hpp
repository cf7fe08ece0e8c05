// The threads that Tilery starts, and what becomes of them in a fork.
#pragma once

#include <functional>
#include <thread>

namespace tilery::detail {

/// Starts a thread that takes none of the program's signals. `name` shows in `top` and `perf`. Throws an `Error`.
[[nodiscard]] std::thread start_thread(const char* name, std::function<void()> body);

/// The number of forks between the first process and this one. A child has none of its parent's threads, and their
/// locks may be held for ever, so it must leave alone whatever was made in another generation.
[[nodiscard]] int fork_generation();

}  // namespace tilery::detail
