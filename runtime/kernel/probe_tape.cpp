// The tape is i64. Word 0 counts the words after it that are in use, or would be if they fitted. A hit is its site, the
// index and a "last iteration" flag for each loop, its offsets, its extents, and its elements.
#include "runtime/kernel/probe_tape.hpp"

#include <map>

#include "dsl/primitives.hpp"
#include "runtime/source/tracing.hpp"
#include "runtime/verify/interpreter.hpp"

namespace tilery::detail {
namespace {

constexpr std::int64_t first_tape_words = 1 << 16;

/// A library op comes before the ops of its body, and so gets the credit.
void collect_makers(const Block& block, std::map<ValueId, const Node*>& makers) {
  for (const Node& node : block.nodes) {
    for (const ValueId result : node.results) makers.emplace(result, &node);
    for (const Block& inner : node.blocks) collect_makers(inner, makers);
  }
}

Tensor as_words(const Tensor& x) {
  const Tensor row = reshape(x, {-1});
  return cast(is_float(x.dtype()) ? bitcast(cast(row, f32), i32) : row, i64);
}

Array from_words(std::span<const std::int64_t> words, const Sizes& shape, DType dtype) {
  const Array tile = Array::view(words.data(), shape);
  if (!is_float(dtype)) return tile.to(dtype);
  const Array bits = tile.to(i32);
  return Array::view(bits.raw_data(), f32, shape).to(dtype);
}

}  // namespace

ProbeTape::ProbeTape(const KernelSource& source, const Graph& graph, ArgumentSpan args, const CompileOptions& options) {
  KernelSource recording{source.name, source.signature_for(args.size()), {}, source.where};
  recording.signature.push_back({"the probes' tape", Role::undeclared, std::vector<Dim>{Dynamic}});
  recording.body = [&](std::span<const Binding> bindings) {
    tape_ = bindings.back();
    Trace& trace = Trace::current(source.where);
    trace.probe_sink = this;
    trace.builder.keeps_loops_in_order = true;
    return source.body(bindings.first(bindings.size() - 1));
  };
  std::vector<KernelArgument> with_tape(args.begin(), args.end());
  for (std::size_t i = 0; i < args.size(); ++i) {
    // The copies that it will run on are row-major.
    if (is_stored_to(graph.parameters[i].role))
      with_tape[i] = Array::empty(args[i].array->shape(), args[i].array->dtype());
  }
  with_tape.emplace_back(Array::empty({1}, i64));
  variant = std::make_shared<const Variant>(recording, with_tape, options);
  name_makers();
}

void ProbeTape::name_makers() {
  std::map<ValueId, const Node*> makers;
  collect_makers(variant->graph.body, makers);
  for (ProbeSite& site : sites_) {
    const auto maker = makers.find(site.value);
    if (maker == makers.end() || maker->second->is(window_op)) continue;
    Writer named = writer_of(variant->graph, *maker->second);
    named.loops = std::move(site.maker.loops);
    site.maker = std::move(named);
  }
}

void ProbeTape::trace(const Arguments& probe) {
  Trace& trace = Trace::current(probe.node.where);
  const auto wrap = [&](Expr e) { return Int(trace.bind(Extent{e})); };
  const Tensor x = probe.tensor("x"), tape(tape_);
  Writer maker{"probe", to_text(probe.node.where), trace.builder.context.label};
  Shape header = {sites_.size()}, offsets;
  for (const OpenLoop& loop : trace.builder.loops) {
    maker.loops.push_back({loop_title(loop.name, loop.where)});
    header.insert(header.end(), {wrap(loop.index), (wrap(loop.counter) + 1 == wrap(loop.trips)).as_int()});
    offsets.push_back(wrap(loop.counter));
  }
  offsets.resize(offsets.size() + x.rank());
  if (probe.has("offsets")) offsets = probe.extents("offsets");
  require(std::ssize(offsets) <= max_rank,
          "with a dim for each loop around it, {} has more than {} dims; give it offsets", probe.word("name"),
          max_rank);
  for (const Int& offset : offsets) require(offset >= 0, "the offset {} is negative", offset);
  sites_.push_back({probe.word("name"), probe.node.where, probe.flag("print"), probe.node.tensor("x"), x.dtype(),
                    static_cast<std::size_t>(x.rank()), offsets.size(), std::move(maker)});
  header.insert(header.end(), offsets.begin(), offsets.end());
  for (const Int& extent : x.valid_shape()) header.push_back(extent);

  const Tensor words = as_words(x);
  const Int start = tape(0).item() + 1, first_word = start + header.size(), stop = first_word + words.valid_shape(0);
  cond(stop <= tape.shape(0), [&] {
    for (std::size_t i = 0; i < header.size(); ++i) tape(start + i) = header[i];
    assemble(words, {first_word}, tape);
  });
  tape(0) = stop - 1;                 // Last, so that a launch that fails leaves no half of a hit.
  static_cast<void>(tape(0).item());  // Keeps the compiler from putting that store off until after an op that fails.
}

ProbeHits ProbeTape::record(ArgumentSpan args, FunctionRef<void(ArgumentSpan)> launch) const {
  for (std::int64_t room = first_tape_words;;) {
    std::vector<KernelArgument> own = with_own_outputs(variant->graph, args);
    const Array tape = Array::zeros({room + 1}, i64);
    own.emplace_back(tape);
    std::exception_ptr failure;
    try {
      launch(own);
    } catch (const Error&) {
      failure = std::current_exception();
    }
    const std::int64_t used = flat<std::int64_t>(tape)[0];
    if (used <= room) return {read(flat<const std::int64_t>(tape).subspan(1, used)), failure};
    room = used;
  }
}

std::vector<ProbeHit> ProbeTape::read(std::span<const std::int64_t> words) const {
  const auto take = [&](std::size_t count) { return std::exchange(words, words.subspan(count)).first(count); };
  const auto take_sizes = [&](std::size_t count) {
    const std::span<const std::int64_t> part = take(count);
    return Sizes(part.begin(), part.end());
  };
  std::vector<ProbeHit> hits;
  while (!words.empty()) {
    const ProbeSite& site = sites_.at(take(1)[0]);
    Write write{&site, site.maker, {}, {}};
    for (LoopSpan& loop : write.writer.loops) {
      loop.first = loop.last = take(1)[0];
      loop.only_last_iteration = take(1)[0] != 0;
    }
    write.offsets = take_sizes(site.whole_rank);
    write.shape = take_sizes(site.rank);
    const Array tile = from_words(take(count_of(write.shape)), write.shape, site.dtype);
    write.shape.insert(write.shape.begin(), site.whole_rank - site.rank, 1);
    hits.push_back({&site, std::move(write), tile});
  }
  return hits;
}

}  // namespace tilery::detail
