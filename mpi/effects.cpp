#include "mpi/effects.hpp"

#include <algorithm>
#include <string>
#include <vector>

#include "jit/support/memory_pool.hpp"
#include "mpi/rank_group.hpp"
#include "mpi/sums.hpp"

namespace tilery::detail {
namespace {

/// Up to here each rank fetches all terms of a sum. Beyond, it sums a part, which saves bytes but takes a second round.
constexpr std::int64_t most_bytes_in_one_round = 128 << 10;

/// The size of one entry of the dim before `dim`.
std::int64_t bytes_from(const TensorRef& x, std::int64_t dim) {
  std::int64_t bytes = size_of(x.dtype);
  for (; dim < x.rank; ++dim) bytes *= x.extents[dim];
  return bytes;
}

PooledBlock scratch_of(std::int64_t bytes) { return PooledBlock(std::max<std::int64_t>(bytes, 1)); }

/// Transposes a matrix whose elements are blocks of `bytes`.
void transpose_blocks(const std::byte* from, std::int64_t rows, std::int64_t columns, std::int64_t bytes,
                      std::byte* to) {
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t column = 0; column < columns; ++column)
      std::copy_n(from + (row * columns + column) * bytes, bytes, to + (column * rows + row) * bytes);
  }
}

/// Sends each rank its part of `x`, and sums those that this one gets.
void sum_own_part(RankGroup& group, const std::byte* x, const RankParts& parts, DType dtype, std::byte* sums) {
  const std::int64_t bytes = parts.sizes[group.rank()];
  const RankParts from_each = group.equal_parts(bytes);
  const PooledBlock terms = scratch_of(bytes * group.size());
  group.exchange(x, parts, terms.data(), from_each);
  sum_in_order(terms.data(), group.size(), bytes / size_of(dtype), dtype, sums);
}

// `MPI_Allreduce` has no halves, and leaves open the order of its additions and whether the ranks get the same bits.
void run_all_reduce(const EffectCall& call) {
  RankGroup& group = RankGroup::of(call.node);
  const TensorRef &x = call.operands[0], &y = call.operands[1];
  const std::int64_t ranks = group.size(), count = x.size(), bytes = bytes_from(x, 0);
  if (bytes <= most_bytes_in_one_round / ranks) {
    const PooledBlock terms = scratch_of(bytes * ranks);
    group.gather(x.data, terms.data(), group.equal_parts(bytes));
    return sum_in_order(terms.data(), group.size(), count, x.dtype, y.data);
  }
  const RankParts parts(group.size(),
                        [&](int rank) { return (count / ranks + (rank < count % ranks ? 1 : 0)) * size_of(x.dtype); });
  const PooledBlock own = scratch_of(parts.sizes[group.rank()]);
  sum_own_part(group, x.data, parts, x.dtype, own.data());
  group.gather(own.data(), y.data, parts);
}

void run_all_gather(const EffectCall& call) {
  RankGroup& group = RankGroup::of(call.node);
  const TensorRef &x = call.operands[0], &y = call.operands[1];
  const std::int64_t bytes = bytes_from(x, 0), block = bytes_from(x, call.node.integer("dim"));
  const RankParts parts = group.equal_parts(bytes);
  if (block == bytes || bytes == 0) return group.gather(x.data, y.data, parts);
  const PooledBlock by_rank = scratch_of(bytes * group.size());
  group.gather(x.data, by_rank.data(), parts);
  transpose_blocks(by_rank.data(), group.size(), bytes / block, block, y.data);
}

void run_reduce_scatter(const EffectCall& call) {
  RankGroup& group = RankGroup::of(call.node);
  const TensorRef &x = call.operands[0], &y = call.operands[1];
  const std::int64_t bytes = bytes_from(y, 0), block = bytes_from(y, call.node.integer("dim"));
  const RankParts parts = group.equal_parts(bytes);
  if (block == bytes || bytes == 0) return sum_own_part(group, x.data, parts, x.dtype, y.data);
  const PooledBlock by_rank = scratch_of(bytes * group.size());
  transpose_blocks(x.data, bytes / block, group.size(), block, by_rank.data());
  sum_own_part(group, by_rank.data(), parts, x.dtype, y.data);
}

void run_all_to_all(const EffectCall& call) {
  RankGroup& group = RankGroup::of(call.node);
  const TensorRef &x = call.operands[0], &sent = call.operands[1], &received = call.operands[2], &y = call.operands[3];
  const auto parts_by = [&](const TensorRef& counts) {
    const auto* rows = reinterpret_cast<const std::int64_t*>(counts.data);
    return RankParts(group.size(), [&](int rank) { return rows[rank] * bytes_from(x, 1); });
  };
  group.exchange(x.data, parts_by(sent), y.data, parts_by(received));
}

/// Throws on all ranks unless they have reached the same op, and say the same of its operand.
void require_agreement(const EffectCall& call, const std::string& operand) {
  constexpr std::size_t length = 256;  // Enough for the most dims with the longest extents.
  RankGroup& group = RankGroup::of(call.node);
  std::string own = message("{} of {}", call.node.op->name, operand), all(length * group.size(), '\0');
  own.resize(length);
  group.gather(reinterpret_cast<const std::byte*>(own.data()), reinterpret_cast<std::byte*>(all.data()),
               group.equal_parts(length));
  const auto said_by = [&](int rank) { return std::string_view(&all[rank * length]); };
  for (int rank = 1; rank < group.size(); ++rank) {
    if (said_by(rank) != said_by(0))
      throw Error("the ranks disagree: rank 0 runs {}, but rank {} runs {}", said_by(0), rank, said_by(rank));
  }
}

std::string type_from(const TensorRef& x, int dim) {
  return message("{}{}", x.dtype, std::vector(x.extents.begin() + dim, x.extents.begin() + x.rank));
}

void check_shape(const EffectCall& call) { require_agreement(call, type_from(call.operands[0], 0)); }

void check_shape_and_dim(const EffectCall& call) {
  require_agreement(call, message("{} along dim {}", type_from(call.operands[0], 0), call.node.integer("dim")));
}

void check_rows(const EffectCall& call) { require_agreement(call, "rows " + type_from(call.operands[0], 1)); }

void end_job(const Node& collective, std::string_view error) { RankGroup::of(collective).end_job(error); }

}  // namespace

const Effect all_reduce_effect{run_all_reduce, check_shape, end_job};
const Effect all_gather_effect{run_all_gather, check_shape_and_dim, end_job};
const Effect reduce_scatter_effect{run_reduce_scatter, check_shape_and_dim, end_job};
const Effect all_to_all_effect{run_all_to_all, check_rows, end_job};

}  // namespace tilery::detail
