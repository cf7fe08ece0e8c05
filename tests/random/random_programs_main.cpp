// Tries random programs on every back end. Each failure is shrunk, and saved as a case for `tilery verify`.
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <cstring>
#include <iostream>
#include <map>
#include <random>

#include "dsl/error.hpp"
#include "tests/random/trial.hpp"

namespace tilery::fuzz {
namespace {

using detail::message;
using Clock = std::chrono::steady_clock;

constexpr std::string_view usage =
    R"(usage: random_programs [--seconds N] [--count N] [--seed N] [--failures N] [--out FOLDER]
  --seconds N    stop after this time (60, unless there is a count)
  --count N      stop after this many programs
  --seed N       of the first program; each next one has the next seed (a random one)
  --failures N   stop after this many failures (1)
  --out FOLDER   where failures are saved (random-failures)
  --refusals N   print why the DSL refused a program, for the first N (0)
The exit status is 1 if a program failed, and 2 after bad usage.
)";

struct Request {
  std::uint64_t seconds = UINT32_MAX, count = UINT64_MAX, seed = std::random_device()(), failures = 1, refusals = 0;
  std::string folder = "random-failures";
};

Request read_request(const std::vector<std::string>& words) {
  Request request;
  const std::map<std::string, std::uint64_t*> numbers = {{"--seconds", &request.seconds},
                                                         {"--count", &request.count},
                                                         {"--seed", &request.seed},
                                                         {"--failures", &request.failures},
                                                         {"--refusals", &request.refusals}};
  for (std::size_t i = 0; i < words.size(); i += 2) {
    const std::string& flag = words[i];
    if (flag != "--out" && !numbers.contains(flag)) throw Error("there is no option {}", flag);
    if (i + 1 == words.size()) throw Error("{} needs a value", flag);
    const std::string& value = words[i + 1];
    if (flag == "--out") {
      request.folder = value;
      continue;
    }
    const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), *numbers.at(flag));
    if (error != std::errc() || *end != 0) throw Error("{} needs a whole number, not {}", flag, value);
  }
  if (request.count == UINT64_MAX && request.seconds == UINT32_MAX) request.seconds = 60;
  return request;
}

/// What a child process leaves behind, even if it crashes.
struct Ledger {
  std::uint64_t tried = 0, refused = 0;
  double tightness = 0;
  Verdict::Kind kind = Verdict::Kind::passed;
  std::array<char, 16> backend{};
  std::array<char, 4000> text{};
};

class Campaign {
 public:
  explicit Campaign(Request request) : request_(std::move(request)) {}

  /// Gives the number of failures.
  std::uint64_t run() {
    std::cout << "seeds from " << request_.seed << std::endl;
    std::uint64_t failures = 0;
    while (failures < request_.failures && has_more()) {
      const Verdict verdict = apart([&] { return try_until_failure(); });
      if (!verdict.is_failure()) break;
      report(request_.seed + ledger_.tried - 1, verdict.kind);
      ++failures;
    }
    const std::uint64_t judged = ledger_.tried - ledger_.refused - failures;
    std::cout << message(
        "{} programs: {} passed, {} refused alike by all, {} failed; the oracle was sharp on {}% of the outputs\n",
        ledger_.tried, judged, ledger_.refused, failures,
        static_cast<int>(100 * ledger_.tightness / std::max(static_cast<double>(judged), 1.0)));
    return failures;
  }

 private:
  static Ledger& shared_ledger() {
    void* const page = mmap(nullptr, sizeof(Ledger), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED) throw Error("cannot map shared memory: {}", std::strerror(errno));
    return *new (page) Ledger();
  }

  /// Ends this process once it has spent that much more processor time, which is how a hang becomes a crash.
  static void allow_seconds(int seconds) {
    const itimerval timer{.it_interval = {}, .it_value = {.tv_sec = seconds, .tv_usec = 0}};
    setitimer(ITIMER_PROF, &timer, nullptr);
    alarm(20 * seconds);
  }

  [[nodiscard]] bool has_more() const {
    return ledger_.tried < request_.count &&
           std::chrono::duration<double>(Clock::now() - start_).count() < static_cast<double>(request_.seconds);
  }

  Verdict try_until_failure() {
    while (has_more()) {
      const std::uint64_t seed = request_.seed + ledger_.tried++;
      allow_seconds(60);
      Verdict verdict = try_script(random_script(seed));
      if (verdict.is_failure()) return verdict;
      ledger_.tightness += verdict.tightness;
      if (verdict.kind == Verdict::Kind::refused && ledger_.refused++ < request_.refusals) {
        std::cout << "seed " << seed << " is refused: " << verdict.text << std::endl;
      }
    }
    return {};
  }

  /// Runs `work` in a child process.
  Verdict apart(const std::function<Verdict()>& work) {
    ledger_.kind = Verdict::Kind::crashed;
    const pid_t child = fork();
    if (child < 0) throw Error("cannot fork: {}", std::strerror(errno));
    if (child == 0) finish_child(work);
    int status = 0;
    waitpid(child, &status, 0);
    if (ledger_.kind != Verdict::Kind::crashed) return {ledger_.kind, ledger_.backend.data(), ledger_.text.data()};
    return {ledger_.kind, "",
            WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : message("exit status {}", WEXITSTATUS(status))};
  }

  [[noreturn]] void finish_child(const std::function<Verdict()>& work) noexcept {
    const rlimit no_core_file{};
    setrlimit(RLIMIT_CORE, &no_core_file);
    allow_seconds(20);
    const Verdict verdict = work();
    ledger_.backend[verdict.backend.copy(ledger_.backend.data(), ledger_.backend.size() - 1)] = 0;
    ledger_.text[verdict.text.copy(ledger_.text.data(), ledger_.text.size() - 1)] = 0;
    ledger_.kind = verdict.kind;
    _exit(0);
  }

  void report(std::uint64_t seed, Verdict::Kind kind) {
    const auto verdict_on = [&](const Script& script) { return apart([&] { return try_script(script); }); };
    const Script whole = random_script(seed);
    const Verdict first{kind, ledger_.backend.data(), kind == Verdict::Kind::crashed ? "a crash" : ledger_.text.data()};
    std::cout << message("seed {} fails, as program {}", seed, ledger_.tried) << std::endl;
    if (verdict_on(whole).kind != kind) {
      std::cout << "but not when it runs alone: " << first.text << std::endl;
      return;
    }
    const Script small = shrink(whole, [&](const Script& script) { return verdict_on(script).kind == kind; });
    const Verdict verdict = verdict_on(small);
    const std::string folder = message("{}/{}", request_.folder, seed);
    const bool is_saved = !apart([&] { return save_script(small, verdict.backend, folder), Verdict(); }).is_failure();
    std::cout << message("shrunk from {} moves to {}, {}\n{}{}\n", count_moves(whole.root), count_moves(small.root),
                         is_saved ? "saved in " + folder : "not saved",
                         verdict.backend.empty() ? "" : "on " + verdict.backend + ": ", verdict.text)
              << std::endl;
  }

  Request request_;
  Clock::time_point start_ = Clock::now();
  Ledger& ledger_ = shared_ledger();
};

}  // namespace
}  // namespace tilery::fuzz

int main(int argc, char** argv) {
  using namespace tilery::fuzz;
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (std::ranges::count(words, "--help") > 0) return std::cout << usage, 0;
  try {
    return Campaign(read_request(words)).run() == 0 ? 0 : 1;
  } catch (const tilery::Error& error) {
    std::cerr << "random_programs: " << error.what() << '\n' << usage;
    return 2;
  }
}
