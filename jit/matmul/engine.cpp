#include "jit/matmul/engine.hpp"

#include <algorithm>
#include <cstring>

#include "dsl/error.hpp"
#include "jit/matmul/batch.hpp"
#include "jit/matmul/blocking.hpp"
#include "jit/matmul/matmul_convert.hpp"
#include "jit/matmul/matmul_dots.hpp"
#include "jit/matmul/tile.hpp"
#include "jit/matmul/transposed.hpp"

namespace tilery::detail {
namespace {

using Range = MatrixProduct::Range;

Range piece(std::int64_t index, std::int64_t size, std::int64_t extent) {
  return {index * size, std::min(size, extent - index * size)};
}

template <class Sum>
void add_to(const Matrix& total, const Matrix& part, std::int64_t rows, std::int64_t columns) {
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t column = 0; column < columns; ++column)
      total.element<Sum>(row, column) += part.element<Sum>(row, column);
  }
}

/// Calls `body(range, core)` for ranges that cover the tasks.
template <class Body>
void share_tasks(std::int64_t tasks, int cores, Core& core, const Body& body) {
  if (cores == 1) return body(Range{0, tasks}, core);
  const std::int64_t per_claim = pieces(tasks, std::int64_t{32} * cores);
  core.for_each(pieces(tasks, per_claim),
                [&](Core& worker, std::int64_t claim) { body(piece(claim, per_claim, tasks), worker); });
}

void run_series(const ProductBatch& batch, Range products, MicroKernels& kernels) {
  for (std::int64_t done = 0; done < products.count;) {
    const Series series = batch.series_from(products.first + done, products.count - done);
    multiply_series(batch[products.first + done], series, kernels);
    done += series.count;
  }
}

/// One call of a matmul step. Its tasks are numbered by matrix, chunk of k, column of tiles and row of tiles.
class TiledRun {
 public:
  TiledRun(const MatmulCall& call, const ProductBatch& batch, const MatmulType& type, MicroKernels& kernels, int cores,
           Core& core)
      : call_(call),
        kernels_(kernels),
        format_(kernels.format()),
        batch_(batch),
        first_(batch.first()),
        first_packed_(find_packed(first_, core)),
        blocking_(choose_blocking(first_, batch.size(), first_packed_.data != nullptr, type, format_)),
        cores_(cores) {
    if (cores_ > 1)
      share_between_cores(blocking_, first_, batch_.size(), cores_, first_packed_.data != nullptr, format_);
    down_ = pieces(first_.m, blocking_.tile_m);
    across_ = pieces(first_.n, blocking_.tile_n);
    chunks_ = std::max(pieces(first_.k, blocking_.chunk_k), std::int64_t{1});
    work_bytes_ = scratch_bytes();
    if (chunks_ > 1) partials_ = core.scratch(Scratch::shared, batch_.size() * chunks_ * partial_bytes());
  }

  void run(Core& core) const {
    const std::int64_t tasks = batch_.size() * chunks_ * across_ * down_;
    share_tasks(tasks, cores_, core, [this](Range claimed, Core& worker) { run_tasks(claimed, worker); });
    for (std::int64_t index = 0; chunks_ > 1 && index < batch_.size(); ++index) combine_chunks(index);
  }

 private:
  Panels find_packed(const MatrixProduct& product, Core& core) const {
    if (call_.constant == nullptr) return {};
    return call_.constant->find(product.b, product.k, product.n, format_, core);
  }

  [[nodiscard]] std::int64_t scratch_bytes() const {
    if (blocking_.method == Method::panels) return panel_scratch_bytes(blocking_, format_);
    return blocking_.method == Method::transposed_panels ? transposed_scratch_bytes(blocking_, format_)
                                                         : dot_scratch_bytes;
  }

  [[nodiscard]] std::int64_t partial_bytes() const { return padded(first_.m * first_.n * word_bytes, cache_line); }
  [[nodiscard]] Matrix partial(std::int64_t index, std::int64_t chunk) const {
    return {partials_ + (index * chunks_ + chunk) * partial_bytes(), first_.out.dtype, first_.n * word_bytes,
            word_bytes};
  }

  void run_tasks(Range tasks, Core& core) const {
    const std::int64_t sums_bytes = call_.out != nullptr ? 0 : blocking_.tile_m * word_row_stride(blocking_.tile_n);
    std::byte* scratch = core.scratch(Scratch::task, work_bytes_ + sums_bytes);
    const std::int64_t tiles = across_ * down_;
    for (std::int64_t task = tasks.first; task < tasks.first + tasks.count; ++task) {
      if (tiles * chunks_ == 1) {
        run_tile(task, 0, 0, 0, core, scratch);
      } else {
        run_tile(task / tiles / chunks_, task / tiles % chunks_, task % tiles % down_, task % tiles / down_, core,
                 scratch);
      }
    }
  }

