#include "runtime/verify/oracle.hpp"

#include "runtime/device/float_mode.hpp"
#include "runtime/verify/bounds/walk.hpp"
#include "runtime/verify/goldens.hpp"
#include "runtime/verify/interpreter.hpp"
#include "runtime/verify/writers.hpp"

namespace tilery::detail {
namespace {

bool admits(Reals bounds, double x) {
  return may_be_nan(bounds) ? is_any(bounds) || std::isnan(x) : bounds.low <= x && x <= bounds.high;
}
bool admits(Wholes bounds, std::int64_t x) { return bounds.low <= x && x <= bounds.high; }

template <class I>
std::optional<Mismatch> find_outliers(const std::string& name, const Array& got, const Bounds& bounds) {
  using T = Bounds::Stored<I>;
  const Array nearest = copy_of(got), mask = Array::zeros(got.shape(), boolean);
  bool is_wrong = false;
  for (std::int64_t i = 0; i < got.size(); ++i) {
    const I allowed = bounds.at<I>(i);
    const T x = flat<T>(got)[i];
    if (admits(allowed, x)) continue;
    flat<T>(nearest)[i] = static_cast<T>(x < allowed.low ? allowed.low : allowed.high);
    flat<bool>(mask)[i] = is_wrong = true;
  }
  if (!is_wrong) return std::nullopt;
  Mismatch mismatch = describe_mismatch(name, got, nearest, mask);
  mismatch.criterion = "beyond the interpreter's error bounds; the nearest bound is given as expected";
  return mismatch;
}

std::optional<Mismatch> judge_output(const std::string& name, const Array& got, DType dtype, const Bounds& bounds) {
  if (got.dtype() != dtype || got.shape() != bounds.low.shape()) {
    return Mismatch{.name = name,
                    .type_error = message("it is {}, but should be {}{}", got, dtype, bounds.low.shape())};
  }
  return (is_float(dtype) ? find_outliers<Reals> : find_outliers<Wholes>)(name, widened(got), bounds);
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

}  // namespace

Oracle::Oracle(const Graph& graph, ArgumentSpan args, bool keep_promoted)
    : graph_(graph), before_(with_own_outputs(graph, args)) {
  const DefaultFloatMode float_mode;
  outputs_ = interpret_bounds(graph, args, keep_promoted);
}

std::vector<Mismatch> Oracle::judge(ArgumentSpan args, std::span<const Array> returned) const {
  const DefaultFloatMode float_mode;
  std::vector<Mismatch> mismatches;
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    if (!outputs_[i]) continue;
    const bool is_argument = i < args.size();
    const ValueId value = is_argument ? graph_.parameters[i].value : graph_.body.tensor_yields[i - args.size()];
    const Array& got = is_argument ? *args[i].array : returned[i - args.size()];
    if (std::optional<Mismatch> mismatch =
            judge_output(tensor_title(graph_, i), got, graph_[value].dtype, *outputs_[i])) {
      add_writers(*mismatch, graph_, before_, i);
      mismatches.push_back(std::move(*mismatch));
    }
  }
  return mismatches;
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
