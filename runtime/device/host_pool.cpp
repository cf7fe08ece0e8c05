// How a core runs the outermost job of a launch on threads that the application lends.
#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>

#include "dsl/error.hpp"
#include "runtime/device/board.hpp"
#include "runtime/device/device_core.hpp"

namespace tilery::detail {
namespace {

/// Holds a pool to its side of the bargain, since two threads in one lane would share its memory.
class Attendance {
 public:
  explicit Attendance(int lanes) : lanes_(lanes) {}

  void admit(int lane) {
    if (lane < 0 || lane >= lanes_) {
      throw Error("the device's pool called work({}), but was asked for {} threads, numbered from 0", lane, lanes_);
    }
    if (has_come_[lane].exchange(true)) throw Error("the device's pool called work({}) twice", lane);
  }

  void require_anyone() const {
    if (std::find(has_come_.begin(), has_come_.begin() + lanes_, true) != has_come_.begin() + lanes_) return;
    throw Error("the device's pool returned without calling work: it must wait for the calls that it makes");
  }

 private:
  int lanes_;
  std::array<std::atomic<bool>, Device::max_cores> has_come_{};
};

}  // namespace

// The launching thread is in the pool's hands meanwhile, so whichever thread gets lane 0 stands in for it.
void DeviceCore::run_on_pool(Job& job) {
  if (!pool_board_) pool_board_ = std::make_unique<Board>();
  const CacheSizes& caches = cache_sizes();
  Attendance attendance(job.cores);
  const auto work = [&](int lane) noexcept {
    try {
      attendance.admit(lane);
      const ScopedCore lent(lane, caches);
      pool_board_->visit(job, lane == 0 ? *this : lent.core());
    } catch (...) {
      job.fail(std::current_exception());
    }
  };

  pool_board_->post(job, *this);  // No other job is on this board, so there is a slot.
  try {
    const Activity waiting(log(), SpanKind::wait, no_step);
    (*pool_)(job.cores, std::cref(work));
    attendance.require_anyone();
  } catch (...) {
    job.fail(std::current_exception());
  }
  pool_board_->finish(job, *this);
}

}  // namespace tilery::detail
