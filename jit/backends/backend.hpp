#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tilery::detail {

enum class Backend { avx512, avx2, highway, interpreter };

[[nodiscard]] std::string_view name_of(Backend backend);

/// The back ends that this build, CPU and OS can run.
[[nodiscard]] std::vector<Backend> available_backends();

/// The back end for a value of the option `backend`. Throws if it is named and cannot run here.
[[nodiscard]] Backend choose_backend(std::string_view name);

/// Whether the CPU has VNNI or BF16 instructions that this back end can use.
[[nodiscard]] bool has_dot_instructions(Backend backend);

/// A piece of generated code, for `explain --asm`. The bytes live as long as the kernel that gave them.
struct MachineCode {
  std::string name;
  std::span<const std::uint8_t> bytes;  ///< Instructions only.
};

}  // namespace tilery::detail
