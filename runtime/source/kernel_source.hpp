// A kernel before it is traced, and the arguments of a call.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "../../dsl/tensor.hpp"
#include "../array/argument.hpp"
#include "signature.hpp"

namespace tilery::detail {

/// The user's function behind one type. It gets a binding for each parameter, and gives the tensors that it returns.
using KernelBody = std::function<std::vector<Tensor>(std::span<const Binding>)>;

struct KernelSource {
  std::string name;
  Signature signature;  ///< One entry for each argument, unless the last repeats.
  KernelBody body;
  Location where{};
  bool repeats_last = false;  ///< The last entry is for a list: it serves all remaining arguments, which may be none.

  [[nodiscard]] const ParameterSpec& spec(std::size_t argument) const {
    return signature[std::min(argument, signature.size() - 1)];
  }
  /// As in "weights[3]".
  [[nodiscard]] std::string name_of(std::size_t argument) const;
  /// With an entry of its own for each of so many arguments.
  [[nodiscard]] Signature signature_for(std::size_t arguments) const;
};

/// What a parameter of a kernel's function is. A list is the last.
enum class ParameterType : std::uint8_t { tensor, integer, tensors };

/// Checks `signature` against the function's parameters, or makes one if there is none.
[[nodiscard]] KernelSource make_source(const std::string& name, const std::vector<ParameterType>& types,
                                       std::optional<Signature> signature, KernelBody body, Location where);

using ArgumentSpan = std::span<const KernelArgument>;

/// The arguments of a call, with a float in place of each integer that is given for a tensor of rank 0.
class FittedArguments {
 public:
  FittedArguments(const KernelSource& source, ArgumentSpan given);
  operator ArgumentSpan() const { return changed_.empty() ? given_ : changed_; }

 private:
  ArgumentSpan given_;
  std::vector<KernelArgument> changed_;
};

}  // namespace tilery::detail
