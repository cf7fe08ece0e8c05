// Records the probes of a kernel on any back end. The kernel is traced again with one more argument, a tape, to which
// each probe appends its tile by ordinary stores.
#pragma once

#include <deque>
#include <exception>
#include <memory>
#include <string>
#include <vector>

#include "dsl/trace.hpp"
#include "jit/support/function_ref.hpp"
#include "runtime/kernel/variant.hpp"
#include "runtime/verify/writers.hpp"

namespace tilery::detail {

/// A probe in the text of a kernel.
struct ProbeSite {
  std::string name;
  Location where;
  bool print;
  ValueId value;
  DType dtype;
  std::size_t rank;
  std::size_t whole_rank;  ///< Of the tensor that its tiles form.
  Writer maker;            ///< The op that made the value, in the loops around the probe.
};

/// One pass of a launch through a probe.
struct ProbeHit {
  const ProbeSite* site;
  Write write;  ///< Its box lies in the whole tensor.
  Array tile;
};

struct ProbeHits {
  std::vector<ProbeHit> hits;    ///< In order.
  std::exception_ptr failure{};  ///< What ended the launch early, if anything did.
};

class ProbeTape final : ProbeSink {
 public:
  /// Compiles for arguments like `args`, for which `graph` was traced.
  ProbeTape(const KernelSource& source, const Graph& graph, ArgumentSpan args, const CompileOptions& options);

  /// Has `launch` run `variant`, once or twice, on copies of `args`.
  [[nodiscard]] ProbeHits record(ArgumentSpan args, FunctionRef<void(ArgumentSpan)> launch) const;

  std::shared_ptr<const Variant> variant;  ///< Takes the kernel's arguments, and then the tape.

 private:
  void trace(const Arguments& probe) override;
  void name_makers();
  [[nodiscard]] std::vector<ProbeHit> read(std::span<const std::int64_t> words) const;

  Binding tape_{};
  std::deque<ProbeSite> sites_;
};

}  // namespace tilery::detail
