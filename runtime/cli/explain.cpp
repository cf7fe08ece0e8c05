#include "jit/support/text.hpp"
#include "runtime/cli/commands.hpp"
#include "runtime/cli/console.hpp"
#include "runtime/cli/disassemble.hpp"
#include "runtime/kernel/case_kernel.hpp"
#include "runtime/kernel/inspection.hpp"

namespace tilery::cli {
namespace {

std::string machine_code_text(const std::vector<detail::MachineCode>& pieces) {
  if (pieces.empty()) return "\nno machine code is generated for this plan on this back end\n";
  std::string text;
  for (const detail::MachineCode& piece : pieces) {
    text +=
        detail::message("\nmachine code of {}, {} bytes\n{}", piece.name, piece.bytes.size(), disassemble(piece.bytes));
  }
  return text;
}

}  // namespace

int explain(const ExplainRequest& request) {
  using namespace detail;
  const Case loaded = load_case(request.path);
  const Kernel kernel = kernel_of(loaded);
  std::string text = naming_errors(loaded.path, [&] { return kernel.explain(loaded.arguments); });
  if (!text.ends_with('\n')) text += '\n';
  if (request.machine_code) text += machine_code_text(machine_code(kernel, loaded.arguments));
  print(printable(text, "\n\t"));
  return exit_success;
}

}  // namespace tilery::cli
