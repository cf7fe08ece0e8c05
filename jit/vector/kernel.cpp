#include "jit/vector/kernel.hpp"

#include <atomic>
#include <set>
#include <unordered_map>

#include "dsl/error.hpp"
#include "jit/routines/routines.hpp"
#include "jit/support/caches.hpp"
#include "jit/support/fork_safe_mutex.hpp"
#include "jit/support/lasting.hpp"
#include "jit/support/text.hpp"
#include "jit/vector/byte_lanes.hpp"
#include "jit/vector/drivers.hpp"
#include "jit/vector/lane_calls.hpp"
#include "jit/vector/layout_costs.hpp"

namespace tilery::detail {
namespace {

using namespace lanes;

/// Smaller calls take the layout that was compiled first, since choosing would cost more than it gains.
constexpr std::int64_t elements_worth_choosing = 2048;

/// A task should take a few microseconds, in the units of `cost_of`.
constexpr std::int64_t task_cost = 32768;
/// Twice so many elements outgrow the L2 cache, and then take that long however cheap their arithmetic is.
constexpr std::int64_t most_task_elements = 32768;

/// Whether both have adjacent elements along some dim, but not along the same one, and enough for whole blocks.
bool transposes(const TensorRef& from, const TensorRef& to) {
  const auto adjacent_dim = [](const TensorRef& tensor) {
    int dim = tensor.rank - 1;
    while (dim >= 0 && (tensor.strides[dim] != 1 || tensor.extents[dim] < 8)) --dim;
    return dim;
  };
  const int read = adjacent_dim(from);
  const int written = adjacent_dim(to);
  return read >= 0 && written >= 0 && read != written && from.strides[written] != 0;
}

/// Compiles the layout that the declared strides and bounds suggest, and any other when a call first needs it.
class AdaptiveKernel final : public VectorKernel {
 public:
  AdaptiveKernel(Dataflow flow, const Target& target, const VectorKernelOptions& options)
      : flow_(std::move(flow)),
        uses_(operand_uses(flow_)),
        costs_(flow_, uses_, target),
        target_(target),
        name_(options.name.empty() ? "vector" : options.name),
        grain_{std::max<std::int64_t>(1, options.task_elements.value_or(
                                             std::min(task_cost * 8 / costs_.per_vector(), most_task_elements))),
               options.task_elements.has_value()},
        is_large_(options.is_large),
        usual_columns_(options.max_rows == 1 ? 0 : usual_columns(options)) {
    for (const auto& store : flow_.stores) has_row_stores_ = has_row_stores_ || flow_.is_row_store(store.node);
    for (const bool along_rows : {false, true}) {
      if (flow_.reductions > 0)
        kept_values_[along_rows ? 1 : 0] = make_schedule(flow_, {along_rows, true}).element_slots;
    }
    const std::int64_t rows = std::min<std::int64_t>(options.max_rows.value_or(256), 256);
    const std::int64_t columns = std::min<std::int64_t>(options.max_columns.value_or(256), 1 << 30);
    usual_ = &passes_for(layout_for(costs_.prefers_rows(rows, columns), rows, columns));
    is_streamed_ = !usual_->lanes_along_rows && std::ranges::none_of(uses_, [](const OperandUse& use) {
      return use.declared.along_columns == Stride::any;
    });
  }

  ~AdaptiveKernel() override {
    for (const auto& variant : variants_) delete variant.load();
  }

  void run(std::span<const TensorRef> operands, Core& core) const override {
    if (copy_ && transposes(operands[copy_->from], operands[copy_->to])) {
      return routines::transpose_copy(operands[copy_->from], operands[copy_->to], core);
    }
    run_call(Call(uses_, operands, flow_.reductions == 0 && !has_row_stores_), &core);
  }

