#include "runtime/device/device_core.hpp"

#include <utility>

#include "dsl/error.hpp"
#include "runtime/device/board.hpp"
#include "runtime/device/device_state.hpp"
#include "runtime/device/graph_job.hpp"
#include "runtime/device/scheduler.hpp"

namespace tilery::detail {
namespace {

class LoopJob final : public Job {
 public:
  LoopJob(std::int64_t count, FunctionRef<void(DeviceCore&, Tasks&)> body, int core_count)
      : body_(body), indices_(count, core_count) {}

  void work(DeviceCore& core) override {
    IndexRanges::Cursor cursor = indices_.start(core.lane());
    if (const std::optional<std::int64_t> first = indices_.claim(cursor)) {
      Tasks tasks(*first, indices_, cursor);
      body_(core, tasks);
    }
  }

  [[nodiscard]] int backlog(int lane, int enough) override { return indices_.unclaimed(lane, enough); }

 private:
  void cancel() override { indices_.cancel(); }

  FunctionRef<void(DeviceCore&, Tasks&)> body_;
  IndexRanges indices_;
};

// The thread's cores that are in no launch. A plain pointer, so that a launch from a late destructor still finds it.
constinit thread_local DeviceCore* spare_core = nullptr;

std::unique_ptr<DeviceCore> new_core_for_this_thread() {
  struct FreeAtThreadExit {
    ~FreeAtThreadExit() { delete std::exchange(spare_core, nullptr); }
  };
  thread_local const FreeAtThreadExit clean_up;
  return std::make_unique<DeviceCore>(0);
}

}  // namespace

DeviceCore::DeviceCore(int lane) : lane_(lane) {}

DeviceCore::~DeviceCore() = default;

int DeviceCore::available() const {
  int free = cores_;
  for (Job* job = job_; job != nullptr && free > 1; job = job->parent) {
    if (job->has_like_tasks) free -= job->backlog(lane_, free - 1);
  }
  return free;
}

void DeviceCore::for_each(std::int64_t count, FunctionRef<void(Core&, std::int64_t)> task) {
  share(count, [task](DeviceCore& core, Tasks& tasks) {
    while (const std::optional<std::int64_t> index = tasks.next()) task(core, *index);
  });
}

void DeviceCore::share(std::int64_t count, FunctionRef<void(DeviceCore&, Tasks&)> body) {
  if (count <= 0) return;
  if (count == 1 || cores_ == 1) {
    Tasks tasks(count);
    return body(*this, tasks);
  }
  LoopJob job(count, body, cores_);
  run(job);
}

void DeviceCore::run_graph(std::span<const std::vector<int>> successors, std::span<const int> predecessor_counts,
                           FunctionRef<void(DeviceCore&, int)> node) {
  if (successors.empty()) return;
  GraphJob job(successors, predecessor_counts, node, cores_);
  run(job);
}

void DeviceCore::run(Job& job) {
  job.parent = job_;
  job.cores = cores_;
  job.logs = logs_;
  if (logs_ != nullptr) job.step = log()->step;
  if (job_ != nullptr) {
    job_->board->run(job, *this);
  } else if (pool_ != nullptr && cores_ > 1) {
    run_on_pool(job);
  } else {
    scheduler_->run(job, *this);
  }
  job.rethrow_failure();
}

void DeviceCore::take_part(Job& job) noexcept {
  Job* const outer = std::exchange(job_, &job);
  cores_ = job.cores;
  logs_ = job.logs;
  try {
    const Activity activity(log(), SpanKind::tasks, job.step);
    job.work(*this);
  } catch (...) {
    job.fail(std::current_exception());
  }
  job_ = outer;
}

void DeviceCore::trim_scratch() {
  shared_scratch_.trim();
  task_scratch_.trim();
}

void check_core_count(std::int64_t cores) {
  if (cores < 0 || cores > Device::max_cores) {
    throw Error("cores is {}, but it must be from 1 to {}, or 0 for all that the process may use", cores,
                Device::max_cores);
  }
}

ScopedCore::ScopedCore(int lane, const CacheSizes& caches)
    : caches_(caches),
      core_(spare_core != nullptr ? std::unique_ptr<DeviceCore>(spare_core) : new_core_for_this_thread()) {
  spare_core = core_->next_spare_.release();
  core_->lane_ = lane;
  core_->logs_ = nullptr;
}

ScopedCore::~ScopedCore() {
  core_->trim_scratch();
  core_->next_spare_.reset(spare_core);
  spare_core = core_.release();
}

Launch::Launch(Device device, std::int64_t cores)
    : device_(std::move(device)), scheduler_(DeviceState::of(device_).scheduler()), owner_(0, scheduler_.caches()) {
  check_core_count(cores);
  const HostPool& pool = DeviceState::of(device_).pool;
  core().cores_ = cores != 0 ? static_cast<int>(cores) : device_.cores();
  core().scheduler_ = &scheduler_;
  core().pool_ = pool ? &pool : nullptr;
}

}  // namespace tilery::detail
