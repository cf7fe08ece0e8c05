#pragma once

#include <atomic>
#include <memory>

namespace tilery::detail {

/// The one value that the lambda `make` stands for, made at its first use and never destroyed, so that it serves while
/// the process exits. A function's static would be made under a lock, which a forked child could inherit held.
/// Threads that race here each make one, and all get the first.
template <class Make>
auto& lasting(const Make& make) {
  using Value = decltype(make());
  static constinit std::atomic<Value*> first = nullptr;
  Value* known = first.load(std::memory_order_acquire);
  if (known != nullptr) return *known;
  std::unique_ptr<Value> fresh(new Value(make()));
  return first.compare_exchange_strong(known, fresh.get()) ? *fresh.release() : *known;
}

}  // namespace tilery::detail