  void run_block(std::span<const TensorRef> operands) const override {
    if (flow_.reductions > 0) throw Error("internal error: a vector step with reductions needs a core");
    const Call call(uses_, operands, !has_row_stores_);
    // A product has thousands of small blocks, for which there is nothing to choose or to cut.
    const bool is_plain = is_streamed_ && call.planes == 1 && call.columns >= 16 && call.rows * call.columns < 1 << 30;
    if (!is_plain || call.rows == 0) return run_call(call, nullptr);
    for (const Pass& pass : usual_->in_order) {
      run_pass(pass, {0, call.rows, 0, pass.is_sweep ? call.columns : 1},
               [&](Source source) { return call.first(source.index); });
    }
  }

  [[nodiscard]] bool add_to_script(std::span<const TensorRef> operands, Script& script) const override {
    const Call call(uses_, operands, flow_.reductions == 0 && !has_row_stores_);
    return has_no_work(call) ||
           script_call(is_small(call) ? *usual_ : passes_for(layout_for(call, false)), call, script);
  }

  [[nodiscard]] std::string describe() const override {
    const bool along_rows = usual_->lanes_along_rows || usual_->sweeps == 0;
    std::string text = message("{} sweep{}, lanes along {}", usual_->sweeps, usual_->sweeps == 1 ? "" : "s",
                               along_rows ? "rows" : "columns");
    if (usual_->element_slots > 0) text += message(", {} kept in scratch", usual_->element_slots);
    return text + describe_scalar_calls();
  }

  [[nodiscard]] std::string describe_scalar_calls() const override {
    std::set<std::string_view> purposes;
    for (const lanes::Node& node : flow_.nodes) {
      if (node.op == Op::call) purposes.insert(function_of(node).purpose);
    }
    purposes.erase("");
    return purposes.empty() ? "" : ", calls scalar code for " + comma_separated(purposes);
  }

  [[nodiscard]] std::vector<MachineCode> machine_code() const override {
    std::vector<MachineCode> pieces;
    for (const Pass& pass : usual_->in_order) {
      for (MachineCode& piece : pass.code->machine_code()) pieces.push_back(std::move(piece));
    }
    return pieces;
  }

 private:
  [[nodiscard]] bool has_no_work(const Call& call) const {
    return call.planes == 0 || call.rows == 0 || (call.columns == 0 && !has_row_stores_);
  }
  static bool is_small(const Call& call) { return call.planes * call.rows * call.columns < elements_worth_choosing; }

  void run_call(const Call& call, Core* core) const {
    if (has_no_work(call)) return;
    const Passes& passes = is_small(call) ? *usual_ : passes_for(layout_for(call, core != nullptr));
    if (flow_.reductions > 0) return run_reductions(passes, call, grain_, *core);
    run_elementwise(passes, call, grain_, !is_small(call) && costs_.gathered(call, passes.lanes_along_rows) > 0, core);
  }

  [[nodiscard]] Layout layout_for(bool along_rows, std::int64_t rows, std::int64_t columns) const {
    const int kept = kept_values_[along_rows ? 1 : 0];
    return {.lanes_along_rows = along_rows,
            .keeps_values = kept > 0 && can_keep(kept, rows, columns, along_rows),
            .is_large = is_large_,
            .usual_columns = along_rows ? 0 : usual_columns_};
  }

  [[nodiscard]] Layout layout_for(const Call& call, bool may_bypass) const {
    Layout layout = layout_for(costs_.prefers_rows(call, usual_->lanes_along_rows), call.rows, call.columns);
    // With several sweeps the stores would come in bursts, while prefetches spread out those that use the cache.
    layout.bypasses_cache = may_bypass && usual_->sweeps == 1 && !layout.lanes_along_rows && outgrows_cache(call);
    return layout;
  }

