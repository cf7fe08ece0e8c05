// All traffic between ranks, as bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <string_view>
#include <vector>

#include "dsl/graph.hpp"
#include "jit/support/function_ref.hpp"
#include "mpi/communicator.hpp"

namespace tilery::detail {

[[nodiscard]] bool mpi_is_running();
/// Throws MPI's own words for any other code than success.
void require_success(int code);

/// A buffer that is cut into one part for each rank, in their order. It counts bytes.
struct RankParts {
  /// Throws if they are more than MPI can count.
  RankParts(int ranks, FunctionRef<std::int64_t(int rank)> bytes_of);

  std::vector<int> sizes, offsets;
};

/// What a `Communicator` stands for. It lives as long as the process, so a node may hold its address.
///
/// As MPI ends, each rank tells the next how many exchanges it has made. One that waits for a further exchange then
/// fails, where it would otherwise hang.
class RankGroup {
 public:
  [[nodiscard]] static RankGroup& join(MPI_Comm comm);

  /// The argument `group` of a collective, and the way back.
  [[nodiscard]] static std::int64_t argument_for(const Communicator& communicator);
  [[nodiscard]] static RankGroup& of(const Node& collective);

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] RankParts equal_parts(std::int64_t bytes_each) const;

  /// Each rank gives its part, and gets all.
  void gather(const std::byte* own, std::byte* all, const RankParts& parts);
  /// Each rank gives a part to each, and gets one from each.
  void exchange(const std::byte* sent, const RankParts& sent_parts, std::byte* received,
                const RankParts& received_parts);

  /// Prints the error and ends all ranks, unless this is the only one.
  void end_job(std::string_view error) const;

 private:
  explicit RankGroup(MPI_Comm comm);

  static int leave_all(MPI_Comm self, int key, void* value, void* state);
  [[nodiscard]] int previous_rank() const { return (rank_ + size_ - 1) % size_; }
  void complete(FunctionRef<int(MPI_Request*)> start);

  MPI_Comm comm_ = MPI_COMM_NULL;
  int rank_ = 0, size_ = 1, world_rank_ = 0, thread_level_ = MPI_THREAD_SINGLE;
  std::mutex in_use_;
  std::int64_t exchanges_ = 0;
  MPI_Request farewell_ = MPI_REQUEST_NULL;  ///< Of the previous rank. Null once it has come.
  std::int64_t exchanges_of_previous_ = 0;   ///< What it says.
};

}  // namespace tilery::detail
