#include "runtime/verify/oracle.hpp"

#include "jit/graph/walk.hpp"
#include "jit/passes/patterns.hpp"
#include "jit/support/float_mode.hpp"
#include "runtime/options/settings.hpp"
#include "runtime/verify/bounds/walk.hpp"
#include "runtime/verify/goldens.hpp"
#include "runtime/verify/interpreter.hpp"
#include "runtime/verify/writers.hpp"

namespace tilery::detail {
namespace {

int count_library_ops(const Graph& graph) {
  int count = 0;
  for_each_node(graph.body, [&](const Node& node) { count += node.op->kind == OpKind::library ? 1 : 0; });
  return count;
}

bool admits(Reals bounds, double x, bool nan_may_vanish) {
  return may_be_nan(bounds) ? nan_may_vanish || is_any(bounds) || std::isnan(x) : bounds.low <= x && x <= bounds.high;
}
bool admits(Wholes bounds, std::int64_t x, bool /*nan_may_vanish*/) { return bounds.low <= x && x <= bounds.high; }

template <class I>
std::optional<Mismatch> find_outliers(const std::string& name, const Array& got, const Bounds& bounds,
                                      bool nan_may_vanish) {
  using T = Bounds::Stored<I>;
  const Array nearest = copy_of(got), mask = Array::zeros(got.shape(), boolean);
  bool is_wrong = false;
  for (std::int64_t i = 0; i < got.size(); ++i) {
    const I allowed = bounds.at<I>(i);
    const T x = flat<T>(got)[i];
    if (admits(allowed, x, nan_may_vanish)) continue;
    flat<T>(nearest)[i] = static_cast<T>(x < allowed.low ? allowed.low : allowed.high);
    flat<bool>(mask)[i] = is_wrong = true;
  }
  if (!is_wrong) return std::nullopt;
  Mismatch mismatch = describe_mismatch(name, got, nearest, mask);
  mismatch.criterion = "beyond the interpreter's error bounds; the nearest bound is given as expected";
  return mismatch;
}

std::optional<Mismatch> judge_output(const std::string& name, const Array& got, DType dtype, const Bounds& bounds,
                                     bool nan_may_vanish) {
  if (got.dtype() != dtype || got.shape() != bounds.low.shape()) {
    return Mismatch{.name = name,
                    .type_error = message("it is {}, but should be {}{}", got, dtype, bounds.low.shape())};
  }
  return (is_float(dtype) ? find_outliers<Reals> : find_outliers<Wholes>)(name, widened(got), bounds, nan_may_vanish);
}

/// A float counts if its width is at most a sixteenth of its own magnitude plus the tensor's median one.
std::int64_t count_tight(const Bounds& bounds) {
  std::int64_t tight = 0;
  std::vector<double> centres;
  const auto centre_of = [](Reals x) { return std::fabs(x.low + x.high) / 2; };
  for (std::int64_t i = 0; i < bounds.low.size(); ++i) {
    if (bounds.low.dtype() == i64) {
      tight += bounds.at<Wholes>(i).low == bounds.at<Wholes>(i).high;
    } else if (const double centre = centre_of(bounds.at<Reals>(i)); std::isfinite(centre)) {
      centres.push_back(centre);
    }
  }
  if (bounds.low.dtype() == i64) return tight;
  const auto median = centres.begin() + std::ssize(centres) / 2;
  std::nth_element(centres.begin(), median, centres.end());
  const double typical = (centres.empty() ? 0 : *median) + 1e-28;
  for (std::int64_t i = 0; i < bounds.low.size(); ++i) {
    const Reals x = bounds.at<Reals>(i);
    tight += is_nan(x) || x.low == x.high || 16 * (x.high - x.low) < centre_of(x) + typical;
  }
  return tight;
}

/// The loosest tolerance worth having for floats, as a share of a tensor's largest element.
double loosest_share(const Graph& graph) {
  double share = 1e-3;
  for (const Value& value : graph.values)
    share = std::max(share, value.dtype == bf16 ? 5e-2 : value.dtype == f16 ? 1e-2 : 0);
  return share;
}

/// How far an element may be from `golden`, beyond what `rtol` allows.
double excess(const Bounds& bounds, const Array& golden, std::int64_t i, double rtol) {
  if (golden.dtype() == i64) return bounds.at<Wholes>(i).low == bounds.at<Wholes>(i).high ? 0 : HUGE_VAL;
  const Reals x = bounds.at<Reals>(i);
  if (is_nan(x) || x.low == x.high) return 0;
  const double centre = flat<float>(golden)[i];
  return std::isfinite(x.high - x.low) ? std::max(x.high - centre, centre - x.low) - rtol * std::fabs(centre)
                                       : HUGE_VAL;
}

}  // namespace

Oracle::Oracle(const Graph& graph, ArgumentSpan args, bool keep_promoted)
    : graph_(graph), before_(with_own_outputs(graph, args)) {
  const DefaultFloatMode float_mode;
  outputs_ = interpret_bounds(graph, args, keep_promoted);
}

Oracle::Oracle(const Graph& graph, ArgumentSpan args, const Settings& settings)
    : graph_(graph),
      is_rewritten_(settings.pattern_rewrites &&
                    count_library_ops(rewrite_patterns(graph)) != count_library_ops(graph)),
      before_(with_own_outputs(graph, args)) {
  const DefaultFloatMode float_mode;
  outputs_ = interpret_bounds(graph, args, settings.keep_promoted || is_rewritten_);
}

std::vector<Mismatch> Oracle::judge(ArgumentSpan args, std::span<const Array> returned) const {
  const DefaultFloatMode float_mode;
  std::vector<Mismatch> mismatches;
  const Outcome outcome{graph_, before_, args, returned};
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    if (!outputs_[i]) continue;
    const ValueId value = i < args.size() ? graph_.parameters[i].value : graph_.body.tensor_yields[i - args.size()];
    if (auto mismatch = judge_output(outcome.title(i), outcome[i], graph_[value].dtype, *outputs_[i], is_rewritten_)) {
      add_writers(*mismatch, graph_, before_, i);
      mismatches.push_back(std::move(*mismatch));
    }
  }
  return mismatches;
}