  void run_tile(std::int64_t index, std::int64_t chunk, std::int64_t down, std::int64_t across, Core& core,
                std::byte* scratch) const {
    const Range rows = piece(down, blocking_.tile_m, first_.m);
    const Range depth = piece(chunk, blocking_.chunk_k, first_.k);
    const Range columns = piece(across, blocking_.tile_n, first_.n);
    MatrixProduct tile = batch_[index];
    Panels packed = index == 0 ? first_packed_ : find_packed(tile, core);
    if (chunks_ * down_ * across_ > 1) tile.narrow(rows, depth, columns);
    if (chunks_ > 1) {
      tile.out = partial(index, chunk).from(rows.first, columns.first);
      if (chunk > 0) tile.addend = {};
    } else if (call_.out == nullptr) {
      tile.out = {scratch + work_bytes_, tile.out.dtype, word_row_stride(blocking_.tile_n), word_bytes};
    }

    if (blocking_.method == Method::panels) {
      if (packed.data != nullptr) packed.data += packed.offset_of(depth.first, columns.first, format_);
      multiply_by_panels(tile, packed, blocking_, kernels_, scratch);
    } else if (blocking_.method == Method::transposed_panels) {
      multiply_by_transposed_panels(tile, blocking_, kernels_, scratch);
    } else {
      multiply_by_dots(blocking_.method == Method::dots ? tile : transposed(tile), scratch);
    }
    if (chunks_ == 1 && call_.epilogue != nullptr) batch_.run_epilogue(index, rows.first, columns.first, tile);
  }

  void combine_chunks(std::int64_t index) const {
    MatrixProduct product = batch_[index];
    const Matrix total = partial(index, 0);
    const auto add = total.dtype == f32 ? add_to<float> : add_to<std::uint32_t>;
    for (std::int64_t chunk = 1; chunk < chunks_; ++chunk) add(total, partial(index, chunk), product.m, product.n);
    if (call_.epilogue != nullptr) {
      product.out = total;
      return batch_.run_epilogue(index, 0, 0, product);
    }
    for (std::int64_t row = 0; row < product.m; ++row)
      std::memcpy(product.out.at(row, 0), total.at(row, 0), total.row_stride);
  }

  const MatmulCall& call_;
  MicroKernels& kernels_;
  const PanelFormat format_;
  const ProductBatch& batch_;
  const MatrixProduct& first_;
  const Panels first_packed_;
  Blocking blocking_;
  const int cores_;
  std::int64_t down_ = 0, across_ = 0, chunks_ = 0;
  std::int64_t work_bytes_ = 0;
  std::byte* partials_ = nullptr;
};

class Engine final : public MatmulKernel {
 public:
  Engine(const MatmulType& type, MicroKernels& kernels) : type_(type), kernels_(kernels) {}

  void run(const MatmulCall& call, Core& core) const override {
    const ProductBatch batch(call);
    if (batch.first().m == 0 || batch.first().n == 0 || batch.size() == 0) return;
    const int cores = worth_sharing(batch.first(), batch.size()) ? core.available() : 1;
    const std::int64_t* const strides = &call.b->strides[call.b->rank - 2];
    const std::int64_t packed_n = call.constant == nullptr ? 0 : call.constant->columns(strides[0], strides[1]);
    MicroKernels& kernels = choose_kernels(kernels_, batch.first(), packed_n);
    if (batch.size() > 1 && call.epilogue == nullptr && suits_series(batch.first(), kernels)) {
      share_tasks(batch.size(), cores, core,
                  [&](Range products, Core& /*worker*/) { run_series(batch, products, kernels); });
    } else {
      TiledRun(call, batch, type_, kernels, cores, core).run(core);
    }
  }

  [[nodiscard]] std::string describe() const override {
    constexpr std::int64_t large = std::int64_t{720} << 16;  // Whole blocks divide it.
    MatrixProduct product;
    product.m = product.k = product.n = large;
    const Blocking blocking = choose_blocking(product, 1, true, type_, kernels_.format());
    return message("{}, registers {}x{}, cache blocks up to m={} k={} n={}", kernels_.name(), strip_rows,
                   kernels_.format().columns, blocking.tile_m, blocking.block_k, blocking.tile_n);
  }

  [[nodiscard]] std::vector<MachineCode> machine_code() const override {
    const MicroKernels::Traits& traits = kernels_.traits();
    const Widen widen = widening_of_b(type_.a, type_.b, traits.multiply);
    const std::array<MicroShape, 3> shapes = {
        {{.rows = strip_rows, .vectors = traits.panel_vectors},
         {.widen = widen, .keeps = true, .rows = strip_rows, .vectors = traits.panel_vectors},
         {.widen = widen,
          .prefetch = Prefetch::along_panels,
          .rows = 1,
          .vectors = traits.wide_panels[0] * traits.panel_vectors}}};
    std::vector<MachineCode> all;
    for (const MicroShape& shape : shapes) {
      for (MachineCode& code : kernels_.machine_code(shape)) all.push_back(std::move(code));
    }
    return all;
  }

  void pack(ConstantMemory& constant, std::int64_t k_stride, std::int64_t n_stride, Core& core) const override {
    const MicroKernels& kernels = kernels_.best_for(constant.columns(k_stride, n_stride), /*is_read_once=*/false);
    constant.pack(k_stride, n_stride, kernels.format(), core);
  }

 private:
  MatmulType type_;
  MicroKernels& kernels_;
};

}  // namespace

std::shared_ptr<const MatmulKernel> make_matmul_engine(const MatmulType& type, MicroKernels& kernels) {
  return std::make_shared<Engine>(type, kernels);
}

}  // namespace tilery::detail
