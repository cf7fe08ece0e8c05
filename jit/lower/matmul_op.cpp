// Lowers each kind of product, and finds the dequantisation of a right operand.
#include <array>
#include <utility>
#include <vector>

#include "dsl/quantized.hpp"
#include "jit/lower/group_scaled_op.hpp"
#include "jit/lower/ops.hpp"
#include "jit/lower/windowed_matmul_op.hpp"
#include "jit/routines/formats/format.hpp"

namespace tilery::detail {
namespace {

/// The load or constant that a term only converts to a float, or null.
const Term* leaf_of(const Term* term) {
  while (term->kind == Term::Kind::promote && is_float(term->dtype)) term = term->operands[0];
  const bool is_read = term->kind == Term::Kind::load && term->view.buffer != BufferId::none;
  return is_read || term->kind == Term::Kind::constant ? term : nullptr;
}

class MatmulLowering {
 public:
  explicit MatmulLowering(const OpLowering& op)
      : op_(op), exprs_(op.exprs), a_(op.node.tensor("a")), b_(op.node.tensor("b")) {}

  void run() {
    Product product{.node = &op_.node, .a = {}, .b = {}};
    op_.node.is(depthwise_product_op) ? read_depthwise(product) : read_matrices(product);

    Group& group = op_.fusion.open_group(op_.type().extents);
    group.product = std::move(product);
    const Term* sums = op_.fusion.add({.kind = Term::Kind::product, .dtype = op_.type().dtype, .node = &op_.node});
    op_.fusion.define(op_.result(), {.term = sums, .group = &group});
    if (!op_.writer.options.matmul_fusion) op_.fusion.close(group);
  }

 private:
  /// `(weights + offset) * scale`, of which either step may be missing.
  struct Dequantisation {
    const Term* weights = nullptr;
    const Term* offset = nullptr;
    const Term* scale = nullptr;
    bool subtracts = false;
  };

  [[nodiscard]] bool reads_blocks() const { return op_.node.is(quantized_matmul_op); }

  View narrow_view(ValueId id) const {
    const View view = op_.fusion.view_of(id);
    return view.buffer != BufferId::none && op_.writer.options.matmul_fusion ? view : op_.fusion.memory_of(id);
  }

  void read_matrices(Product& product) const {
    // The left operand first, as closing its group may close that of the right one.
    read_left_operand(product);
    if (reads_blocks()) {
      product.b = as_right_operand(op_.fusion.memory_of(b_));
      product.b_format = &block_format(op_.node.get<std::string>("format"));
    } else {
      if (op_.node.is(group_scaled_matmul_op)) {
        read_groups(product);
      } else if (!read_dequantised(product)) {
        product.b = as_right_operand(narrow_view(b_));
      }
      product.b.dims[product.b.dims.size() - 2].extent = product.a.dims.back().extent;
    }
  }

  void read_depthwise(Product& product) const {
    View a = op_.fusion.memory_of(a_);
    product.depth = take_depth(a, static_cast<int>(op_.node.integer("depth_dims")));
    Extents own = op_.graph[a_].extents, all = op_.type().extents;
    own.resize(a.dims.size());
    all.push_back(own.back() = op_.graph[b_].extents.back());
    product.a = broadcast(exprs_, std::move(a), own, all);
    product.depth.push_back(product.a.dims.end()[-2]);
    product.a.dims.erase(product.a.dims.end() - 2);
    product.b = broadcast(exprs_, op_.fusion.memory_of(b_), op_.graph[b_].extents, all);
    product.b.dims.end()[-3] = product.b.dims.back();
    product.b.dims.pop_back();
  }

  void read_left_operand(Product& product) const {
    View view = narrow_view(a_);
    // Bytes on the left would ask for integer sums.
    if (is_float(view.dtype) != is_float(op_.graph[a_].dtype)) view = op_.fusion.memory_of(a_);
    Extents extents = op_.graph[a_].extents;
    if (op_.node.is(windowed_matmul_op)) {
      product.depth = take_depth(view, static_cast<int>(op_.node.integer("depth_dims")));
      extents.resize(view.dims.size());
      extents.back() = op_.graph.extent(view.dims.back().extent);
    }
    product.a = as_operand(std::move(view), extents, "transpose_a");
  }

  /// Gives the last `count` dims of the view, merged as far as they go, and leaves one as long as all in their place.
  std::vector<View::Dim> take_depth(View& view, int count) const {
    View depth = squeezed(exprs_, View{.dims = {view.dims.end() - count, view.dims.end()}});
    if (depth.dims.empty()) depth.dims.push_back(view.dims.back());
    for (int dim = depth.rank() - 2; dim >= 0; --dim) merge_dims(exprs_, std::array{&depth}, dim);
    view.dims.resize(view.dims.size() - count);
    view.dims.push_back({exprs_.product(depth.extents()), depth.dims.back().stride});
    return depth.dims;
  }

  View as_right_operand(View view) const { return as_operand(std::move(view), op_.graph[b_].extents, "transpose_b"); }

