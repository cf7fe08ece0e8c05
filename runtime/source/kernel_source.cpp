#include "runtime/source/kernel_source.hpp"

#include <set>
#include <utility>

namespace tilery::detail {

std::string KernelSource::name_of(std::size_t argument) const {
  const std::size_t last = signature.size() - 1;
  return repeats_last && argument >= last ? message("{}[{}]", signature[last].name, argument - last)
                                          : signature[argument].name;
}

Signature KernelSource::signature_for(std::size_t arguments) const {
  Signature expanded;
  for (std::size_t i = 0; i < arguments; ++i) expanded.emplace_back(spec(i)).name = name_of(i);
  return expanded;
}

KernelSource make_source(const std::string& name, const std::vector<ParameterType>& types,
                         std::optional<Signature> signature, KernelBody body, Location where) {
  if (!signature) {
    signature.emplace();
    for (const ParameterType type : types) {
      const Role role = type == ParameterType::integer ? Role::scalar : Role::undeclared;
      signature->push_back({.name = message("arg{}", signature->size()), .role = role, .any_rank = true});
    }
  }
  const bool has_list = !types.empty() && types.back() == ParameterType::tensors;
  if (has_list ? signature->size() + 1 < types.size() : signature->size() != types.size()) {
    throw Error(where, "kernel {} has {} parameters, but its signature has {} entries", name, types.size(),
                signature->size());
  }
  std::set<std::string> names;
  for (std::size_t i = 0; i < signature->size(); ++i) {
    ParameterSpec& spec = (*signature)[i];
    const bool is_int = i < types.size() && types[i] == ParameterType::integer;
    if (is_int && spec.role != Role::scalar) {
      throw Error(where, "kernel {}: parameter {} is an Int, so its entry must be scalar()", name, spec.name);
    }
    if (!is_int && spec.role == Role::scalar) spec = input(spec.name, {});
    if (!names.insert(spec.name).second) throw Error(where, "kernel {} has two parameters named {}", name, spec.name);
  }
  const bool repeats_last = has_list && signature->size() == types.size();
  return {name, std::move(*signature), std::move(body), where, repeats_last};
}

FittedArguments::FittedArguments(const KernelSource& source, ArgumentSpan given) : given_(given) {
  for (std::size_t i = 0; i < given.size() && (i < source.signature.size() || source.repeats_last); ++i) {
    const ParameterSpec& spec = source.spec(i);
    const bool is_read = spec.role == Role::input || spec.role == Role::constant;
    if (given[i].array || !is_read || spec.any_rank || !spec.dims.empty()) continue;
    if (changed_.empty()) changed_.assign(given.begin(), given.end());
    changed_[i] = static_cast<float>(given[i].integer);
  }
}

}  // namespace tilery::detail
