#include <algorithm>
#include <array>
#include <utility>

#include "dsl/indexing.hpp"
#include "dsl/quantized.hpp"
#include "jit/lower/dim_order.hpp"
#include "jit/lower/group_scaled_op.hpp"
#include "jit/lower/steps.hpp"
#include "jit/lower/windowed_matmul_op.hpp"
#include "jit/matmul/depthwise.hpp"
#include "jit/matmul/matmul.hpp"
#include "jit/matmul/peak.hpp"
#include "jit/support/small_buffer.hpp"
#include "jit/vector/kernel.hpp"

namespace tilery::detail {
namespace {

/// Its operands are `a`, `b`, the offset and scale of `b` if any, and then those of the epilogue. Without an epilogue
/// they are the addend, if any, and the result.
struct MatmulBody final : StepBody {
  void run(std::span<const TensorRef> operands, ConstantMemory* constant, Core& core) const override {
    MatmulCall call{.a = &operands[0], .b = &operands[1], .constant = constant, .alpha = alpha};
    TensorRef matrices;
    if (depth_dims > 0) {
      matrices = operands[0];
      matrices.rank -= depth_dims - 1;
      matrices.extents[matrices.rank - 1] = call.b->extents[call.b->rank - 2];
      matrices.strides[matrices.rank - 1] = operands[0].strides[operands[0].rank - 1];
      call.windows = std::exchange(call.a, &matrices);
    }
    std::size_t next = 2;
    if (has_offset) call.b_offset = &operands[next++];
    if (has_scale) call.b_scale = &operands[next++];
    const std::span<const TensorRef> rest = operands.subspan(next);
    const auto finish_block = [&](const MatmulBlock& block) { run_epilogue(block, rest); };
    const FunctionRef<void(const MatmulBlock&)> finish(finish_block);
    if (epilogue) {
      call.epilogue = &finish;
      if (sums_lie_in_output) call.out = &rest.back();
    } else {
      call.addend = rest.size() > 1 ? &rest.front() : nullptr;
      call.out = &rest.back();
    }
    kernel->run(call, core);
  }

  void run_epilogue(const MatmulBlock& block, std::span<const TensorRef> wholes) const {
    const SmallBuffer<TensorRef, 8> parts(wholes.size() + 1);
    const auto set = [&](TensorRef& part, std::byte* data, DType dtype, std::int64_t rows, std::int64_t columns) {
      part.data = data;
      part.dtype = dtype;
      part.rank = 2;
      std::tie(part.extents[0], part.extents[1]) = std::pair(block.rows, block.columns);
      std::tie(part.strides[0], part.strides[1]) = std::pair(rows, columns);
    };
    set(parts[0], block.sums, sums, block.row_stride, 1);
    for (std::size_t i = 0; i < wholes.size(); ++i) {
      const TensorRef& whole = wholes[i];
      const int rows = whole.rank - 2;
      std::int64_t offset = block.row * whole.strides[rows] + block.column * whole.strides[rows + 1];
      for (int dim = 0; dim < rows; ++dim) offset += block.batch[dim] * whole.strides[dim];
      set(parts[i + 1], displaced(whole.data, offset * element_bytes[i]), whole.dtype, whole.strides[rows],
          whole.strides[rows + 1]);
    }
    epilogue->run_block({parts.data(), wholes.size() + 1});
  }

  void pack(ConstantMemory& constant, std::int64_t k_stride, std::int64_t n_stride, Core& core) const override {
    kernel->pack(constant, k_stride, n_stride, core);
  }

  [[nodiscard]] std::string describe() const override {
    return message("{}{}{}{}", kernel->describe(), depth_dims > 0 ? ", reads windows in place" : "",
                   has_offset || has_scale ? ", dequantising prologue" : "",
                   epilogue ? ", epilogue on each block" + epilogue->describe_scalar_calls() : "");
  }

  [[nodiscard]] std::vector<MachineCode> machine_code() const override {
    std::vector<MachineCode> code = kernel->machine_code();
    for (MachineCode& more : epilogue ? epilogue->machine_code() : std::vector<MachineCode>())
      code.push_back(std::move(more));
    return code;
  }

