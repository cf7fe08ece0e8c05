#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/array/argument.hpp"
#include "tests/random/author.hpp"

namespace tilery::fuzz {

/// The arguments of a random program. Each lies against a page that faults, with NaN or -1 around and between its
/// elements. All objects share that memory, so only one may be in use at a time.
class GuardedArguments {
 public:
  GuardedArguments(const Script& script, const std::vector<Need>& needs);

  /// Puts back the first contents.
  const std::vector<KernelArgument>& reset();
  /// Names an argument of which a launch has changed a byte that it had no right to. Leaves the elements as at first.
  [[nodiscard]] std::optional<std::string> find_stray_write() const;

 private:
  struct Surroundings {
    std::string name;
    std::span<std::byte> memory;
    std::vector<std::byte> first_bytes;
    Array elements, first_elements;
    bool is_stored_to;
  };

  void add_tensor(const Script& script, const Need& need);

  std::vector<KernelArgument> arguments_;
  std::vector<Surroundings> surroundings_;
};

}  // namespace tilery::fuzz
