#include "runtime/kernel/state.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include "jit/backends/perf_map.hpp"
#include "jit/backends/targets.hpp"
#include "jit/support/float_mode.hpp"
#include "jit/support/fork_safe_mutex.hpp"
#include "runtime/device/recording.hpp"
#include "runtime/kernel/cached_tiles.hpp"
#include "runtime/options/log.hpp"
#include "runtime/source/tracing.hpp"

namespace tilery::detail {

KernelState::KernelState(KernelSource kernel_source)
    : source(std::move(kernel_source)),
      repacking(std::ranges::count(source.signature, Role::constant, &ParameterSpec::role) != 0
                    ? std::make_shared<RepackWatch>()
                    : nullptr) {}

std::mutex& KernelState::mutex() const {
  return fork_safe_mutex<KernelState, 7>(reinterpret_cast<std::uintptr_t>(this));
}

std::shared_ptr<const Variant> KernelState::find(ArgumentSpan args, const CompileOptions& wanted) {
  const std::lock_guard lock(mutex());
  const auto found = std::find_if(variants_.begin(), variants_.end(),
                                  [&](const auto& variant) { return variant->serves(source, args, wanted); });
  if (found == variants_.end()) return nullptr;
  std::rotate(variants_.begin(), found, found + 1);
  return variants_.front();
}

void KernelState::keep(std::shared_ptr<const Variant> variant) {
  std::shared_ptr<const Variant> oldest;  // Freed after the lock is, as freeing code takes other locks.
  const std::lock_guard lock(mutex());
  if (variants_.size() == most_variants) {
    oldest = std::move(variants_.back());
    variants_.pop_back();
  }
  variants_.insert(variants_.begin(), std::move(variant));
}

std::shared_ptr<const Variant> KernelState::variant_for(ArgumentSpan args, const Settings& settings) {
  check_arguments(source, args);
  if (std::shared_ptr<const Variant> variant = find(args, settings)) return variant;

  const std::lock_guard turn(compiling_);
  if (std::shared_ptr<const Variant> variant = find(args, settings)) return variant;
  const Target& target = runnable(*settings.target);
  const DefaultFloatMode float_mode;  // Constants are folded as they would be computed.
  const auto start = std::chrono::steady_clock::now();
  const HostSpan span(SpanKind::compile, source.name);
  enable_perf_map(settings.perf_map);
  auto variant = with_cached_tiles(std::make_shared<const Variant>(source, args, settings), settings);
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
  log_at(settings, LogLevel::info, "compiled kernel {} for {} in {} ms", source.name, target.name(), time.count());
  for (const Warning& warning : variant->graph.warnings) {
    const std::string line = to_text(warning.where);
    warned_.once(line, [&] { log_at(settings, LogLevel::warn, "{}: {}", line, warning.text); });
  }
  ++compile_count_;
  keep(variant);
  return variant;
}

void KernelState::edit_goldens(FunctionRef<void(Goldens&)> edit) {
  std::shared_ptr<const Goldens> old;  // Freeing an array takes another lock, so it must outlive this one.
  const std::lock_guard lock(mutex());
  const auto edited = std::make_shared<Goldens>(goldens_ ? *goldens_ : Goldens());
  edit(*edited);
  has_goldens_ = !edited->arrays.empty() || !edited->probes.empty();
  old = std::exchange(goldens_, has_goldens_ ? edited : nullptr);
}

std::shared_ptr<const Goldens> KernelState::goldens() const {
  if (!has_goldens_) return nullptr;
  const std::lock_guard lock(mutex());
  return goldens_;
}

}  // namespace tilery::detail
