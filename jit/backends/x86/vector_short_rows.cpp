#include "jit/backends/x86/vector_short_rows.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "jit/backends/x86/vector_registers.hpp"
#include "jit/support/small_buffer.hpp"

namespace tilery::detail::lanes {
namespace {

class RowGroups final : public CompiledLoop {
 public:
  RowGroups(const Loop& loop, int rows, std::unique_ptr<const CompiledLoop> plain,
            std::unique_ptr<const CompiledLoop> groups)
      : rows_(rows),
        columns_(loop.usual_inner_count),
        streams_(loop.inner_strides.size()),
        plain_(std::move(plain)),
        groups_(std::move(groups)) {
    for (const Node& node : loop.nodes) {
      if (node.op == Op::store) stored_streams_.push_back(node.stream);
    }
  }

  Fault run(Cursor* cursors, std::int64_t outer_count, std::int64_t inner_count) const override {
    bool can_group = inner_count == columns_ && outer_count >= rows_;
    // The rows of a recurrence wait for each other.
    for (const int stream : stored_streams_) can_group = can_group && cursors[stream].outer_stride != 0;
    if (!can_group) return plain_->run(cursors, outer_count, inner_count);
    if (const std::int64_t rest = outer_count % rows_; rest > 0) {
      const SmallBuffer<Cursor, 32> last(streams_);
      for (std::size_t stream = 0; stream < streams_; ++stream) {
        last[stream] = cursors[stream];
        last[stream].address += static_cast<std::uintptr_t>(outer_count - rest) * cursors[stream].outer_stride;
      }
      if (const Fault fault = plain_->run(last.data(), rest, inner_count)) return fault;
    }
    return groups_->run(cursors, outer_count / rows_, inner_count);
  }

  [[nodiscard]] std::vector<MachineCode> machine_code() const override {
    return {groups_->machine_code().at(0), plain_->machine_code().at(0)};
  }

 private:
  int rows_, columns_;
  std::size_t streams_;
  std::vector<int> stored_streams_;
  std::unique_ptr<const CompiledLoop> plain_, groups_;
};

}  // namespace

int rows_side_by_side(const Loop& loop, int vector_count, int lanes) {
  constexpr int long_body = 20, cheap_outer_section = 8;
  if (loop.usual_inner_count != lanes && loop.usual_inner_count != 2 * lanes) return 1;
  const int rows = RegisterPlan::max_copies * lanes / loop.usual_inner_count;
  const auto is_barred = [](const Node& node) { return node.op == Op::outer_position || node.op == Op::call; };
  const bool gains = loop.size() - loop.body_begin >= long_body && loop.carried_streams.empty() &&
                     loop.body_begin - loop.outer_begin <= cheap_outer_section &&
                     std::ranges::count(loop.nodes, Op::reduce, &Node::op) * rows <= vector_count / 4;
  return gains && std::ranges::none_of(loop.nodes, is_barred) ? rows : 1;
}

Loop without_outer_section(const Loop& loop) {
  Loop flat = loop;
  flat.nodes.clear();
  flat.body_begin = flat.outer_begin;
  std::vector<int> new_ids(loop.nodes.size(), none);
  // An outer value comes just before its first use, so that it holds no register until then.
  const auto place = [&](const auto& self, int id) -> int {
    if (new_ids[id] != none) return new_ids[id];
    Node node = loop.nodes[id];
    for (int& argument : node.arguments) argument = argument == none ? none : self(self, argument);
    flat.nodes.push_back(node);
    return new_ids[id] = flat.size() - 1;
  };
  for (int id = 0; id < loop.size(); ++id) {
    if (id < loop.outer_begin || id >= loop.body_begin) place(place, id);
  }
  return flat;
}

std::unique_ptr<const CompiledLoop> with_row_groups(const Loop& loop, int rows,
                                                    std::unique_ptr<const CompiledLoop> plain,
                                                    std::unique_ptr<const CompiledLoop> groups) {
  return std::make_unique<RowGroups>(loop, rows, std::move(plain), std::move(groups));
}

}  // namespace tilery::detail::lanes
