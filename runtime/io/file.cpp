#include "runtime/io/file.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <system_error>
#include <utility>

#include "dsl/error.hpp"
#include "jit/support/memory_pool.hpp"

namespace tilery::detail {
namespace {

/// Below this a copy is as fast as a mapping, and is safe from later changes to the file.
constexpr std::size_t smallest_mapped_file = std::size_t{1} << 20;
/// A pipe or a device may never end.
constexpr std::size_t max_streamed_bytes = std::size_t{2} << 30;

[[noreturn]] void throw_system_error(std::string_view action) {
  const int code = errno;
  throw Error("cannot {}: {}", action, std::generic_category().message(code));
}

class OpenFile {
 public:
  OpenFile(const std::string& path, int flags) : descriptor_(open(path.c_str(), flags | O_CLOEXEC, 0666)) {}
  explicit OpenFile(int descriptor) : descriptor_(descriptor) {}
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile() {
    if (is_open()) close(descriptor_);
  }

  [[nodiscard]] bool is_open() const { return descriptor_ >= 0; }
  [[nodiscard]] int descriptor() const { return descriptor_; }

  [[nodiscard]] std::string read_to_end() const {
    std::string bytes;
    std::array<char, 1 << 14> chunk;
    while (const ssize_t count = ::read(descriptor_, chunk.data(), chunk.size())) {
      if (count < 0 && errno == EINTR) continue;
      if (count < 0) throw_system_error("read the file");
      if (bytes.size() + count > max_streamed_bytes) {
        throw Error("a pipe or device gave more than the limit of {} bytes; use a file", max_streamed_bytes);
      }
      bytes.append(chunk.data(), count);
    }
    return bytes;
  }

  void write_and_close(const std::vector<std::string_view>& pieces) {
    for (std::string_view rest : pieces) {
      while (!rest.empty()) {
        const ssize_t count = write(descriptor_, rest.data(), rest.size());
        if (count < 0 && errno != EINTR) throw_system_error("write the file");
        rest.remove_prefix(std::max<ssize_t>(count, 0));
      }
    }
    // A network file system may report a full disk only now.
    if (close(std::exchange(descriptor_, -1)) != 0) throw_system_error("write the file");
  }

 private:
  int descriptor_;
};

struct Unmapper {
  std::size_t size;
  bool is_read_only;

  void operator()(void* start) const { munmap(start, size); }
};

/// The part of `path` up to and including its last slash.
std::string folder_prefix(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

/// A link there, such as /proc/self/fd/1, stands for a file that is open, whatever has become of its name.
bool is_in_proc(const std::string& path) {
  struct statfs system {};
  return statfs((folder_prefix(path) + ".").c_str(), &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

/// Where `path` leads, even if nothing is there yet. It stops in /proc.
std::string follow_links(std::string path) {
  std::array<char, PATH_MAX> target;
  for (int hops = 0; hops < 40; ++hops) {
    if (is_in_proc(path)) return path;
    const ssize_t length = readlink(path.c_str(), target.data(), target.size());
    if (length <= 0) return path;
    path = (target[0] == '/' ? "" : folder_prefix(path)).append(target.data(), length);
  }
  throw Error("cannot write the file: its symbolic links form a loop");
}

/// Standard output, standard error and a descriptor that appends are streams, which others write to as well. Opened
/// anew, their file would lose what they wrote, and they would then write over what was saved.
OpenFile open_in_place(const std::string& path, const struct stat& file) {
  const int number = S_ISREG(file.st_mode) ? std::atoi(path.c_str() + folder_prefix(path).size()) : -1;
  struct stat held {};
  const bool is_ours = fstat(number, &held) == 0 && held.st_dev == file.st_dev && held.st_ino == file.st_ino;
  if (is_ours && (number == STDOUT_FILENO || number == STDERR_FILENO || (fcntl(number, F_GETFL) & O_APPEND) != 0)) {
    return OpenFile(fcntl(number, F_DUPFD_CLOEXEC, 0));
  }
  return {path, O_WRONLY | O_TRUNC};
}

void replace_file(const std::string& path, const std::vector<std::string_view>& pieces, const struct stat* old) {
  static std::atomic<int> serial = 0;
  const std::string draft = message("{}.tilery-{}-{}.part", folder_prefix(path), getpid(), ++serial);
  OpenFile file(draft, O_WRONLY | O_CREAT | O_EXCL);
  if (!file.is_open() && errno == EEXIST) return replace_file(path, pieces, old);
  if (!file.is_open()) throw_system_error("create the file");
  try {
    if (old != nullptr) fchmod(file.descriptor(), old->st_mode & 0777);
    file.write_and_close(pieces);
    if (rename(draft.c_str(), path.c_str()) != 0) throw_system_error("create the file");
  } catch (...) {
    unlink(draft.c_str());
    throw;
  }
}

}  // namespace

FileBytes FileBytes::read(const std::string& path, Access access) {
  const OpenFile file(path, O_RDONLY);
  struct stat status {};
  if (!file.is_open() || fstat(file.descriptor(), &status) != 0) throw_system_error("open the file");
  const auto size = static_cast<std::size_t>(status.st_size);
  if (!S_ISREG(status.st_mode) || size < smallest_mapped_file) return copy_of(file.read_to_end());
  const bool is_read_only = access == Access::read_only;
  const int protection = is_read_only ? PROT_READ : PROT_READ | PROT_WRITE;
  void* mapping = mmap(nullptr, size, protection, MAP_PRIVATE | MAP_NORESERVE, file.descriptor(), 0);
  if (mapping == MAP_FAILED) throw_system_error("map the file");
  return {static_cast<std::byte*>(mapping), size, {mapping, Unmapper{size, is_read_only}}};
}

FileBytes FileBytes::copy_of(std::string_view bytes) {
  const auto block = std::make_shared<PooledBlock>(bytes.size());
  std::copy(bytes.begin(), bytes.end(), reinterpret_cast<char*>(block->data()));
  return {block->data(), bytes.size(), block};
}

bool is_read_only_mapping(const std::shared_ptr<void>& owner) {
  const Unmapper* unmapper = std::get_deleter<Unmapper>(owner);
  return unmapper != nullptr && unmapper->is_read_only;
}

void release_pages(std::uintptr_t first_byte, std::uintptr_t end_byte) {
  const std::uintptr_t start = first_byte - first_byte % getpagesize();
  // It fails on locked pages, which then stay as the caller wished.
  madvise(std::bit_cast<void*>(start), end_byte - start, MADV_DONTNEED);
}

void write_file_atomically(const std::string& path, const std::vector<std::string_view>& pieces) {
  struct stat old {};
  const bool exists = stat(path.c_str(), &old) == 0;
  const std::string target = follow_links(path);
  if (exists && (!S_ISREG(old.st_mode) || is_in_proc(target))) {
    OpenFile stream = open_in_place(target, old);
    if (!stream.is_open()) throw_system_error("write the file");
    return stream.write_and_close(pieces);
  }
  // A rename would get round the file's own permissions.
  if (exists && access(path.c_str(), W_OK) != 0) throw_system_error("write the file");
  replace_file(target, pieces, exists ? &old : nullptr);
}

}  // namespace tilery::detail
