// Starts jobs of 1, 2 and 3 ranks on this machine.
#include <sys/wait.h>

#include <cstdlib>
#include <string>

#include "tests/examples/tiny_decoder.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/temp_folder.hpp"

namespace {

constexpr int timed_out = 124;

struct Job {
  /// `command` names one of the project's programs.
  Job(int ranks, const std::string& command, const std::string& variables = "") {
    const TempFolder folder;
    const std::string line = variables + " timeout 300 '" TILERY_SOURCE_DIR "/scripts/mpirun_here.sh' " +
                             std::to_string(ranks) + " '" TILERY_BIN_DIR "'/" + command + " </dev/null >'" +
                             folder.path("out") + "' 2>'" + folder.path("error") + "'";
    const int outcome = std::system(line.c_str());
    status = WEXITSTATUS(outcome);
    out = folder.read("out");
    error = folder.read("error");
  }

  int status;
  std::string out, error;
};

void check_success(const Job& job) {
  CAPTURE(job.out, job.error);
  CHECK(job.status == 0);
}

void check_failure(const Job& job, const std::string& text) {
  CHECK(job.status != 0);
  CHECK(job.status != timed_out);
  CHECK_THAT(job.out + job.error, mentions(text));
}

}  // namespace

TEST_CASE("the collectives are right, and experts on several ranks match the layer on one") {
  const int ranks = GENERATE(1, 2, 3);
  CAPTURE(ranks);
  const Job cases(ranks, "mpi_test '[ranks]'");
  check_success(cases);
  CHECK_THAT(cases.out, mentions("All tests passed"));
  check_success(Job(ranks, "moe_over_ranks", ranks == 2 ? "TILERY_RUN_MODE=checked" : ""));
}

TEST_CASE("an error on one rank ends the job with its message") {
  const Job bad_index(2, "mpi_test 'one rank has a bad index'");
  check_failure(bad_index, "rank 1 ends the job: ");
  check_failure(bad_index, "index_select: ");
  check_failure(Job(3, "mpi_test 'one rank leaves early'"), "all_reduce: rank 2 has ended without taking part");
  check_failure(Job(2, "mpi_test 'one rank fails outside a kernel'"), "the last rank gives up");
}

TEST_CASE("checked mode finds ranks that disagree on a shape") {
  const std::string backend = GENERATE("auto", "interpreter");
  check_failure(Job(3, "mpi_test 'one rank has another shape'", "TILERY_RUN_MODE=checked TILERY_BACKEND=" + backend),
                "rank 0 runs all_reduce of f32[2, 3], but rank 2 runs all_reduce of f32[3, 2]");
}

TEST_CASE("a model that is split over the ranks gives the textbook's logits") {
  const auto [ranks, architecture, dtype] = GENERATE(table<int, std::string, tilery::DType>(
      {{1, "llama", tilery::f16}, {2, "qwen2", tilery::u8}, {2, "qwen3", tilery::f32}, {3, "llama", tilery::bf16}}));
  TinyDecoder tiny(architecture, dtype, /*heads_of_keys=*/3);
  const TempFolder folder;
  const std::string model = folder.write("m.gguf", tiny.file.bytes()), logits = folder.path("logits.npy");
  check_success(Job(ranks, "generate '" + model + "' --split --prompt cabdjeh --logits '" + logits + "'"));
  // The tolerances are those of one process.
  CHECK(plain::error(tilery::load_npy(logits), tiny.logits({2, 10, 3, 9, 4, 7})) <=
        (dtype == tilery::u8 ? 0.05 : 0.003));
}

TEST_CASE("the first rank alone prints the text, and a model with too few heads is refused") {
  const TempFolder folder;
  const std::string command = "generate '" + folder.write("m.gguf", TinyDecoder("qwen2").file.bytes()) +
                              "' --prompt abc --tokens 8 --temperature 0";
  const Job alone(1, command);
  CHECK(alone.out.size() >= 8);
  CHECK(Job(2, command + " --split").out == alone.out);
  check_failure(Job(3, command + " --split"), "2 heads of keys can be split over at most 2 ranks, not 3");
}