  /// Whether the outputs would be gone from the cache before anything reads them, and are aligned to bypass it.
  [[nodiscard]] bool outgrows_cache(const Call& call) const {
    std::int64_t bytes = 0;
    for (std::size_t index = 0; index < uses_.size(); ++index) {
      const OperandUse& use = uses_[index];
      if (use.declared.along_columns == Stride::zero || !(use.is_read || use.is_written)) continue;
      if (use.is_written && (use.declared.along_columns != Stride::unit || !call.has_aligned_rows(index))) return false;
      if (call.rows == 1 || call.first(index).row_stride != 0) bytes += use.element_bytes;
    }
    return call.columns >= 256 && bytes * call.planes * call.rows * call.columns > cache_sizes().l3 / 4 * 5;
  }

  // Threads that race here each compile, and all but one drop their code. That leaves no lock for `fork` to copy.
  const Passes& passes_for(Layout layout) const {
    auto& variant =
        variants_[(layout.lanes_along_rows ? 1 : 0) + (layout.keeps_values ? 2 : 0) + (layout.bypasses_cache ? 4 : 0)];
    const Passes* existing = variant.load(std::memory_order_acquire);
    if (existing != nullptr) return *existing;
    auto made = std::make_unique<const Passes>(compile_passes(flow_, layout, target_, name_));
    return variant.compare_exchange_strong(existing, made.get()) ? *made.release() : *existing;
  }

  Dataflow flow_;
  std::vector<OperandUse> uses_;
  LayoutCosts costs_;
  const Target& target_;
  std::string name_;
  Grain grain_;
  bool is_large_;
  int usual_columns_;
  std::optional<Copy> copy_ = as_copy(flow_);
  bool has_row_stores_ = false;
  bool is_streamed_ = false;          ///< The usual lanes run along the columns, and gather nothing.
  std::array<int, 2> kept_values_{};  ///< With lanes along the columns, and along the rows.
  mutable std::array<std::atomic<const Passes*>, 8> variants_{};
  const Passes* usual_ = nullptr;
};

std::shared_ptr<const VectorKernel> make_kernel(Dataflow flow, const Target& target, VectorKernelOptions options) {
  const std::optional<VectorProgram> packed = pack_bytes(flow);
  if (!packed) return std::make_shared<AdaptiveKernel>(std::move(flow), target, options);
  auto plain = std::make_shared<AdaptiveKernel>(flow, target, options);
  options.max_columns.reset();  // Rows may be joined.
  if (options.task_elements) options.task_elements = divide_up(*options.task_elements, 4);
  return with_byte_lanes(flow, plain, std::make_shared<AdaptiveKernel>(finish_program(*packed), target, options));
}

/// The kernels that are in use, by their content.
class SharedKernels {
 public:
  std::shared_ptr<const VectorKernel> find(const std::string& key) {
    const std::lock_guard lock(fork_safe_mutex<SharedKernels>());
    const auto entry = kernels_.find(key);
    return entry == kernels_.end() ? nullptr : entry->second.lock();
  }

  void add(std::string key, const std::shared_ptr<const VectorKernel>& kernel) {
    const std::lock_guard lock(fork_safe_mutex<SharedKernels>());
    kernels_[std::move(key)] = kernel;
    if (kernels_.size() < next_purge_) return;
    std::erase_if(kernels_, [](const auto& entry) { return entry.second.expired(); });
    next_purge_ = 2 * kernels_.size() + 64;
  }

 private:
  std::unordered_map<std::string, std::weak_ptr<const VectorKernel>> kernels_;
  std::size_t next_purge_ = 0;
};

}  // namespace

std::shared_ptr<const VectorKernel> compile_vector(Dataflow flow, const Target& target,
                                                   const VectorKernelOptions& options) {
  SharedKernels& shared = lasting([] { return SharedKernels(); });
  std::string key = message("{} {} {} {} {} ", target.name(), options.is_large, options.max_rows.value_or(-1),
                            options.max_columns.value_or(-1), options.task_elements.value_or(-1)) +
                    flow.identity();
  std::shared_ptr<const VectorKernel> kernel = shared.find(key);
  if (kernel != nullptr) return kernel;
  kernel = make_kernel(std::move(flow), target, options);
  shared.add(std::move(key), kernel);
  return kernel;
}

}  // namespace tilery::detail