Tolerance Oracle::tolerance_for(std::size_t position, const Array& golden) const {
  constexpr double most_undecided = 0.01;
  const Array wide = widened(golden);
  Tolerance tolerance;
  double limit = 0;
  if (wide.dtype() == f32) {
    tolerance.rtol = golden.dtype() == f32 ? 1e-5 : golden.dtype() == f16 ? 1e-3 : 8e-3;
    for (const float x : flat<const float>(wide))
      limit = std::isfinite(x) ? std::max<double>(limit, std::fabs(x)) : limit;
    limit = std::max(limit * loosest_share(graph_), 1e-6);
  }
  if (outputs_.empty()) return {tolerance.rtol, limit, most_undecided};
  double undecided = 0;
  for (std::int64_t i = 0; i < wide.size(); ++i) {
    const double distance = excess(outputs_[position].value(), wide, i, tolerance.rtol);
    tolerance.atol = std::max(tolerance.atol, std::min(distance, limit));
    undecided += distance > limit ? 1 : 0;
  }
  if (undecided > 0)
    tolerance.max_mismatch = std::min((undecided + 0.5) / static_cast<double>(wide.size()), most_undecided);
  return tolerance;
}

double Oracle::tightness() const {
  std::int64_t tight = 0, all = 0;
  for (const std::optional<Bounds>& output : outputs_) {
    if (!output) continue;
    tight += count_tight(*output);
    all += output->low.size();
  }
  if (outputs_.empty()) return 0;
  return all == 0 ? 1 : static_cast<double>(tight) / static_cast<double>(all);
}

}  // namespace tilery::detail
