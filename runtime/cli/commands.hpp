// The subcommands of `tilery`. Each gives its exit status, and throws an `Error` for bad input.
#pragma once

#include <string>
#include <vector>

namespace tilery::cli {

inline constexpr int exit_success = 0;
inline constexpr int exit_mismatch = 1;
inline constexpr int exit_bad_input = 2;

struct VerifyRequest {
  std::vector<std::string> paths{};
  bool json = false;
  std::string junit{};
};
int verify(const VerifyRequest& request);

struct RunRequest {
  std::string path{};
  std::string output{};
};
int run(const RunRequest& request);

struct BenchRequest {
  std::string path{};
  bool json = false;
  double seconds = 1;
};
int bench(const BenchRequest& request);

struct ExplainRequest {
  std::string path{};
  bool machine_code = false;
};
int explain(const ExplainRequest& request);

struct ProfileRequest {
  std::string path{};
  std::string folder{};
  int steps = 10;
};
int profile(const ProfileRequest& request);

struct TuneRequest {
  std::string path{};
  double seconds = 5;
};
int tune(const TuneRequest& request);

}  // namespace tilery::cli