  std::shared_ptr<const MatmulKernel> kernel;
  std::shared_ptr<const VectorKernel> epilogue;
  std::vector<int> element_bytes;  ///< Of the epilogue's operands; 1 for an index.
  int depth_dims = 0;              ///< The last dims of `a` that k runs over, if it is windows.
  DType sums = f32;
  float alpha = 1;
  bool has_offset = false, has_scale = false, sums_lie_in_output = false;
};

/// Whether micro-kernels can read and write it as they do their sums.
bool is_like_sums(const ExprPool& exprs, const View& view, DType sums) {
  return view.buffer != BufferId::none && view.dtype == sums && exprs.is(view.dims.back().stride, 1);
}

/// Whether the micro-kernels can do all of the work: store the sums as they are, or with a tensor added.
bool needs_no_epilogue(const ExprPool& exprs, const Group& group, const Computation& work, DType sums) {
  const auto is_plain = [&](const Access& operand) { return is_like_sums(exprs, operand.view, sums); };
  if (group.outputs.size() != 1 || !std::all_of(work.operands.begin(), work.operands.end(), is_plain)) return false;
  return work.terms.size() == 1 ||
         (work.terms.size() == 3 && work.loads.size() == 1 && work.terms.back()->word == "add");
}

/// Whether the rows of the view are evenly spaced across the leading dims that share one `b`.
bool has_even_rows(ExprPool& exprs, View view, const View& b) {
  for (int dim = view.rank() - 3; dim >= 0 && exprs.is(b.dims[dim].stride, 0); --dim) {
    if (!merge_dims(exprs, std::array{&view}, dim)) return false;
  }
  return true;
}

/// Whether it costs little to make a product of each line of the view: lines are long, and `b` is soon read again.
bool suits_lines(const ExprPool& exprs, const View& view, const View& b) {
  constexpr std::int64_t fewest_rows = 24, most_depth = 64;
  return exprs.as_constant(view.dims.end()[-2].extent).value_or(0) >= fewest_rows &&
         exprs.upper_bound(b.dims.end()[-2].extent).value_or(most_depth + 1) <= most_depth;
}

/// Whether the sums can wait for the epilogue in its only output. The micro-kernels fetch those cache lines amid their
/// arithmetic, where a light epilogue would stall on them.
bool can_keep_sums_in_output(ExprPool& exprs, const Group& group, const Computation& work, const View& b, DType sums) {
  const View& output = work.operands.back().view;
  const auto is_read = [&](const Term* load) { return may_overlap(exprs, load->view, output); };
  return group.outputs.size() == 1 && group.fallible == nullptr && is_like_sums(exprs, output, sums) &&
         (has_even_rows(exprs, output, b) || suits_lines(exprs, output, b)) &&
         std::ranges::none_of(work.loads, is_read);
}

/// Drops the leading dims of extent 1, and makes more rows of those that share one `b`.
void fold_batch(ExprPool& exprs, std::span<Access> operands, std::size_t right_operands) {
  const std::vector<View*> all = views_of(operands);
  std::vector<View*> with_rows = {all[0]};
  with_rows.insert(with_rows.end(), all.begin() + 1 + static_cast<std::ptrdiff_t>(right_operands), all.end());
  const std::span<View* const> right = std::span(all).subspan(1, right_operands);
  const auto drop = [](std::span<View* const> views, int dim) {
    for (View* view : views) view->dims.erase(view->dims.begin() + dim);
  };
  for (int dim = all[0]->rank() - 3; dim >= 0; --dim) {
    const auto is_shared = [&](const View* view) { return exprs.is(view->dims[dim].stride, 0); };
    const bool is_last = dim == all[0]->rank() - 3;
    if (exprs.is(all[0]->dims[dim].extent, 1)) {
      drop(all, dim);
    } else if (!is_last) {
      merge_dims(exprs, all, dim);
    } else if (std::all_of(right.begin(), right.end(), is_shared)) {
      if (exprs.is(all[0]->dims[dim + 1].extent, 1)) {
        drop(with_rows, dim + 1);
        drop(right, dim);
      } else if (merge_dims(exprs, with_rows, dim)) {
        drop(right, dim);
      }
    }
  }
}

MatmulType type_of(const PlanWriter& writer, const Product& product) {
  MatmulType type{.a = product.a.dtype, .b = product.b.dtype, .b_format = product.b_format};
  if (const Node& node = *product.node; node.is(group_scaled_matmul_op))
    type.b_grouping = {node.integer("group"), node.get<bool>("subtracts"), node.get<bool>("offsets_last")};
  if (const std::vector<std::int64_t>& tile = writer.graph.contexts[product.node->context].cube_tile; !tile.empty()) {
    std::tie(type.block_m, type.block_k, type.block_n) = std::tuple(tile[1], tile[3], tile[5]);
  }
  const StepTiles tuned = writer.next_tiles();
  if (tuned.m > 0) type.block_m = tuned.m;
  if (tuned.k > 0) type.block_k = tuned.k;
  if (tuned.n > 0) type.block_n = tuned.n;
  // The bf16 instructions flush subnormals, which only a product that is written in bf16 may do.
  const auto written = [&](std::string_view operand) { return writer.graph[product.node->tensor(operand)].dtype; };
  type.dot_instructions = !is_float(type.a) || (written("a") == bf16 && written("b") == bf16);
  return type;
}

}  // namespace

Step make_matmul_step(PlanWriter& writer, const Group& group, Computation work) {
  ExprPool& exprs = writer.exprs;
  const Product& product = *group.product;
  const Value& result = writer.graph[product.node->results[0]];
  Step step = work.outline(writer.graph, group);
  step.kind = Step::Kind::matmul;
  if (writer.plan[product.b.buffer].is_constant) step.constant = product.b.buffer;

  step.operands = {{product.a}, {product.b}};
  if (product.b_offset) step.operands.push_back({*product.b_offset});
  if (product.b_scale) step.operands.push_back({*product.b_scale});
  const std::size_t inputs = step.operands.size();
  for (const Access& operand : work.operands) {
    step.operands.push_back({unsqueezed(exprs, operand.view, valid_extents(result.extents)), operand.use});
  }
  fold_batch(exprs, step.operands, inputs - 1);
  work.operands.assign(step.operands.begin() + static_cast<std::ptrdiff_t>(inputs), step.operands.end());

  auto body = std::make_shared<MatmulBody>();
  const MatmulType type = type_of(writer, product);
  const bool is_depthwise = product.node->is(depthwise_product_op);
  body->kernel = is_depthwise ? make_depthwise_engine() : compile_matmul(type, *writer.options.target);
  step.peak = peak_loop_for(type, *writer.options.target);
  if (type.b_format != nullptr && type.a == u8) {
    const BlockSize size = *find_block_size(product.node->get<std::string>("a_format"));
    step.values_per_element = static_cast<double>(size.values) / size.bytes;
  }
  // Each element of such an `a` meets one column, not all of them.
  if (is_depthwise) step.values_per_element = 1 / std::max(typical_size(exprs, {.dims = {product.depth.back()}}), 1.0);
  body->sums = result.dtype;
  if (!type.is_quantized() && !is_depthwise) body->alpha = static_cast<float>(real_value(product.node->arg("alpha")));
  body->has_offset = product.b_offset.has_value();
  body->has_scale = product.b_scale.has_value();
  // The rows of many windows make one product, unless the micro-kernels would have to store them with gaps.
  const auto is_even = [&](const Access& operand) { return has_even_rows(exprs, operand.view, step.operands[1].view); };
  const bool has_gaps = !product.depth.empty() && !std::ranges::all_of(work.operands, is_even);
  if (!product.depth.empty()) {
    std::vector<View::Dim>& dims = step.operands[0].view.dims;
    dims.pop_back();
    dims.insert(dims.end(), product.depth.begin(), product.depth.end());
    body->depth_dims = static_cast<int>(product.depth.size());
    body->sums_lie_in_output = work.sums_lie_in_output =
        can_keep_sums_in_output(exprs, group, work, step.operands[1].view, result.dtype);
  }
  if (type.is_quantized() || is_depthwise || has_gaps || !needs_no_epilogue(exprs, group, work, result.dtype)) {
    const std::string name = message("{} {}", writer.graph.name, name_of(writer.plan, step));
    body->epilogue = compile_vector(work.program(exprs, group), *writer.options.target, {.name = name});
    for (const Access& operand : work.operands) body->element_bytes.push_back(operand.view.element_bytes());
  }
  step.body = std::move(body);
  return step;
}

}  // namespace tilery::detail
