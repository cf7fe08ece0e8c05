#include "runtime/cli/commands.hpp"
#include "runtime/cli/console.hpp"
#include "runtime/cli/disassemble.hpp"
#include "runtime/io/case.hpp"
#include "runtime/text.hpp"

namespace tilery::cli {

int explain(const ExplainRequest& request) {
  using namespace detail;
  const Case loaded = load_case(request.path);
  const Kernel kernel = loaded.kernel();
  std::string text = naming_errors(loaded.path, [&] { return kernel.explain(loaded.arguments); });
  if (!text.ends_with('\n')) text += '\n';
  print(printable(text, "\n\t"));
  return exit_success;
}

}  // namespace tilery::cli
