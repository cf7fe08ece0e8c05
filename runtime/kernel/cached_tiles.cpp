#include "runtime/kernel/cached_tiles.hpp"

#include <array>
#include <charconv>

namespace tilery::detail {
namespace {

std::string spell(const View& view, const ExprPool& exprs) {
  std::string text = message("{}[", view.dtype);
  for (const View::Dim& dim : view.dims) {
    text += message("{}:{},", exprs.upper_bound(dim.extent).value_or(-1), exprs.as_constant(dim.stride).value_or(-1));
  }
  return text;
}

/// FNV-1a, since `std::hash` may differ between the builds that share a file.
std::string stable_hash(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char letter : text) hash = (hash ^ static_cast<unsigned char>(letter)) * 0x100000001b3;
  std::array<char, 16> digits;
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), hash, 16).ptr};
}

}  // namespace

TuningKey tuning_key_of(const Plan& plan) {
  const ExprPool& exprs = plan.graph->exprs;
  std::string text =
      message("{} {};", plan.options.target->name(), int{plan.options.target->traits.has_dot_instructions});
  for (const View& argument : plan.arguments) text += spell(argument, exprs);
  for (const Step& step : plan.steps) {
    const Context& hints = plan.graph->contexts[step.context];
    text += message(";{} {} {} {}", step.ops, hints.cube_tile, hints.vec_tile, int{step.constant != BufferId::none});
    for (const Access& operand : step.operands) text += spell(operand.view, exprs);
  }
  return {cpu_description(), stable_hash(text)};
}

std::shared_ptr<const Variant> with_cached_tiles(std::shared_ptr<const Variant> variant, const Settings& settings) {
  if (settings.tuning_cache.empty() || !variant->executable) return variant;
  const std::optional<TunedTiles> tiles = read_tuned_tiles(settings, tuning_key_of(variant->executable->plan()));
  return tiles && !tiles->empty() ? std::make_shared<const Variant>(*variant, *tiles) : variant;
}

}  // namespace tilery::detail
