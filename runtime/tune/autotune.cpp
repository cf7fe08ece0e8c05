#include "runtime/tune/autotune.hpp"

#include "jit/support/float_mode.hpp"
#include "runtime/kernel/cached_tiles.hpp"
#include "runtime/kernel/call.hpp"
#include "runtime/tune/trial.hpp"
#include "runtime/verify/effects.hpp"

namespace tilery {

TuneResult autotune(const Kernel& kernel, const std::vector<KernelArgument>& given, const TuneOptions& options) {
  using namespace detail;
  if (!(options.seconds > 0)) throw Error("autotune: seconds is {}, but must be more than 0", options.seconds.value);
  KernelState& state = KernelState::of(kernel);
  const FittedArguments args(state.source, given);
  const auto settings = current_settings(state.options);
  const std::shared_ptr<const Variant> present = Call(state, args).variant;
  require_no_effect(present->graph, "autotune");
  if (!present->executable)
    throw Error("autotune: kernel {} runs on the interpreter, which has no tiles", kernel.name());
  if (!settings->tuning_cache.empty()) check_tuning_cache(*settings);

  const auto retile = [&](const TunedTiles& tiles) {
    const DefaultFloatMode float_mode;
    return std::make_shared<const Variant>(*present, tiles);
  };
  const Trials trials(*present, args, settings->cores);
  const auto compile = [&](const TunedTiles& tiles) -> Stopwatch {
    return [&trials, candidate = retile(tiles)] { return trials.seconds_of(*candidate->executable); };
  };
  const Plan& plan = present->executable->plan();
  const SearchOutcome outcome = search_tiles(trials.find_groups(*present->executable), compile, options, plan.tiles);

  state.keep(retile(outcome.tiles));
  if (!settings->tuning_cache.empty()) write_tuned_tiles(*settings, tuning_key_of(plan), kernel.name(), outcome.tiles);
  TuneResult result{1e3 * outcome.untuned_seconds, 1e3 * outcome.tuned_seconds, outcome.candidates};
  for (const auto& [step, tiles] : outcome.tiles) {
    result.tiles += message("step {}, {}: {}\n", step, name_of(plan, plan.steps[step]), tiles);
  }
  return result;
}

}  // namespace tilery
