// Whole files in and out. Errors give the cause but not the path: wrap the work in `naming_errors(path, ...)`.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace tilery::detail {

/// The bytes of a file, aligned to 64. They may be changed, which never changes the file.
struct FileBytes {
  /// Maps a large file, and reads a small one or a pipe.
  [[nodiscard]] static FileBytes read(const std::string& path);
  [[nodiscard]] static FileBytes copy_of(std::string_view bytes);

  [[nodiscard]] std::string_view text() const { return {reinterpret_cast<const char*>(data), size}; }

  std::byte* data = nullptr;
  std::size_t size = 0;
  std::shared_ptr<void> owner;  ///< Keeps `data` alive.
};

/// Writes `pieces`, one after another, to a new file that then takes the place of `path`. So a failure leaves no
/// partial file and keeps the old one, and arrays mapped from the old one stay valid. A symbolic link is followed. A
/// pipe, a device and a file that is named by its descriptor, as in /dev/stdout, are written directly.
void write_file_atomically(const std::string& path, const std::vector<std::string_view>& pieces);

}  // namespace tilery::detail
