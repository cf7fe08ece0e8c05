// Whole files in and out. Errors give the cause but not the path: wrap the work in `naming_errors(path, ...)`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace tilery::detail {

/// The bytes of a file, aligned to 64. Unless they are read-only they may be changed, which never changes the file.
struct FileBytes {
  enum class Access : std::uint8_t { writable, read_only };

  /// Maps a large file, and reads a small one or a pipe.
  [[nodiscard]] static FileBytes read(const std::string& path, Access access = Access::writable);
  [[nodiscard]] static FileBytes copy_of(std::string_view bytes);

  [[nodiscard]] std::string_view text() const { return {reinterpret_cast<const char*>(data), size}; }

  std::byte* data = nullptr;
  std::size_t size = 0;
  std::shared_ptr<void> owner;  ///< Keeps `data` alive.
};

/// Whether `owner` is that of a read-only mapping. The file then has all its bytes, so its pages can be let go.
[[nodiscard]] bool is_read_only_mapping(const std::shared_ptr<void>& owner);

/// Takes the pages that hold these bytes of a read-only mapping out of the process. A later read brings them back.
void release_pages(std::uintptr_t first_byte, std::uintptr_t end_byte);

/// Writes `pieces`, one after another, to a new file that then takes the place of `path`. So a failure leaves no
/// partial file and keeps the old one, and arrays mapped from the old one stay valid. A symbolic link is followed. A
/// pipe, a device and a file that is named by its descriptor, as in /dev/stdout, are written directly.
void write_file_atomically(const std::string& path, const std::vector<std::string_view>& pieces);

}  // namespace tilery::detail
