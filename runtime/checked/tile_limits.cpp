#include "runtime/checked/tile_limits.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "dsl/quantized.hpp"
#include "dsl/shapes.hpp"

namespace tilery::detail {
namespace {

/// Bytes are doubles, since a hint's product may overflow any integer.
struct Need {
  double bytes;
  std::string what;
};

using Needs = std::map<TilePart, Need>;

class HintCheck {
 public:
  HintCheck(const Graph& graph, const DeviceProfile& profile, const Node& node)
      : graph_(graph), profile_(profile), node_(node), context_(graph.contexts[node.context]) {}

  void check_cube() const {
    const std::vector<std::int64_t>& tile = context_.cube_tile;
    const DType a = graph_[node_.tensor("a")].dtype, b = graph_[node_.tensor("b")].dtype;
    for (std::size_t dim = 0; profile_.cube_outer_is_multiple && dim < 3; ++dim) {
      if (tile[2 * dim + 1] % tile[2 * dim] == 0) continue;
      const std::string_view letter = std::string_view("mkn").substr(dim, 1);
      refuse(message("outer {} must be a multiple of inner {}, but they are {} and {}", letter, letter,
                     tile[2 * dim + 1], tile[2 * dim]));
    }
    const std::int64_t m = tile[0], k = tile[2], n = tile[4];
    require_elements("inner k", k);
    require_elements("inner n", n);
    require_bytes("inner k", k, size_of(a) < size_of(b) ? a : b, profile_.cube_inner_bytes);
    require_bytes("inner n", n, b, profile_.cube_inner_bytes);
    if (node_.get<bool>("transpose_a")) require_bytes("with transpose_a, inner m", m, a, profile_.cube_inner_bytes);

    const auto padding = static_cast<double>(is_float(a) ? profile_.cube_padding : profile_.cube_padding_int8);
    const auto padded = [&](std::int64_t extent) { return std::ceil(static_cast<double>(extent) / padding) * padding; };
    const auto block = [&](std::string_view name, std::int64_t rows, std::int64_t columns, DType dtype) {
      return Need{padded(rows) * padded(columns) * size_of(dtype),
                  message("{}, {} x {} of {}", name, padded(rows), padded(columns), dtype)};
    };
    const DType sums = is_float(a) ? f32 : i32;
    Needs needs = {{TilePart::inner_a, block("the inner block of a", m, k, a)},
                   {TilePart::inner_b, block("the inner block of b", k, n, b)},
                   {TilePart::inner_sums, block("the inner block of sums", m, n, sums)},
                   {TilePart::outer_a, block("the outer block of a", tile[1], tile[3], a)},
                   {TilePart::outer_b, block("the outer block of b", tile[3], tile[5], b)}};
    if (node_.has("bias")) needs[TilePart::bias] = {static_cast<double>(n) * 4, message("the bias, {} of {}", n, sums)};
    require_room(needs);
  }

  void check_vector() const {
    const std::vector<std::int64_t>& tile = context_.vec_tile;
    std::vector<ValueId> tensors = node_.inputs();
    tensors.insert(tensors.end(), node_.results.begin(), node_.results.end());
    std::size_t rank = 0;
    DType widest = boolean;
    for (const ValueId id : tensors) {
      rank = std::max(rank, graph_[id].extents.size());
      if (size_of(graph_[id].dtype) >= size_of(widest)) widest = graph_[id].dtype;
    }
    if (rank > 0 && rank <= tile.size()) {
      require_bytes(message("the entry for the last dim, dim {},", rank - 1), tile[rank - 1], widest,
                    profile_.vector_row_bytes);
    }
    Need all{0, "a block of each operand and result:"};
    for (const ValueId id : tensors) {
      const std::vector<std::int64_t> block = block_of(graph_[id], rank);
      double bytes = size_of(graph_[id].dtype);
      for (const std::int64_t extent : block) bytes *= static_cast<double>(extent);
      all.bytes += bytes;
      all.what += message("{} {}{}", all.what.ends_with(':') ? "" : ",", graph_[id].dtype, block);
    }
    require_room({{TilePart::vector_blocks, all}});
  }

 private:
  /// A dim that the hint leaves to the compiler counts as 1.
  [[nodiscard]] std::vector<std::int64_t> block_of(const Value& tensor, std::size_t rank) const {
    std::size_t entry = node_.op->kind == OpKind::elementwise ? rank - tensor.extents.size() : 0;
    std::vector<std::int64_t> block;
    for (const Extent& extent : tensor.extents) {
      const std::int64_t hinted = entry < context_.vec_tile.size() ? context_.vec_tile[entry] : 1;
      block.push_back(extent.bound == no_bound ? hinted : std::min(hinted, extent.bound));
      ++entry;
    }
    return block;
  }

