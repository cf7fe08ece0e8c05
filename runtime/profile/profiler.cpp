#include "runtime/profile/profiler.hpp"

#include <unistd.h>

#include <array>
#include <cstdio>
#include <filesystem>
#include <optional>

#include "jit/support/text.hpp"
#include "runtime/device/threads.hpp"
#include "runtime/io/file.hpp"
#include "runtime/options/log.hpp"
#include "runtime/profile/formats.hpp"

namespace tilery {
namespace detail {
namespace {

struct OutputFile {
  const char* name;
  std::string (*format)(const Report&);
};

constexpr std::array<OutputFile, 3> output_files = {
    {{"trace.json", as_chrome_trace}, {"summary.csv", as_csv}, {"profile.html", as_html_page}}};

enum class Stage { off, warmup, active };

Stage stage_of(std::int64_t step, const Schedule& schedule) {
  const std::int64_t cycle = std::int64_t{schedule.wait} + schedule.warmup + schedule.active;
  step -= schedule.skip_first;
  if (step < 0 || (schedule.repeat > 0 && step / cycle >= schedule.repeat)) return Stage::off;
  if (step % cycle < schedule.wait) return Stage::off;
  return step % cycle - schedule.wait < schedule.warmup ? Stage::warmup : Stage::active;
}

const ProfileOptions& checked(const ProfileOptions& options) {
  const auto at_least = [](const char* name, std::int64_t value, int least) {
    if (value < least) throw Error("profiler: {} is {}, but it must be {} or more", name, value, least);
  };
  at_least("wait", options.schedule.wait, 0);
  at_least("warmup", options.schedule.warmup, 0);
  at_least("active", options.schedule.active, 1);
  at_least("repeat", options.schedule.repeat, 0);
  at_least("skip_first", options.schedule.skip_first, 0);
  at_least("max_spans", options.max_spans, 0);
  return options;
}

/// Gives an absolute path, since the program may change its directory before the files are written.
std::filesystem::path writable_folder(const std::string& folder) {
  return naming_errors(message("profiler: the folder {}", in_quotes(folder)), [&] {
    std::error_code failure;
    std::filesystem::path path = std::filesystem::absolute(folder, failure);
    if (!failure) std::filesystem::create_directories(path, failure);
    if (failure) throw Error("cannot be made: {}", failure.message());
    const std::filesystem::path probe = path / message(".tilery-{}.probe", getpid());
    write_file_atomically(probe, {"probe"});
    std::filesystem::remove(probe, failure);
    for (const OutputFile& file : output_files) {
      const std::filesystem::path old = path / file.name;
      const bool locked = access(old.c_str(), F_OK) == 0 && access(old.c_str(), W_OK) != 0;
      if (locked || std::filesystem::is_directory(old, failure)) throw Error("its {} cannot be replaced", file.name);
    }
    return path;
  });
}

/// The process that has a profiler running, so that a forked child is free to start its own.
std::atomic<pid_t> profiled_process = 0;

}  // namespace
}  // namespace detail

class Profiler::Session {
 public:
  Session(const std::string& folder, const ProfileOptions& options)
      : options_(detail::checked(options)), folder_(detail::writable_folder(folder)) {
    if (detail::profiled_process.exchange(getpid()) == getpid()) {
      throw Error("profiler: another one is running, and a process can have one at a time");
    }
    begin_step();
  }

  [[nodiscard]] bool inherited() const { return generation_ != detail::fork_generation(); }
  [[nodiscard]] bool running() const { return running_; }

  void step() {
    if (!running_ || inherited()) return;
    end_step();
    ++step_;
    begin_step();
  }

  ProfileSummary stop() {
    if (inherited()) throw Error("profiler: this one belongs to the parent process; make a new one in the child");
    if (std::exchange(running_, false)) {
      end_step();
      enter(detail::Stage::off);
      detail::profiled_process = 0;
    }
    if (!summary_) summary_ = write_files();
    return *summary_;
  }

 private:
  void begin_step() {
    enter(detail::stage_of(step_, options_.schedule));
    step_start_ = detail::ticks_now();
  }

  void end_step() {
    if (stage_ != detail::Stage::active) return;
    kept_.note(detail::SpanKind::profiler_step, detail::message("step {}", step_), step_start_);
  }

  void enter(detail::Stage stage) {
    if (std::exchange(stage_, stage) == stage) return;
    detail::Recording::close();
    dropped_.reset();
    if (stage == detail::Stage::warmup) dropped_.emplace(0).open();
    if (stage == detail::Stage::active) kept_.open();
  }

  [[nodiscard]] ProfileSummary write_files() const {
    const detail::Report report = detail::make_report(kept_);
    for (const detail::OutputFile& file : detail::output_files) {
      const std::string path = folder_ / file.name;
      detail::naming_errors(path, [&] { detail::write_file_atomically(path, {file.format(report)}); });
    }
    ProfileSummary summary{report.launches, report.barriers, 1e3 * report.launch_seconds, detail::as_table(report)};
    if (options_.print_table) std::fputs(summary.table.c_str(), stdout);
    return summary;
  }

  ProfileOptions options_;
  std::filesystem::path folder_;
  int generation_ = detail::fork_generation();
  detail::Recording kept_{options_.max_spans};
  std::optional<detail::Recording> dropped_;
  detail::Stage stage_ = detail::Stage::off;
  std::int64_t step_ = 0;
  detail::Ticks step_start_ = 0;
  bool running_ = true;
  std::optional<ProfileSummary> summary_;
};

Profiler::Profiler(const std::string& folder, const ProfileOptions& options)
    : session_(std::make_unique<Session>(folder, options)) {}

Profiler::~Profiler() {
  if (session_->inherited()) {
    // The fork may have caught another thread halfway through a note, so the notes cannot be freed.
    [[maybe_unused]] const Session* abandoned = session_.release();
    return;
  }
  try {
    if (session_->running()) session_->stop();
  } catch (const std::exception& error) {
    detail::write_log_line(detail::LogLevel::error, detail::message("the profile was not written: {}", error.what()));
  }
}

void Profiler::step() { session_->step(); }

ProfileSummary Profiler::stop() { return session_->stop(); }

}  // namespace tilery
