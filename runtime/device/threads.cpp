#include "runtime/device/threads.hpp"

#include <pthread.h>

#include <csignal>
#include <system_error>
#include <utility>

#include "dsl/error.hpp"

namespace tilery::detail {
namespace {

int generation = 0;  // Written only in a new child, which has one thread.

[[maybe_unused]] const int forks_are_counted = pthread_atfork(nullptr, nullptr, [] { ++generation; });

// A new thread inherits the mask. Faults stay unblocked, so that debuggers and crash handlers see them.
class BlockedSignals {
 public:
  BlockedSignals() {
    sigset_t blocked;
    sigfillset(&blocked);
    for (const int kept : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGPROF}) sigdelset(&blocked, kept);
    pthread_sigmask(SIG_BLOCK, &blocked, &callers_);
  }
  ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &callers_, nullptr); }
  BlockedSignals(const BlockedSignals&) = delete;
  BlockedSignals& operator=(const BlockedSignals&) = delete;

 private:
  sigset_t callers_{};
};

}  // namespace

std::thread start_thread(const char* name, std::function<void()> body) {
  const BlockedSignals blocked;
  try {
    return std::thread([name, body = std::move(body)] {
      pthread_setname_np(pthread_self(), name);
      body();
    });
  } catch (const std::system_error& failure) {
    throw Error("cannot start a {} thread: {}", name, failure.what());
  }
}

int fork_generation() { return generation; }

}  // namespace tilery::detail