  void require_elements(std::string_view what, std::int64_t count) const {
    if (count % profile_.cube_inner_elements == 0) return;
    refuse(message("{} must be a multiple of {} elements, but is {}", what, profile_.cube_inner_elements, count));
  }

  void require_bytes(std::string_view what, std::int64_t count, DType dtype, std::int64_t multiple) const {
    if (__extension__ static_cast<__int128>(count) * size_of(dtype) % multiple == 0) return;
    refuse(message("{} must be a multiple of {} bytes for alignment, but {} elements of {} are {} bytes", what,
                   multiple, count, dtype, static_cast<double>(count) * size_of(dtype)));
  }

  void require_room(const Needs& needs) const {
    for (const DeviceBuffer& buffer : profile_.buffers) {
      Need total{0, ""};
      for (const auto& [part, need] : needs) {
        if (std::ranges::count(buffer.holds, part) == 0) continue;
        total = {total.bytes + need.bytes, total.what + (total.what.empty() ? "" : ", and ") + need.what};
      }
      if (total.bytes <= static_cast<double>(buffer.bytes)) continue;
      refuse(message("{} has a capacity of {} bytes, but needs {} for {}", buffer.name, buffer.bytes, total.bytes,
                     total.what));
    }
  }

  [[noreturn]] void refuse(const std::string& reason) const {
    const std::vector<std::int64_t>& cube = context_.cube_tile;
    const std::string hint = node_.op->kind != OpKind::matmul
                                 ? message("set_vec_tile_shapes({})", context_.vec_tile)
                                 : message("set_cube_tile_shapes([{}, {}], [{}, {}], [{}, {}])", cube[0], cube[1],
                                           cube[2], cube[3], cube[4], cube[5]);
    const std::string& line = node_.op->kind == OpKind::matmul ? context_.cube_tile_line : context_.vec_tile_line;
    throw Error(node_.where, "{} under {} at {} does not fit {}: {}", node_.op->name, hint, line, profile_.name,
                reason);
  }

  const Graph& graph_;
  const DeviceProfile& profile_;
  const Node& node_;
  const Context& context_;
};

bool is_vector_op(const Node& node) {
  const OpKind kind = node.op->kind;
  return kind != OpKind::structure && kind != OpKind::matmul && kind != OpKind::library && kind != OpKind::collective &&
         !node.is(quantized_matmul_op) && !node.is(reshape_op) && !node.is(squeeze_op) && !node.is(unsqueeze_op);
}

// A vector hint speaks of the dims of the user's tensors, which those within a library op do not share.
void check_hints_in(const Block& block, const Graph& graph, const DeviceProfile& profile, bool is_in_library) {
  for (const Node& node : block.nodes) {
    const Context& context = graph.contexts[node.context];
    if (node.op->kind == OpKind::matmul && !context.cube_tile.empty()) HintCheck(graph, profile, node).check_cube();
    if (is_vector_op(node) && !is_in_library && !context.vec_tile.empty())
      HintCheck(graph, profile, node).check_vector();
    for (const Block& inner : node.blocks) {
      check_hints_in(inner, graph, profile, is_in_library || node.op->kind == OpKind::library);
    }
  }
}

bool has_hinted_matmul(const Node& node, const Graph& graph) {
  if (node.op->kind == OpKind::matmul) return !graph.contexts[node.context].cube_tile.empty();
  return std::ranges::any_of(node.blocks, [&](const Block& block) {
    return std::ranges::any_of(block.nodes, [&](const Node& inner) { return has_hinted_matmul(inner, graph); });
  });
}

void count_hints_in(const Block& block, const Graph& graph, HintCount& count) {
  for (const Node& node : block.nodes) {
    if (node.op->kind == OpKind::structure) {
      for (const Block& inner : node.blocks) count_hints_in(inner, graph, count);
    } else if (is_vector_op(node) || node.op->kind == OpKind::matmul ||
               (node.op->kind == OpKind::library && !node.results.empty())) {
      ++count.ops;
      const bool is_hinted =
          is_vector_op(node) ? !graph.contexts[node.context].vec_tile.empty() : has_hinted_matmul(node, graph);
      if (!is_hinted && count.unhinted++ == 0) count.first_unhinted = &node;
    }
  }
}

}  // namespace

HintCount count_tile_hints(const Graph& graph) {
  HintCount count;
  count_hints_in(graph.body, graph, count);
  return count;
}

void check_tile_hints(const Graph& graph, const DeviceProfile& profile) {
  check_hints_in(graph.body, graph, profile, false);
}

}  // namespace tilery::detail
