// A kernel before it is traced, and the arguments of a call.
#pragma once

#include <functional>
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
  Signature signature;  ///< One entry for each parameter.
  KernelBody body;
  Location where{};
};

using ArgumentSpan = std::span<const KernelArgument>;

}  // namespace tilery::detail
