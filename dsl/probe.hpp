// Names an intermediate tensor, so that it can be printed, saved and compared with a golden.
#pragma once

#include <string>
#include <vector>

#include "apply.hpp"

namespace tilery {
namespace detail {

/// Traces nothing, unless the trace has a `ProbeSink`. So the compiler never sees a probe, only stores.
std::vector<Tensor> trace_probe(const Arguments& args);

inline constexpr OpParameter probe_parameters[] = {
    {"x"}, {"name", Takes::word}, {"offsets", Takes::extents, "null"}, {"print", Takes::flag, "false"}};
inline constexpr OpSignature probe_op{.name = "probe",
                                      .kind = OpKind::library,
                                      .parameters = probe_parameters,
                                      .body = trace_probe,
                                      .summary = "Names `x` for debugging. It has no result, and changes none."};

}  // namespace detail

struct ProbeOptions {
  /// Where this tile lies in the whole tensor of that name. Extra entries in front index further dims. Without
  /// offsets, each loop around the probe adds a leading dim that counts its iterations.
  Shape offsets{};
  bool print = false;  ///< Each call of the kernel prints the tile to stderr, whenever the probe is passed.
};

/// Names `x`, for `Kernel::probes` and `Kernel::set_probe_golden`. It costs nothing until one of them asks for it.
inline void probe(const TensorOperand& x, const std::string& name, const ProbeOptions& options = {}) {
  const detail::Input offsets = options.offsets.empty() ? detail::Input() : detail::Input(options.offsets);
  detail::apply_all(detail::probe_op, {x, name, offsets, options.print}, x.value.where);
}

}  // namespace tilery
