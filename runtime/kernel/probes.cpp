#include "runtime/kernel/probes.hpp"

#include <algorithm>
#include <cmath>

#include "dsl/probe.hpp"
#include "jit/support/text.hpp"
#include "runtime/kernel/probe_tape.hpp"
#include "runtime/options/log.hpp"
#include "runtime/verify/array_text.hpp"

namespace tilery::detail {
namespace {

using HitList = std::vector<const ProbeHit*>;

void collect_probes(const Block& block, std::map<std::string, bool>& found) {
  for (const Node& node : block.nodes) {
    if (node.is(probe_op)) found[node.get<std::string>("name")] |= node.get<bool>("print");
    for (const Block& inner : node.blocks) collect_probes(inner, found);
  }
}

std::map<std::string, HitList> by_name(std::span<const ProbeHit> hits) {
  std::map<std::string, HitList> lists;
  for (const ProbeHit& hit : hits) lists[hit.site->name].push_back(&hit);
  return lists;
}

/// The least shape that holds every tile.
Sizes whole_shape(const HitList& hits) {
  const ProbeSite& first = *hits[0]->site;
  Sizes shape(first.whole_rank);
  for (const ProbeHit* hit : hits) {
    if (hit->site->dtype != first.dtype || hit->site->whole_rank != first.whole_rank) {
      throw Error(hit->site->where, "probe {} differs in dtype or rank from the one of that name at {}",
                  in_quotes(first.name), first.where);
    }
    for (std::size_t dim = 0; dim < shape.size(); ++dim) {
      const std::int64_t stop =
          hit->write.offsets[dim] + std::min(hit->write.shape[dim], INT64_MAX - hit->write.offsets[dim]);
      shape[dim] = std::max(shape[dim], stop);
    }
  }
  return shape;
}

Array with_tiles(const Array& whole, const HitList& hits) {
  for (const ProbeHit* hit : hits) {
    copy_into(box_view(whole, hit->write.offsets, hit->write.shape), dense_as(hit->tile, whole.dtype()));
  }
  return whole;
}

/// A reference in f32 may be the golden of an f16 tensor, and one in i64 that of an i32.
std::optional<Mismatch> find_departure(const std::string& name, const HitList& hits, const ProbeGolden& golden) {
  const std::string title = "probe " + in_quotes(name);
  const DType dtype = hits[0]->site->dtype;
  if (whole_shape(hits) != golden.array.shape() || is_float(dtype) != is_float(golden.array.dtype())) {
    return Mismatch{.name = title,
                    .type_error = message("it is {}{}, but its golden is {}", dtype, whole_shape(hits), golden.array)};
  }
  const Array expected = widened(golden.array);
  return find_mismatch(title, with_tiles(copy_of(expected), hits), expected, golden.tolerance);
}

}  // namespace

std::map<std::string, bool> probes_in(const Graph& graph) {
  std::map<std::string, bool> found;
  collect_probes(graph.body, found);
  return found;
}

std::map<std::string, Array> assemble_probes(std::span<const ProbeHit> hits) {
  std::map<std::string, Array> tensors;
  for (const auto& [name, list] : by_name(hits)) {
    const DType dtype = list[0]->site->dtype;
    tensors.emplace(name, with_tiles(expanded(rank_0(is_float(dtype) ? NAN : 0), whole_shape(list)).to(dtype), list));
  }
  return tensors;
}

std::vector<Mismatch> find_departures(std::span<const ProbeHit> hits, const ProbeGoldens& goldens) {
  std::map<const ProbeHit*, Mismatch> by_time;
  for (const auto& [name, list] : by_name(hits)) {
    const auto golden = goldens.find(name);
    if (golden == goldens.end()) continue;
    std::optional<Mismatch> mismatch = find_departure(name, list, golden->second);
    if (!mismatch) continue;
    std::vector<Write> writes;
    for (const ProbeHit* hit : list) writes.push_back(hit->write);
    const std::size_t first_wrong = mismatch->type_error.empty() ? blame(*mismatch, writes) : 0;
    by_time.emplace(list[first_wrong], std::move(*mismatch));
  }
  std::vector<Mismatch> departures;
  for (auto& [hit, mismatch] : by_time) departures.push_back(std::move(mismatch));
  return departures;
}

void print_probes(std::span<const ProbeHit> hits) {
  for (const ProbeHit& hit : hits) {
    if (!hit.site->print) continue;
    write_log_line(LogLevel::info, message("probe {}: {} at {}, from {}\n{}", in_quotes(hit.site->name), hit.tile,
                                           hit.write.offsets, hit.write.writer, elements_text(hit.tile)));
  }
}

}  // namespace tilery::detail
