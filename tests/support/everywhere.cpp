#include "tests/support/everywhere.hpp"

#include <numeric>

#include "jit/backends/targets.hpp"
#include "runtime/verify/mismatch.hpp"
#include "runtime/verify/views.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/elements.hpp"

using namespace tilery;

namespace {

std::string bad_line;

Signature signature_of(const Everywhere::Arguments& args, DimKind kind) {
  Signature signature;
  for (const KernelArgument& argument : args) {
    const std::string name = detail::message("arg{}", signature.size());
    signature.push_back(
        argument.array ? ParameterSpec{name, detail::Role::undeclared, std::vector<Dim>(argument.array->rank(), kind)}
                       : scalar(name));
  }
  return signature;
}

std::string extents_kind(const std::vector<Signature>& signatures, const Signature& signature) {
  return &signature == signatures.data() ? "the first signature" : "dynamic extents";
}

/// The returned tensors, and then copies of the arguments as they are afterwards. The arguments are put back.
std::vector<Array> outcome_of(const Kernel& kernel, const Everywhere::Arguments& args) {
  std::vector<std::pair<Array, Array>> saved;
  for (const KernelArgument& argument : args) {
    if (argument.array) saved.emplace_back(*argument.array, detail::copy_of(*argument.array));
  }
  std::vector<Array> outcome = kernel(args);
  for (const auto& [array, before] : saved) {
    outcome.push_back(detail::copy_of(array));
    if (!array.is_read_only()) detail::copy_into(array, before);
  }
  return outcome;
}

}  // namespace

Floats values(const Array& array) { return elements_of(array.to(f32)); }

Array numbers(const Floats& elements, DType dtype) { return array_of(elements).to(dtype); }

Array counting(const Extents& shape, DType dtype) {
  Floats elements(detail::count_of(shape));
  std::iota(elements.begin(), elements.end(), 0.0F);
  return detail::reshaped(numbers(elements, dtype), shape);
}

std::vector<std::string> backend_names() {
  std::vector<std::string> names;
  for (const detail::Target* target : detail::available_targets()) names.emplace_back(target->name());
  return names;
}

void note_bad_line(Location where) { bad_line = detail::to_text(where) + ": "; }

Everywhere& Everywhere::with(Signature signature) {
  signature_ = std::move(signature);
  return *this;
}

Everywhere& Everywhere::only_static() {
  tries_dynamic_ = false;
  return *this;
}

std::vector<Signature> Everywhere::signatures(const Arguments& args) const {
  if (signature_) return {*signature_};
  if (!tries_dynamic_) return {signature_of(args, Static)};
  return {signature_of(args, Static), signature_of(args, Dynamic)};
}

std::vector<Array> Everywhere::run(const Arguments& args) const {
  const std::vector<Signature> all = signatures(args);
  const ScopedOption reference("backend", "interpreter");
  const std::vector<Array> expected = outcome_of(make_(all[0]), args);
  for (const Signature& signature : all) {
    for (const std::string& backend : backend_names()) {
      INFO("on " << backend << " with " << extents_kind(all, signature));
      const ScopedOption chosen("backend", backend);
      std::vector<Array> outcome;
      REQUIRE_NOTHROW(outcome = outcome_of(make_(signature), args));
      for (std::size_t i = 0; i < expected.size(); ++i) {
        const auto mismatch = detail::find_mismatch(detail::message("tensor {}", i), outcome.at(i), expected[i], {});
        if (mismatch) FAIL_CHECK(to_text(*mismatch));
      }
    }
  }
  return make_(all[0])(args);
}

void Everywhere::check_refusal(const std::string& text, const Arguments& args) const {
  const std::vector<Signature> all = signatures(args);
  for (const Signature& signature : all) {
    for (const std::string& backend : backend_names()) {
      INFO("on " << backend << " with " << extents_kind(all, signature));
      const ScopedOption chosen("backend", backend);
      bad_line = "kernel k";
      std::string said = "no error";
      try {
        make_(signature)(args);
      } catch (const Error& error) {
        said = error.what();
      }
      CHECK_THAT(said, mentions(text) && mentions(bad_line));
    }
  }
}
