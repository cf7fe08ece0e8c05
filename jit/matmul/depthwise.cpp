#include "jit/matmul/depthwise.hpp"

#include <algorithm>
#include <array>
#include <tuple>

#include "jit/matmul/blocking.hpp"
#include "jit/matmul/depthwise_sums.hpp"
#include "jit/support/caches.hpp"

namespace tilery::detail {
namespace {

/// One call. Its tasks are numbered by matrix, row of tiles and column of tiles.
class DepthwiseRun {
 public:
  DepthwiseRun(const MatmulCall& call, Core& core) : call_(call) {
    constexpr std::int64_t widest = 1024;
    for (int dim = 0; dim < row_dim_; ++dim) matrices_ *= a_.extents[dim];
    if (matrices_ == 0 || m_ == 0 || n_ == 0) return;
    tile_n_ = std::min(n_, widest);
    tile_m_ = std::min(m_, padded(pieces(cache_sizes().l1 / 4, tile_n_ * word_bytes), depthwise_rows));
    tasks_ = matrices_ * pieces(m_, tile_m_) * pieces(n_, tile_n_);
    auto* taps = reinterpret_cast<std::int64_t*>(core.scratch(Scratch::shared, k_ * sizeof(std::int64_t)));
    for (std::int64_t tap = 0; tap < k_; ++tap) {
      Index index;
      taps[tap] = locate(tap, row_dim_ + 1, a_.rank - 1, index);
    }
    taps_ = taps;
  }

  void run(Core& core) const {
    // An element takes about twice as long as in a matmul, whose loads serve several sums.
    MatrixProduct like;
    std::tie(like.m, like.k, like.n) = std::tuple(m_, 2 * k_, n_);
    const int cores = worth_sharing(like, matrices_) ? core.available() : 1;
    if (cores == 1) return run_tasks(0, tasks_, core);
    const std::int64_t claims = std::min<std::int64_t>(tasks_, std::int64_t{4} * cores);
    core.for_each(claims, [&](Core& worker, std::int64_t claim) {
      run_tasks(tasks_ * claim / claims, tasks_ * (claim + 1) / claims, worker);
    });
  }

 private:
  using Index = std::array<std::int64_t, max_step_rank>;

  /// The offset in `a` of a row-major position among some of its dims, whose entries of `index` are set.
  std::int64_t locate(std::int64_t position, int first, int end, Index& index) const {
    std::int64_t offset = 0;
    for (int dim = end - 1; dim >= first; position /= a_.extents[dim--]) {
      index[dim] = position % a_.extents[dim];
      offset += index[dim] * a_.strides[dim];
    }
    return offset;
  }

  void run_tasks(std::int64_t first, std::int64_t end, Core& core) const {
    std::byte* scratch = core.scratch(Scratch::task, tile_m_ * tile_n_ * word_bytes);
    const std::int64_t down = pieces(m_, tile_m_), across = pieces(n_, tile_n_);
    for (std::int64_t task = first; task < end; ++task) {
      const std::int64_t row = task / across % down * tile_m_, column = task % across * tile_n_;
      Index batch;
      const std::int64_t to_a = locate(task / across / down, 0, row_dim_, batch);
      const auto start_in = [&](const TensorRef& tensor, std::int64_t first_row) {
        std::int64_t offset = first_row * tensor.strides[row_dim_] + column * tensor.strides[row_dim_ + 1];
        for (int dim = 0; dim < row_dim_; ++dim) offset += batch[dim] * tensor.strides[dim];
        return reinterpret_cast<float*>(tensor.data) + offset;
      };
      const DepthwiseTile tile{
          .m = std::min(tile_m_, m_ - row),
          .k = k_,
          .n = std::min(tile_n_, n_ - column),
          .a = reinterpret_cast<const float*>(a_.data) + to_a + row * a_.strides[row_dim_] + column * a_column_,
          .a_row = a_.strides[row_dim_],
          .a_column = a_column_,
          .taps = taps_,
          .b = start_in(b_, 0),
          .b_row = b_.strides[row_dim_],
          .b_column = b_.strides[row_dim_ + 1],
          .sums = out_ != nullptr ? start_in(*out_, row) : reinterpret_cast<float*>(scratch),
          .sums_row = out_ != nullptr ? out_->strides[row_dim_] : tile_n_};
      sum_depthwise(tile);
      (*call_.epilogue)(
          {batch.data(), row, tile.m, column, tile.n, reinterpret_cast<std::byte*>(tile.sums), tile.sums_row});
    }
  }

  const MatmulCall& call_;
  const TensorRef &a_ = *call_.windows, &b_ = *call_.b;
  const TensorRef* const out_ = call_.out;
  const int row_dim_ = b_.rank - 2;
  const std::int64_t m_ = a_.extents[row_dim_], k_ = b_.extents[row_dim_], n_ = b_.extents[row_dim_ + 1];
  const std::int64_t a_column_ = a_.strides[a_.rank - 1];
  std::int64_t matrices_ = 1, tile_m_ = 1, tile_n_ = 1, tasks_ = 0;
  const std::int64_t* taps_ = nullptr;
};

class DepthwiseEngine final : public MatmulKernel {
 public:
  void run(const MatmulCall& call, Core& core) const override { DepthwiseRun(call, core).run(core); }
  [[nodiscard]] std::string describe() const override { return "each column on its own"; }
  [[nodiscard]] std::vector<MachineCode> machine_code() const override { return {}; }
  void pack(ConstantMemory& /*constant*/, std::int64_t /*k_stride*/, std::int64_t /*n_stride*/,
            Core& /*core*/) const override {}
};

}  // namespace

std::shared_ptr<const MatmulKernel> make_depthwise_engine() { return std::make_shared<DepthwiseEngine>(); }

}  // namespace tilery::detail
