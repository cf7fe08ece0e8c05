#include "mpi/rank_group.hpp"

#include <bit>
#include <climits>
#include <cstdio>
#include <memory>

#include "jit/support/lasting.hpp"
#include "runtime/options/log.hpp"

namespace tilery::detail {
namespace {

constexpr int farewell_tag = 0;

struct JoinedGroups {
  std::mutex mutex;
  std::vector<std::unique_ptr<RankGroup>> all;
};

JoinedGroups& joined_groups() {
  return lasting([] { return JoinedGroups(); });
}

}  // namespace

bool mpi_is_running() {
  int is_started = 0, is_ended = 0;
  MPI_Initialized(&is_started);
  MPI_Finalized(&is_ended);
  return is_started != 0 && is_ended == 0;
}

void require_success(int code) {
  if (code == MPI_SUCCESS) return;
  char text[MPI_MAX_ERROR_STRING];
  int length = 0;
  MPI_Error_string(code, text, &length);
  throw Error("{}", std::string_view(text, length));
}

RankParts::RankParts(int ranks, FunctionRef<std::int64_t(int)> bytes_of) : sizes(ranks), offsets(ranks) {
  for (int rank = 0, total = 0; rank < ranks; total += sizes[rank++]) {
    const std::int64_t bytes = bytes_of(rank);
    if (bytes > INT_MAX - total) throw Error("a rank would send or receive 2 GiB or more, which is the limit");
    sizes[rank] = static_cast<int>(bytes);
    offsets[rank] = total;
  }
}

RankGroup::RankGroup(MPI_Comm comm) {
  require_success(MPI_Comm_dup(comm, &comm_));
  MPI_Comm_set_errhandler(comm_, MPI_ERRORS_RETURN);
  MPI_Comm_rank(comm_, &rank_);
  MPI_Comm_size(comm_, &size_);
  MPI_Comm_rank(MPI_COMM_WORLD, &world_rank_);
  MPI_Query_thread(&thread_level_);
  require_success(MPI_Irecv(&exchanges_of_previous_, 1, MPI_INT64_T, previous_rank(), farewell_tag, comm_, &farewell_));
}

RankGroup& RankGroup::join(MPI_Comm comm) {
  if (!mpi_is_running()) throw Error("Communicator: MPI is not running; call MPI_Init or Communicator::world() first");
  if (comm == MPI_COMM_NULL) throw Error("Communicator: the communicator is MPI_COMM_NULL");
  int joins_two_groups = 0;
  require_success(MPI_Comm_test_inter(comm, &joins_two_groups));
  if (joins_two_groups != 0) throw Error("Communicator: it is an intercommunicator; merge its groups first");

  std::unique_ptr<RankGroup> group(new RankGroup(comm));
  JoinedGroups& groups = joined_groups();
  const std::lock_guard lock(groups.mutex);
  if (groups.all.empty()) {
    // `MPI_Finalize` begins by deleting the attributes of this communicator.
    int key = 0;
    require_success(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, leave_all, &key, nullptr));
    require_success(MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr));
  }
  return *groups.all.emplace_back(std::move(group));
}

int RankGroup::leave_all(MPI_Comm /*self*/, int /*key*/, void* /*value*/, void* /*state*/) {
  std::vector<MPI_Request> farewells;
  for (const std::unique_ptr<RankGroup>& group : joined_groups().all) {
    farewells.push_back(group->farewell_);
    MPI_Isend(&group->exchanges_, 1, MPI_INT64_T, (group->rank_ + 1) % group->size_, farewell_tag, group->comm_,
              &farewells.emplace_back());
  }
  return MPI_Waitall(static_cast<int>(farewells.size()), farewells.data(), MPI_STATUSES_IGNORE);
}

std::int64_t RankGroup::argument_for(const Communicator& communicator) {
  return std::bit_cast<std::intptr_t>(communicator.group_);
}

RankGroup& RankGroup::of(const Node& collective) {
  return *std::bit_cast<RankGroup*>(static_cast<std::intptr_t>(collective.integer("group")));
}

RankParts RankGroup::equal_parts(std::int64_t bytes_each) const {
  return {size_, [&](int /*rank*/) { return bytes_each; }};
}

void RankGroup::gather(const std::byte* own, std::byte* all, const RankParts& parts) {
  complete([&](MPI_Request* request) {
    return MPI_Iallgatherv(own, parts.sizes[rank_], MPI_BYTE, all, parts.sizes.data(), parts.offsets.data(), MPI_BYTE,
                           comm_, request);
  });
}

void RankGroup::exchange(const std::byte* sent, const RankParts& sent_parts, std::byte* received,
                         const RankParts& received_parts) {
  complete([&](MPI_Request* request) {
    return MPI_Ialltoallv(sent, sent_parts.sizes.data(), sent_parts.offsets.data(), MPI_BYTE, received,
                          received_parts.sizes.data(), received_parts.offsets.data(), MPI_BYTE, comm_, request);
  });
}

void RankGroup::complete(FunctionRef<int(MPI_Request*)> start) {
  if (!mpi_is_running()) throw Error("MPI has ended");
  int may_call = thread_level_ >= MPI_THREAD_SERIALIZED ? 1 : 0;
  if (may_call == 0) MPI_Is_thread_main(&may_call);
  if (may_call == 0) throw Error("another thread than the one that started MPI needs MPI_THREAD_SERIALIZED or more");
  const std::unique_lock lock(in_use_, std::try_to_lock);
  if (!lock) throw Error("another thread is in a collective of this communicator, so the two have no order");

  MPI_Request exchange = MPI_REQUEST_NULL;
  require_success(start(&exchange));
  while (exchange != MPI_REQUEST_NULL) {
    if (farewell_ == MPI_REQUEST_NULL && exchanges_of_previous_ <= exchanges_)
      throw Error("rank {} has ended without taking part", previous_rank());
    MPI_Request either[] = {exchange, farewell_};
    int finished = 0;
    require_success(MPI_Waitany(2, either, &finished, MPI_STATUS_IGNORE));
    (finished == 0 ? exchange : farewell_) = MPI_REQUEST_NULL;
  }
  ++exchanges_;
}

void RankGroup::end_job(std::string_view error) const {
  if (size_ == 1 || !mpi_is_running()) return;
  write_log_line(LogLevel::error, message("rank {} ends the job: {}", world_rank_, error));
  std::fflush(nullptr);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

}  // namespace tilery::detail
