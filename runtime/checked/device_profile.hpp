// The limits that a device puts on tile hints. docs/checked-mode.md describes the file.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace tilery::detail {

/// What an op under a hint keeps in a device's buffers.
enum class TilePart : std::uint8_t { inner_a, inner_b, inner_sums, outer_a, outer_b, bias, vector_blocks };

struct DeviceBuffer {
  std::string name;
  std::int64_t bytes;
  std::vector<TilePart> holds;
};

/// Every number is positive. The defaults refuse nothing.
struct DeviceProfile {
  std::string name{};
  std::vector<DeviceBuffer> buffers{};
  std::int64_t cube_padding = 1;
  std::int64_t cube_padding_int8 = 1;
  std::int64_t cube_inner_elements = 1;
  std::int64_t cube_inner_bytes = 1;
  bool cube_outer_is_multiple = false;
  std::int64_t vector_row_bytes = 1;
};

[[nodiscard]] DeviceProfile parse_device_profile(std::string_view text);

/// The profile that a value of the option `device_profile` stands for. A file is read anew each time.
[[nodiscard]] std::shared_ptr<const DeviceProfile> find_device_profile(const std::string& name_or_path);

}  // namespace tilery::detail