  /// Gives the view the leading dims of the result, and undoes its transposition.
  View as_operand(View view, const Extents& own, std::string_view flag) const {
    Extents extents = op_.type().extents;
    std::copy(own.end() - 2, own.end(), extents.end() - 2);
    view = broadcast(exprs_, std::move(view), own, extents);
    if (reads_blocks() ? flag == "transpose_b" : op_.node.get<bool>(flag))
      std::swap(view.dims.back(), view.dims[view.dims.size() - 2]);
    return view;
  }

  View right_operand_of(const View& squeezed_view) const {
    return as_right_operand(unsqueezed(exprs_, squeezed_view, valid_extents(op_.graph[b_].extents)));
  }

  [[nodiscard]] bool is_equal_along_k(const Term* term) const {
    const Term* leaf = leaf_of(term);
    if (leaf == nullptr || leaf->kind == Term::Kind::constant) return leaf != nullptr;
    const View view = right_operand_of(leaf->view);
    return exprs_.is(view.dims[view.dims.size() - 2].stride, 0);
  }

  /// If `term` is the float op `word` of something and a value for each column, takes that value and gives the rest.
  const Term* peel(const Term* term, std::string_view word, const Term*& per_column) const {
    if (term->kind != Term::Kind::apply || term->word != word || !is_float(term->dtype)) return term;
    for (const std::size_t side : {1, 0}) {
      if ((side == 0 && word == "sub") || !is_equal_along_k(term->operands[side])) continue;
      per_column = leaf_of(term->operands[side]);
      return term->operands[1 - side];
    }
    return term;
  }

  [[nodiscard]] std::optional<Dequantisation> match_dequantisation(const Term* term) const {
    Dequantisation match;
    term = peel(peel(term, "mul", match.scale), "add", match.offset);
    if (match.offset == nullptr) {
      term = peel(term, "sub", match.offset);
      match.subtracts = match.offset != nullptr;
    }
    match.weights = leaf_of(term);
    const bool is_bytes =
        match.weights != nullptr && match.weights->kind == Term::Kind::load && is_byte_integer(match.weights->dtype);
    return is_bytes ? std::optional(match) : std::nullopt;
  }

  /// The values of a leaf as f32 in memory, stretched like the right operand. Converts them first if need be.
  View column_values(const Term& leaf, const View& weights, bool negates) const {
    const bool is_load = leaf.kind == Term::Kind::load;
    if (is_load && leaf.dtype == f32 && !negates) return right_operand_of(leaf.view);
    View stretched = is_load ? leaf.view : weights, distinct = stretched;
    const auto is_repeated = [&](View::Dim dim) { return !is_load || exprs_.is(dim.stride, 0); };
    std::erase_if(distinct.dims, is_repeated);
    Value type;
    for (const Expr extent : distinct.extents()) type.extents.push_back(op_.graph.extent(extent));

    Group& group = op_.fusion.open_group(type.extents);
    const Term* term = op_.fusion.add({Term::Kind::promote, f32, {is_load ? op_.fusion.load(distinct, group) : &leaf}});
    if (negates) term = op_.fusion.add({Term::Kind::apply, f32, {term}, "neg"});
    const View converted = op_.writer.allocate(type);
    group.outputs.push_back({term, converted});
    op_.fusion.close(group);

    auto next = converted.dims.begin();
    for (View::Dim& dim : stretched.dims) dim.stride = is_repeated(dim) ? exprs_.constant(0) : next++->stride;
    return right_operand_of({converted.buffer, f32, converted.offset, stretched.dims});
  }

  void read_groups(Product& product) const {
    product.b = as_right_operand(op_.fusion.memory_of(b_));
    Extents groups = op_.graph[b_].extents;
    Extent& k = groups.end()[op_.node.get<bool>("transpose_b") ? -1 : -2];
    k = op_.graph.extent(exprs_.floor_div(k.valid, exprs_.constant(op_.node.integer("group"))));
    const auto per_group = [&](ValueId id) {
      View view = narrow_view(id);
      if (!is_float(view.dtype) && !is_byte_integer(view.dtype)) view = op_.fusion.memory_of(id);
      return as_operand(broadcast(exprs_, std::move(view), op_.graph[id].extents, groups), groups, "transpose_b");
    };
    product.b_scale = per_group(op_.node.tensor("scale"));
    if (op_.node.has("offset")) product.b_offset = per_group(op_.node.tensor("offset"));
  }

  bool read_dequantised(Product& product) const {
    const Source& source = op_.fusion[b_];
    if (source.term == nullptr || !op_.writer.options.matmul_fusion || !is_float(source.term->dtype)) return false;
    // A store that waits in that group could overwrite the weights.
    if (!source.group->is_elementwise() || !source.group->outputs.empty()) return false;
    const std::optional<Dequantisation> match = match_dequantisation(source.term);
    if (!match) return false;
    const View& weights = match->weights->view;
    product.b = right_operand_of(weights);
    if (match->offset != nullptr) product.b_offset = column_values(*match->offset, weights, match->subtracts);
    if (match->scale != nullptr) product.b_scale = column_values(*match->scale, weights, false);
    return true;
  }

  const OpLowering& op_;
  ExprPool& exprs_;
  ValueId a_, b_;
};

}  // namespace

void lower_matmul(const OpLowering& op) { MatmulLowering(op).run(); }

}  // namespace tilery::detail
