#include "runtime/array/argument.hpp"

#include <mutex>
#include <vector>

#include "jit/support/fork_safe_mutex.hpp"
#include "jit/support/lasting.hpp"
#include "runtime/array/storage.hpp"

namespace tilery::detail {
namespace {

/// Arrays of rank 0 that are handed out in turn.
class ScalarRing {
 public:
  ScalarRing() {
    for (int i = 0; i < 64; ++i) arrays_.push_back(Array::empty({}));
  }

  /// Nothing if a queued launch or the caller still holds the next one.
  std::optional<Array> take() {
    const std::lock_guard lock(fork_safe_mutex<ScalarRing>());
    const Array& next = arrays_[turn_++ % arrays_.size()];
    return Storage::is_shared(next) ? std::nullopt : std::optional(next);
  }

 private:
  std::vector<Array> arrays_;
  std::size_t turn_ = 0;
};

}  // namespace

Array scalar_array(float number) {
  const std::optional<Array> spare = lasting([] { return ScalarRing(); }).take();
  const Array array = spare ? *spare : Array::empty({});
  *array.data<float>() = number;
  array.mark_changed();
  return array;
}

}  // namespace tilery::detail
