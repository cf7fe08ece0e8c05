#include <sys/stat.h>

#include <map>

#include "jit/support/text.hpp"
#include "runtime/cli/commands.hpp"
#include "runtime/cli/progress.hpp"
#include "runtime/io/safetensors.hpp"
#include "runtime/kernel/case_kernel.hpp"

namespace tilery::cli {
namespace {

bool is_same_file(const std::string& one, const std::string& other) {
  struct stat first {
  }, second{};
  return stat(one.c_str(), &first) == 0 && stat(other.c_str(), &second) == 0 && first.st_dev == second.st_dev &&
         first.st_ino == second.st_ino;
}

}  // namespace

int run(const RunRequest& request) {
  using namespace detail;
  const ProgramFile file = ProgramFile::read(request.path);
  if (is_same_file(request.output, file.path) || is_same_file(request.output, file.data_path())) {
    throw Error("{}: this file is part of the case, and the outputs would replace it", request.output);
  }
  Progress progress;
  progress.show("loading " + request.path);
  const Case loaded = load_case(file);
  progress.show("running " + request.path);
  const std::vector<Array> returned = naming_errors(loaded.path, [&] { return kernel_of(loaded)(loaded.arguments); });
  std::map<std::string, Array> outputs;
  for (const CaseOutput& output : loaded.outputs) outputs.emplace(output.name, loaded.result(output, returned));
  progress.show("writing " + request.output);
  save_safetensors(request.output, outputs);
  return exit_success;
}

}  // namespace tilery::cli
