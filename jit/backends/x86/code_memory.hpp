#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "jit/step/target.hpp"

namespace tilery::detail {

/// An executable copy of finished, position-independent code. It has whole pages of a shared pool to itself, so that
/// they can be written while other code runs, and are never writable and executable at once. Any thread may make and
/// drop these, and a forked child has its own copies.
class ExecutableCode {
 public:
  /// The copy is aligned to 64. Its last `data_bytes` are constants, which `machine_code` leaves out.
  ExecutableCode(std::string name, std::span<const std::uint8_t> bytes, std::size_t data_bytes = 0);

  /// The function that starts `offset` bytes in: `code.entry<void(const Arguments*)>()`.
  template <class Signature>
  [[nodiscard]] Signature* entry(std::size_t offset = 0) const {
    return reinterpret_cast<Signature*>(pages_.get() + offset);
  }

  [[nodiscard]] MachineCode machine_code() const { return {name_, {pages_.get(), instruction_bytes_}}; }

 private:
  struct ReturnToPool {
    std::size_t bytes;
    bool is_listed;  ///< In the perf map, which has no way to say that an address changed hands.
    void operator()(std::uint8_t* pages) const;
  };

  std::string name_;
  std::size_t instruction_bytes_;
  std::unique_ptr<std::uint8_t, ReturnToPool> pages_;
};

}  // namespace tilery::detail
