#include "jit/matmul/quantized/engine.hpp"

#include <algorithm>

#include "dsl/error.hpp"
#include "jit/matmul/batch.hpp"
#include "jit/matmul/quantized/packing.hpp"
#include "jit/matmul/quantized/tile.hpp"

namespace tilery::detail::quantized {
namespace {

// So many rows make up for decoding a panel, and their strips and sums stay in the second cache.
constexpr std::int64_t most_tile_rows = 144, most_tile_sums = most_tile_rows * 128, most_tile_columns = 1024;
// Products for about 2 µs, against the 0.5 µs that it takes to bring in another core.
constexpr double least_shared_products = 64 << 10;

std::int64_t values_in(std::int64_t bytes, const BlockFormat* format) {
  return format == nullptr ? bytes : bytes / format->size.bytes * format->size.values;
}

template <class Task>
void run_tasks(std::int64_t count, bool shares, Core& core, const Task& task) {
  if (shares && count > 1) return core.for_each(count, task);
  for (std::int64_t number = 0; number < count; ++number) task(core, number);
}

/// One call of a step. Its tasks are numbered by matrix, row of tiles and column of tiles. No sum is ever split.
class QuantizedRun {
 public:
  QuantizedRun(const MatmulCall& call, const ProductBatch& batch, const Means& means, Core& core)
      : call_(call),
        batch_(batch),
        means_(means),
        m_(batch.first().m),
        k_(values_in(call.b->extents[call.b->rank - 2], means.format)),
        n_(batch.first().n),
        strip_rows_(means.integers != nullptr ? means.integers->most_rows() : strip_rows),
        tile_m_(padded(pieces(m_, pieces(m_, most_tile_rows)), strip_rows_)),
        down_(pieces(m_, tile_m_)),
        first_packed_(find_packed(batch.first(), core)) {
    const double products = static_cast<double>(batch.size() * m_ * n_) * static_cast<double>(k_);
    cores_ = products >= least_shared_products ? core.available() : 1;
    // A row streams `b`, which a new task interrupts. Longer work is cut finer, so that the cores end together.
    const std::int64_t tasks = cores_ == 1 ? 1 : cores_ * (has_few_rows() ? 2 : 8);
    const std::int64_t widest = std::min(most_tile_sums / tile_m_, most_tile_columns);
    const std::int64_t across = std::max(pieces(n_, widest), pieces(tasks, batch.size() * down_));
    tile_n_ = padded(pieces(n_, across), panel_columns);
    across_ = pieces(n_, tile_n_);
  }

  void run(Core& core) {
    if (means_.integers != nullptr && k_ > 0) pack_strips(core);
    run_tasks(batch_.size() * down_ * across_, cores_ > 1, core, [this](Core& worker, std::int64_t task) {
      run_tile(task / across_ / down_, task / across_ % down_ * tile_m_, task % across_ * tile_n_, worker);
    });
  }

 private:
  [[nodiscard]] bool has_few_rows() const {
    if (means_.integers == nullptr) return m_ <= 2;
    return !means_.integers->packed.empty() && m_ <= 2 * strip_rows_;
  }

  [[nodiscard]] PackedWindow find_packed(const MatrixProduct& product, Core& core) const {
    if (call_.constant == nullptr) return {};
    if (means_.format != nullptr) return call_.constant->find(product.b, k_, n_, *means_.format, core);
    const Panels panels = call_.constant->find(product.b, k_, n_, byte_panels, core);
    return {panels.data, panels.panel_stride};
  }

  void pack_strips(Core& core) {
    const int group = means_.format->coding.group;
    row_bytes_ = k_ / group * RowLayout::bytes(group);
    strips_ = core.scratch(Scratch::shared, batch_.size() * m_ * row_bytes_);
    run_tasks(batch_.size() * down_, cores_ > 1, core, [this, group](Core& /*worker*/, std::int64_t task) {
      const std::int64_t index = task / down_, first = task % down_ * tile_m_, end = std::min(first + tile_m_, m_);
      const Matrix a = batch_[index].a;
      for (std::int64_t row = first; row < end; row += strip_rows_) {
        pack_strip(a.from(row, 0), std::min(strip_rows_, end - row), k_, group, *means_.integers, strip_at(index, row));
      }
    });
  }

  [[nodiscard]] std::byte* strip_at(std::int64_t index, std::int64_t row) const {
    return strips_ + (index * m_ + row) * row_bytes_;
  }

  void run_tile(std::int64_t index, std::int64_t row, std::int64_t column, Core& core) const {
    MatrixProduct product = batch_[index];
    PackedWindow packed = index == 0 ? first_packed_ : find_packed(product, core);
    packed.first_column += column;
    product.narrow({row, std::min(tile_m_, m_ - row)}, {0, k_}, {column, std::min(tile_n_, n_ - column)});
    if (means_.integers != nullptr) product.a.data = strip_at(index, row);
    product.out = multiply_tile({product, packed, has_few_rows()}, means_, core);
    batch_.run_epilogue(index, row, column, product);
  }

  const MatmulCall& call_;
  const ProductBatch& batch_;
  const Means& means_;
  const std::int64_t m_, k_, n_, strip_rows_, tile_m_, down_;
  const PackedWindow first_packed_;
  std::int64_t cores_ = 1, tile_n_ = 0, across_ = 0, row_bytes_ = 0;
  std::byte* strips_ = nullptr;
};

class QuantizedEngine final : public MatmulKernel {
 public:
  explicit QuantizedEngine(const Means& means) : means_(means) {}

  void run(const MatmulCall& call, Core& core) const override {
    const ProductBatch batch(call);
    if (batch.first().m == 0 || batch.first().n == 0 || batch.size() == 0) return;
    QuantizedRun(call, batch, means_, core).run(core);
  }

  [[nodiscard]] std::string describe() const override {
    const std::string format = means_.format != nullptr ? std::string(means_.format->size.name)
                                                        : message("groups of {}", means_.grouping.size);
    if (means_.integers == nullptr) return message("{}, {} decoded in cache", means_.floats->name(), format);
    return message("{}, q8_0 by {}, registers {}x{}", means_.integers->name, format, means_.integers->most_rows(),
                   panel_columns);
  }

  [[nodiscard]] std::vector<MachineCode> machine_code() const override {
    if (means_.integers != nullptr) return means_.integers->machine_code;
    return means_.floats->machine_code({.rows = strip_rows, .vectors = means_.floats->traits().panel_vectors});
  }

  void pack(ConstantMemory& constant, std::int64_t k_stride, std::int64_t n_stride, Core& core) const override {
    if (means_.format == nullptr) return constant.pack(k_stride, n_stride, byte_panels, core);
    if (k_stride == 1) constant.pack(n_stride, *means_.format, core);
  }

 private:
  Means means_;
};

}  // namespace

std::shared_ptr<const MatmulKernel> make_engine(const MatmulType& type, const Target& target) {
  Means means{.format = type.b_format, .grouping = type.b_grouping, .bytes = decoders_for(type.b)};
  if (means.format != nullptr) means.blocks = decoders_for(means.format->coding);
  if (is_float(type.a)) {
    means.floats = &target.micro_kernels(MatmulType{});
  } else {
    means.integers = &target.quantized_kernels(means.format->coding);
  }
  return std::make_shared<QuantizedEngine>(means);
}

}  // namespace tilery::detail::quantized
