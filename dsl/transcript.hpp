#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "builder.hpp"
#include "tensor.hpp"

namespace tilery::detail {

/// What the bodies of the open C++ loops have handed to the DSL. A body that is traced twice must hand over the same
/// numbers and outer tensors both times, or else a plain C++ variable changes in it, which no loop can carry.
class Transcript {
 public:
  /// Leaves out the calls that the DSL makes of itself, which may depend on what is constant.
  class Pause {
   public:
    Pause();
    ~Pause();
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;
  };

  void note_int(const Binding& integer, Location where);
  void note_tensor(const Binding& tensor, Location where);
  void note(const Scalar& operand, Location where);
  void note(const OpSignature& op, Location where);
  /// An integer that the DSL gave to the body. It may rightly differ between passes, and then so may all that follows.
  void note_answer(const Binding& integer, Location where);

  void enter_loop() { ++loops_; }
  void leave_loop();
  [[nodiscard]] std::size_t size() const { return entries_.size(); }

  /// Warns if the passes that start at `first` and `second` differ, and forgets the first. The windows from outside
  /// the loop are those below `outer_windows`.
  void compare(std::size_t first, std::size_t second, std::int64_t outer_windows, Builder& builder, Location loop);

 private:
  enum class Kind : std::uint8_t { integer, real, tensor, op, answer };
  struct Entry {
    Kind kind;
    std::optional<std::int64_t> bits;  ///< Nothing for a run-time integer.
    Location where;
  };

  void add(Entry entry);
  [[nodiscard]] static std::string describe_change(const Entry& first, const Entry& second);

  std::vector<Entry> entries_;
  int loops_ = 0;
  int pauses_ = 0;
};

}  // namespace tilery::detail
