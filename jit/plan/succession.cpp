#include "jit/plan/succession.hpp"

#include <algorithm>
#include <bit>
#include <bitset>
#include <cstdint>
#include <utility>

namespace tilery::detail {
namespace {

using TouchCounts = std::map<BufferId, int>;

TouchCounts count_touches(const Plan& plan, std::span<const Statement> statements) {
  TouchCounts counts;
  for_each_statement(statements, [&](const Statement& statement) {
    for (const Access& access : accesses_of(plan, statement)) ++counts[access.view.buffer];
  });
  return counts;
}

/// Chains stay within a stretch of this many parts, so that the time and memory to find them grow linearly.
constexpr std::size_t stretch_parts = 1024;

/// Which parts of a super kernel wait for which in their own stretch, directly or not.
class Ancestry {
 public:
  explicit Ancestry(const Overlap& overlap) : rows_(overlap.body.size()) {
    for (std::size_t part = 0; part < overlap.body.size(); ++part) {
      for (const std::size_t later : overlap.successors[part]) {
        if (share_stretch(part, later)) (rows_[later] |= rows_[part]).set(part % stretch_parts);
      }
    }
  }

  [[nodiscard]] static bool share_stretch(std::size_t a, std::size_t b) {
    return a / stretch_parts == b / stretch_parts;
  }

  [[nodiscard]] bool waits_for_all(std::size_t later, std::span<const int> parts) const {
    return std::all_of(parts.begin(), parts.end(), [&](std::size_t part) {
      return share_stretch(part, later) && rows_[later][part % stretch_parts];
    });
  }

 private:
  std::vector<std::bitset<stretch_parts>> rows_;
};

/// A chain takes the room of its largest buffer, so only those of a like size form one.
int size_rank(const Buffer& buffer) {
  if (buffer.max_bytes == no_bound || buffer.max_bytes > local_memory_budget) return -1;
  return static_cast<int>(std::bit_width(static_cast<std::uint64_t>(buffer.max_bytes)));
}

/// Moves each of `allocations[part]` into the super kernel, between that part and those that it waits for.
void put_before_parts(Overlap& overlap, std::vector<Statements> allocations) {
  std::vector<int> entries = {0};
  for (const Statements& list : allocations) entries.push_back(entries.back() + static_cast<int>(list.size()) + 1);
  Statements parts = std::exchange(overlap.body, {});
  std::vector<std::vector<int>> successors = std::exchange(overlap.successors, {});
  const std::vector<int> counts = std::exchange(overlap.predecessor_counts, {});
  for (std::size_t part = 0; part < parts.size(); ++part) {
    overlap.predecessor_counts.push_back(counts[part]);
    for (Statement& allocation : allocations[part]) {
      overlap.body.push_back(std::move(allocation));
      overlap.successors.push_back({static_cast<int>(overlap.body.size())});
      overlap.predecessor_counts.push_back(1);
    }
    overlap.body.push_back(std::move(parts[part]));
    for (int& later : successors[part]) later = entries[later];
    overlap.successors.push_back(std::move(successors[part]));
  }
}

class Chainer {
 public:
  explicit Chainer(const Plan& plan) : plan_(plan) {}

  void visit(Statements& statements) {
    for (Statement& statement : statements) {
      for (Statements* body : statement.bodies()) visit(*body);
    }
    if (std::none_of(statements.begin(), statements.end(), runs_side_by_side)) return;
    if (touches_.empty()) touches_ = count_touches(plan_, plan_.body);
    std::map<BufferId, Allocate> unused;
    for (Statement& statement : statements) {
      if (runs_side_by_side(statement)) chain_within(std::get<Overlap>(statement), unused);
      for (const auto& touch : count_touches(plan_, {&statement, 1})) unused.erase(touch.first);
      if (const auto* allocate = statement.as<Allocate>()) unused.emplace(allocate->buffer, *allocate);
    }
    std::erase_if(statements, [&](const Statement& statement) {
      return statement.as<Allocate>() != nullptr && firsts.contains(statement.as<Allocate>()->buffer);
    });
  }

  std::map<BufferId, BufferId> firsts;

 private:
  static bool runs_side_by_side(const Statement& statement) {
    return statement.as<Overlap>() != nullptr && statement.as<Overlap>()->is_concurrent;
  }

  /// `unused` has the buffers that are allocated before the super kernel and hold nothing yet.
  void chain_within(Overlap& overlap, const std::map<BufferId, Allocate>& unused) {
    std::vector<BufferId> by_first_use;
    std::map<BufferId, std::vector<int>> users;
    TouchCounts inside;
    for (int part = 0; part < std::ssize(overlap.body); ++part) {
      for (const auto& [buffer, count] : count_touches(plan_, {&overlap.body[part], 1})) {
        if (!unused.contains(buffer)) continue;
        if (!users.contains(buffer)) by_first_use.push_back(buffer);
        users[buffer].push_back(part);
        inside[buffer] += count;
      }
    }
    const Ancestry ancestry(overlap);
    std::vector<Statements> allocations(overlap.body.size());
    std::map<int, std::vector<BufferId>> ends_by_size;  // The last buffer of each chain that can go on.
    for (const BufferId buffer : by_first_use) {
      const std::span<const int> own = users[buffer];
      const auto follows_first = [&](int user) { return ancestry.waits_for_all(user, own.first(1)); };
      const auto is_done_by_then = [&](BufferId earlier) { return ancestry.waits_for_all(own[0], users[earlier]); };
      std::vector<BufferId>& ends = ends_by_size[size_rank(plan_[buffer])];
      if (!ends.empty() && !Ancestry::share_stretch(users[ends.back()][0], own[0])) ends.clear();
      const auto end = std::find_if(ends.rbegin(), ends.rend(), is_done_by_then);
      if (end != ends.rend() && std::all_of(own.begin() + 1, own.end(), follows_first)) {
        const BufferId first = firsts.contains(*end) ? firsts.at(*end) : *end;
        firsts[buffer] = first;
        allocations[own[0]].emplace_back(unused.at(buffer));
        ends.erase(std::next(end).base());
      }
      if (inside[buffer] + 1 == touches_.at(buffer)) ends.push_back(buffer);  // The one outside is its allocation.
    }
    put_before_parts(overlap, std::move(allocations));
  }

  const Plan& plan_;
  TouchCounts touches_;
};

}  // namespace

std::map<BufferId, BufferId> chain_buffers(Plan& plan) {
  Chainer chainer(plan);
  chainer.visit(plan.body);
  return std::move(chainer.firsts);
}

}  // namespace tilery::detail
