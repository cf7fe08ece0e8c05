#include "dsl/indexing.hpp"

#include <algorithm>
#include <cstring>

#include "runtime/verify/exact/ops.hpp"

namespace tilery::detail {
namespace {

Array checked_indices(const Array& index, std::int64_t extent) {
  const Array wide = dense_as(index, i64);
  for (const std::int64_t i : flat<const std::int64_t>(wide)) {
    if (i < 0 || i >= extent) throw Error("index {} is out of range for an extent of {}", i, extent);
  }
  return wide;
}

template <class T, class Sum>
Array added_at_indices(const OpCall& call) {
  const Array result = call.tensor("x").to(wide_dtype(call.dtype())), src = widened(call.tensor("src"));
  const std::span<T> out = flat<T>(result);
  std::vector<Sum> sums(out.begin(), out.end());
  const T* next = flat<const T>(src).data();
  for_each_target(call, [&](std::int64_t target) { sums[target] += *next++; });
  for (std::size_t i = 0; i < out.size(); ++i) out[i] = static_cast<T>(sums[i]);
  return dense_as(result, call.dtype());
}

bool indexes_by_element(const Node& node) { return node.is(gather_op) || node.is(scatter_op); }

}  // namespace

Array exact_pick(const OpCall& call) {
  const Array x = call.tensor("x").contiguous(), result = Array::empty(call.shape(), call.dtype());
  const int bytes = size_of(x.dtype());
  std::int64_t next = 0;
  for_each_target(call, [&](std::int64_t target) {
    std::memcpy(result.raw_data() + next++ * bytes, x.raw_data() + target * bytes, bytes);
  });
  return result;
}

Array exact_place(const OpCall& call) {
  const Array result = copy_of(call.tensor("x"));
  const Array src = expanded(call.operand(call.node.arg("src"), call.dtype()), indexed_shape(call)).contiguous();
  const int bytes = size_of(src.dtype());
  std::int64_t next = 0;
  for_each_target(call, [&](std::int64_t target) {
    std::memcpy(result.raw_data() + target * bytes, src.raw_data() + next++ * bytes, bytes);
  });
  return result;
}

Array exact_one_hot(const OpCall& call) {
  const Array result = Array::zeros(call.shape(), i64);
  const std::int64_t classes = result.shape().back();
  const Array index = checked_indices(call.tensor("x"), classes);
  for (std::int64_t i = 0; i < index.size(); ++i) {
    flat<std::int64_t>(result)[i * classes + flat<std::int64_t>(index)[i]] = 1;
  }
  return result;
}

Array exact_arange(const OpCall& call) {
  const Node& node = call.node;
  bool is_whole = true;
  for (const Argument& bound : node.args) {
    is_whole = is_whole && !std::holds_alternative<double>(bound) && !std::holds_alternative<bool>(bound);
  }
  const Array result = Array::empty(call.shape(), is_whole ? i64 : f32);
  if (is_whole) {
    const auto whole = [&](std::string_view name) { return flat<std::uint64_t>(call.operand(node.arg(name), i64))[0]; };
    const std::uint64_t start = whole("start"), step = whole("step");
    for (std::int64_t i = 0; i < result.size(); ++i) flat<std::uint64_t>(result)[i] = start + i * step;
  } else {
    const double start = real_value(node.arg("start")), step = real_value(node.arg("step"));
    for (std::int64_t i = 0; i < result.size(); ++i) {
      flat<float>(result)[i] = static_cast<float>(start + static_cast<double>(i) * step);
    }
  }
  return dense_as(result, call.dtype());
}

Sizes indexed_shape(const OpCall& call) {
  const Array& index = call.tensor("index");
  if (indexes_by_element(call.node)) return index.shape();
  Sizes shape = call.tensor("x").shape();
  shape[call.node.integer("dim")] = index.size();
  return shape;
}

void for_each_indexed(const OpCall& call, FunctionRef<void(std::int64_t, std::int64_t)> visit) {
  const Sizes& shape = call.tensor("x").shape();
  const auto dim = static_cast<std::size_t>(call.node.integer("dim"));
  Sizes strides(shape.size());
  for (std::size_t d = 0; d < shape.size(); ++d) strides[d] = d == dim ? 0 : count_of(std::span(shape).subspan(d + 1));
  const bool by_element = indexes_by_element(call.node);
  std::int64_t next = 0;
  for_each_index(indexed_shape(call),
                 [&](const Sizes& at) { visit(offset_of(at, strides), by_element ? next++ : at[dim]); });
}

void for_each_target(const OpCall& call, FunctionRef<void(std::int64_t)> visit) {
  const Sizes& shape = call.tensor("x").shape();
  const std::int64_t dim = call.node.integer("dim"), step = count_of(std::span(shape).subspan(dim + 1));
  const Array index = checked_indices(call.tensor("index"), shape[dim]);
  const std::span<const std::int64_t> indices = flat<const std::int64_t>(index);
  for_each_indexed(call, [&](std::int64_t place, std::int64_t entry) { visit(place + indices[entry] * step); });
}

Array exact_index_add(const OpCall& call) {
  return is_float(call.dtype()) ? added_at_indices<float, double>(call)
                                : added_at_indices<std::int64_t, std::uint64_t>(call);
}

Array exact_full(const OpCall& call) {
  return expanded(call.operand(call.node.arg("value"), call.dtype()), call.shape());
}

Array exact_list(const OpCall& call) {
  return copy_of(Array::view(call.node.get<Sizes>("values").data(), call.shape()));
}

Array poisoned(const OpCall& call) {
  const Array memory = Array::empty(call.shape(), call.dtype());
  std::fill_n(memory.raw_data(), memory.size() * size_of(memory.dtype()), std::byte{0xff});
  return memory;
}

}  // namespace tilery::detail
