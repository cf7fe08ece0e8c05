#include "jit/backends/targets.hpp"

#include <array>

#include "dsl/error.hpp"
#include "jit/backends/portable/portable_target.hpp"
#include "jit/support/lasting.hpp"

#if TILERY_X86
#include "jit/backends/x86/x86_target.hpp"
#endif

namespace tilery::detail {
namespace {

/// The interpreter, or a back end that this build leaves out.
class TargetWithoutCode final : public Target {
 public:
  using Target::Target;

  [[nodiscard]] std::unique_ptr<const lanes::CompiledLoop> compile_loop(const lanes::Loop& /*loop*/,
                                                                        const std::string& /*name*/) const override {
    throw Error("internal error: the {} back end has no vector steps", name());
  }
  [[nodiscard]] MicroKernels& micro_kernels(const MatmulType& /*type*/) const override {
    throw Error("internal error: the {} back end has no matmul steps", name());
  }
  [[nodiscard]] const quantized::Kernels& quantized_kernels(const Coding& /*coding*/) const override {
    throw Error("internal error: the {} back end has no quantised products", name());
  }
};

struct Targets {
#if TILERY_X86
  X86Target avx512{X86Vectors::avx512};
  X86Target avx2{X86Vectors::avx2};
#else
  TargetWithoutCode avx512{{.name = "avx512", .runs_here = false}};
  TargetWithoutCode avx2{{.name = "avx2", .runs_here = false}};
#endif
  PortableTarget highway{};
  TargetWithoutCode interpreter{{.name = "interpreter", .has_plans = false}};

  std::array<const Target*, 4> in_order = {&avx512, &avx2, &highway, &interpreter};
};

std::string usable_names() {
  std::string names = "auto";
  for (const Target* target : available_targets()) names.append(", ").append(target->name());
  return names;
}

}  // namespace

std::span<const Target* const> all_targets() {
  return lasting([] { return Targets(); }).in_order;
}

std::vector<const Target*> available_targets() {
  std::vector<const Target*> available;
  for (const Target* target : all_targets()) {
    if (target->traits.runs_here) available.push_back(target);
  }
  return available;
}

const Target& target_named(std::string_view name) {
  for (const Target* target : all_targets()) {
    if (name == "auto" ? target->traits.runs_here : target->name() == name) return *target;
  }
  throw Error("unknown backend \"{}\"; use one of: {}", name, usable_names());
}

const Target& runnable(const Target& target) {
  if (target.traits.runs_here) return target;
  throw Error("the backend \"{}\" is not supported by this CPU, OS or build; use one of: {}", target.name(),
              usable_names());
}

}  // namespace tilery::detail
