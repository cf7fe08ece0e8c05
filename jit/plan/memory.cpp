#include "jit/plan/memory.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "jit/graph/walk.hpp"
#include "jit/plan/succession.hpp"

namespace tilery::detail {
namespace {

struct Life {
  int birth = -1;
  int death = -1;
};

/// The span of each buffer, in positions of the plan's text.
class Lives {
 public:
  explicit Lives(const Plan& plan) : plan_(plan), lives_(plan.buffers.size()) { visit(plan.body); }

  [[nodiscard]] const std::vector<Life>& all() const { return lives_; }

 private:
  void visit(const Statements& statements) {
    for (const Statement& statement : statements) {
      const int start = ++now_;
      const std::size_t first_touch = touched_.size();
      for (const Access& access : accesses_of(plan_, statement)) touch(access.view.buffer, start);
      for (const Statements* body : statement.bodies()) visit(*body);

      const auto* overlap = statement.as<Overlap>();
      const bool has_no_order = overlap != nullptr && overlap->is_concurrent;
      if (!has_no_order && statement.as<LoopNest>() == nullptr) continue;
      for (std::size_t i = first_touch; i < touched_.size(); ++i) {
        Life& life = lives_[index_of(touched_[i])];
        if (has_no_order) life.birth = std::min(life.birth, start);
        if (life.birth <= start) life.death = now_;
      }
    }
  }

  void touch(BufferId buffer, int position) {
    if (plan_[buffer].kind != Buffer::Kind::workspace) return;
    Life& life = lives_[index_of(buffer)];
    life = {life.birth < 0 ? position : life.birth, position};
    touched_.push_back(buffer);
  }

  const Plan& plan_;
  std::vector<Life> lives_;
  std::vector<BufferId> touched_;
  int now_ = 0;
};

class LocalMemory {
 public:
  std::optional<std::int64_t> take(std::int64_t bytes) {
    const auto hole = std::find_if(holes_.begin(), holes_.end(), [&](const auto& h) { return h.second >= bytes; });
    if (hole == holes_.end()) return std::nullopt;
    const auto [offset, size] = *hole;
    holes_.erase(hole);
    if (size > bytes) holes_[offset + bytes] = size - bytes;
    return offset;
  }

  void give_back(std::int64_t offset, std::int64_t bytes) {
    auto hole = holes_.emplace(offset, bytes).first;
    join_with_next(hole);
    if (hole != holes_.begin()) join_with_next(--hole);
  }

 private:
  using Holes = std::map<std::int64_t, std::int64_t>;

  void join_with_next(Holes::iterator hole) {
    const auto next = holes_.find(hole->first + hole->second);
    if (next == holes_.end()) return;
    hole->second += next->second;
    holes_.erase(next);
  }

  Holes holes_ = {{0, local_memory_budget}};  ///< Sizes by offset.
};

std::int64_t whole_cache_lines(std::int64_t bytes) { return std::max<std::int64_t>((bytes + 63) / 64, 1) * 64; }

class Placer {
 public:
  explicit Placer(Plan& plan) : plan_(plan) {}

  void place(Buffer& buffer) {
    const bool may_fit = buffer.max_bytes != no_bound && buffer.max_bytes <= local_memory_budget;
    if (const auto offset = may_fit ? local_.take(whole_cache_lines(buffer.max_bytes)) : std::nullopt) {
      buffer.kind = Buffer::Kind::local;
      buffer.place = *offset;
      plan_.local_bytes = std::max(plan_.local_bytes, *offset + whole_cache_lines(buffer.max_bytes));
    } else if (free_workspaces_.empty()) {
      buffer.place = plan_.workspace_count++;
    } else {
      buffer.place = free_workspaces_.back();  // The last to be used is the likeliest to be in cache.
      free_workspaces_.pop_back();
    }
  }

  void release(const Buffer& buffer) {
    if (buffer.kind == Buffer::Kind::local) return local_.give_back(buffer.place, whole_cache_lines(buffer.max_bytes));
    free_workspaces_.push_back(buffer.place);
  }

 private:
  Plan& plan_;
  LocalMemory local_;
  std::vector<std::int64_t> free_workspaces_;
};

}  // namespace

Plan place_buffers(Plan plan) {
  const std::map<BufferId, BufferId> chained = chain_buffers(plan);
  std::vector<Life> lives = Lives(plan).all();
  std::vector<Buffer> places = plan.buffers;  // The first of a chain stands for all of it.
  for (const auto& [later, first] : chained) {
    Life& life = lives[index_of(first)];
    life.death = std::max(life.death, std::exchange(lives[index_of(later)], {}).death);
    std::int64_t& bytes = places[index_of(first)].max_bytes;
    bytes = std::max(bytes, plan[later].max_bytes);
  }
  std::set<std::tuple<int, bool, std::size_t>> events;  // At one position, births come first.
  for (std::size_t buffer = 0; buffer < plan.buffers.size(); ++buffer) {
    const Life life = lives[buffer];
    if (life.birth >= 0) events.insert({{life.birth, false, buffer}, {life.death, true, buffer}});
  }
  Placer placer(plan);
  for (const auto& [position, is_death, buffer] : events) {
    is_death ? placer.release(places[buffer]) : placer.place(places[buffer]);
  }
  for (std::size_t buffer = 0; buffer < places.size(); ++buffer) {
    const auto link = chained.find(static_cast<BufferId>(buffer));
    const Buffer& place = places[link != chained.end() ? index_of(link->second) : buffer];
    plan.buffers[buffer].kind = place.kind;
    plan.buffers[buffer].place = place.place;
  }
  return plan;
}

}  // namespace tilery::detail
