#include "jit/support/text.hpp"
#include "runtime/cli/commands.hpp"
#include "runtime/cli/console.hpp"
#include "runtime/cli/progress.hpp"
#include "runtime/kernel/case_kernel.hpp"
#include "runtime/options/settings.hpp"
#include "runtime/profile/formats.hpp"
#include "runtime/tune/autotune.hpp"

namespace tilery::cli {

int tune(const TuneRequest& request) {
  using namespace detail;
  if (!(request.seconds > 0)) throw Error("--seconds is {}, but must be more than 0", request.seconds);
  Progress progress;
  progress.show("loading " + request.path);
  const Case loaded = load_case(request.path);
  std::string cache = current_settings()->tuning_cache;
  if (cache.empty()) cache = "tilery-tuning.json";
  const ScopedOption keep("tuning_cache", cache);

  const auto show = [&](const TuneProgress& now) {
    progress.show(message("tuning: {} of {} s, {} candidates, best {}x", fixed(now.seconds, 1), request.seconds,
                          now.candidates, fixed(now.speedup, 2)));
  };
  show({});
  const TuneResult result = naming_errors(loaded.path, [&] {
    return autotune(kernel_of(loaded), loaded.arguments, {request.seconds, show});
  });
  progress.clear();
  print(printable(message("{} candidates: untuned {} ms, tuned {} ms\n{}kept in {}, for the option tuning_cache\n",
                          result.candidates, fixed(result.untuned_ms, 4), fixed(result.tuned_ms, 4),
                          result.tiles.empty() ? "none was clearly faster\n" : result.tiles, cache),
                  "\n"));
  return exit_success;
}

}  // namespace tilery::cli
