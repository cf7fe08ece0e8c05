#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace tilery::detail {

class MicroKernels;
struct Coding;
struct MatmulType;

namespace quantized {
struct Kernels;
}  // namespace quantized

namespace lanes {
class CompiledLoop;
struct Loop;
}  // namespace lanes

/// A piece of generated code, for `explain --asm`. The bytes live as long as the kernel that gave them.
struct MachineCode {
  std::string name;
  std::span<const std::uint8_t> bytes;  ///< Instructions only.
};

/// A back end, as the rest of the compiler sees it. Each lives as long as the process.
class Target {
 public:
  struct Traits {
    std::string_view name;
    bool runs_here = true;              ///< Whether this build, CPU and OS can run its code.
    bool has_plans = true;              ///< The interpreter has none, and compiles nothing.
    bool has_dot_instructions = false;  ///< VNNI or BF16.
    bool runs_in_passes = false;        ///< Each node of a loop is a precompiled pass, even `exp` and its kin.
    int prefetch_lanes = 0;             ///< How far ahead a loop fetches its own operands.
  };

  explicit Target(const Traits& own) : traits(own) {}
  virtual ~Target() = default;
  Target(const Target&) = delete;
  Target& operator=(const Target&) = delete;

  [[nodiscard]] std::string_view name() const { return traits.name; }

  /// These work even where the code could not run, so that tests can look at it.
  [[nodiscard]] virtual std::unique_ptr<const lanes::CompiledLoop> compile_loop(const lanes::Loop& loop,
                                                                                const std::string& name) const = 0;
  [[nodiscard]] virtual MicroKernels& micro_kernels(const MatmulType& type) const = 0;
  [[nodiscard]] virtual const quantized::Kernels& quantized_kernels(const Coding& coding) const = 0;

  const Traits traits;
};

}  // namespace tilery::detail
