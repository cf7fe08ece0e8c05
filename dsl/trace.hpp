#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "builder.hpp"
#include "scopes.hpp"
#include "tensor.hpp"
#include "transcript.hpp"
#include "updates.hpp"

namespace tilery::detail {

/// What an op gives, or a loop carries.
using TracedValue = std::variant<Tensor, Int>;

/// Traces the stores that record a probe. It needs the loops around to run in order.
class ProbeSink {
 public:
  virtual void trace(const Arguments& probe) = 0;

 protected:
  ~ProbeSink() = default;
};

/// Records the DSL calls of this thread into a graph, for as long as it lives.
class Trace {
 public:
  explicit Trace(Graph& graph);
  ~Trace();
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;

  /// This thread's trace, if there is one.
  [[nodiscard]] static Trace*& active();
  /// The same, for a DSL call at `where`. Throws if there is none, or if a destructor has found an error.
  [[nodiscard]] static Trace& current(Location where);

  Tensor add_parameter(std::string name, Role role, DType dtype, Extents extents);
  Int add_scalar_parameter(std::string name);
  /// Checks the kernel as a whole, and makes what was traced the body of the graph.
  void finish(const std::vector<Tensor>& returned, Location where);

  Tensor wrap(ValueId value, Location where) { return Tensor(bind(Window{value, builder.whole(value), where})); }
  Binding bind(const Window& window);
  [[nodiscard]] Binding bind(Extent integer) const;

  /// The window of a tensor. `use` also notes that its contents are needed.
  [[nodiscard]] const Window& window(const Binding& tensor, Location where) const;
  const Window& use(const Binding& tensor, Location where);
  /// What a tensor holds at this point of the program.
  ValueId read(const Binding& tensor, Location where);
  Extent read_int(const Binding& integer, Location where);
  Extents read_ints(const std::vector<Int>& integers, Location where);
  Argument read(const Operand& operand, Location where);
  void store(const Binding& target, const Operand& value, Location where);

  /// To and from the form in which the builder's loops and branches take and give values.
  Carried carry(const Binding& value, bool is_tensor, Location where);
  std::vector<Carried> carry(const std::vector<TracedValue>& values, Location where);
  Binding bind_carried(const Carried& value);
  std::vector<TracedValue> wrap(const std::vector<Carried>& values);
  /// The index of the innermost open loop, and the slice from there to the next index.
  [[nodiscard]] Int loop_index() const;
  [[nodiscard]] Slice loop_tile() const;

  /// The binding that a tensor variable takes when `next` is assigned to it. Assigning to the name of an output is
  /// most often a store that lacks `(all)`, so such a value is watched for a use.
  Binding rebind(const Binding& previous, const Binding& next);
  /// If `watched` is such a value, a use of `heir` now counts as a use of it. Gives whether it is.
  bool pass_watch(const Binding& watched, const Binding& heir);
  /// Notes that `+=` or its like is about to rebind a name from `previous` to `next`.
  void note_update(const Binding& previous, const Binding& next, Location where);
  [[nodiscard]] std::int64_t window_count() const { return std::ssize(windows_); }

  Builder builder;
  Scopes scopes;
  Transcript transcript;
  ProbeSink* probe_sink = nullptr;

 private:
  struct Rebinding {
    ValueId target;
    Location where;
    bool used = false;
  };

  void require_own(const Binding& binding, Location where) const;
  [[nodiscard]] const Parameter* parameter_of(ValueId value) const;
  [[nodiscard]] bool is_storable(ValueId value) const;
  void require_known_extents(ValueId returned, Location where) const;

  std::uint32_t id_;
  Trace* outer_;
  std::vector<Window> windows_;
  std::vector<Rebinding> rebindings_;
  std::map<std::int32_t, std::size_t> watched_;  ///< From a window to its entry in `rebindings_`.
  std::set<ValueId> stored_;
  Updates updates_;
};

}  // namespace tilery::detail
