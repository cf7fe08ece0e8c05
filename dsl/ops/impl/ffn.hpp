#pragma once

#include <optional>
#include <string>
#include <vector>

#include "../../impl/linkage.hpp"
#include "../ffn.hpp"
#include "../kernels/ffn.hpp"
#include "checks.hpp"

namespace tilery::detail {

/// Checks the arguments of `ffn`, and brings those of every mode into the one form that the kernel takes.
class FfnReader {
 public:
  explicit FfnReader(const Arguments& args)
      : args_(args), x_(TensorCheck(args, "x").dtype({f32, f16, bf16, i8}).least_rank(2).tensor()) {
    if (is_listed("expert_tokens_index") && is_listed("expert_tokens"))
      refuse("expert_tokens cannot be given with expert_tokens_index");
    const Tensor weight = TensorCheck(args, "weight1")
                              .dtype(x_.dtype() == i8 ? std::vector{i8} : std::vector{f32, f16, bf16, i8})
                              .least_rank(2)
                              .tensor();
    if (weight.rank() == 3) {
      require_given(args, {counts_name()}, "when weight1 has rank 3");
      experts_.emplace(weight.valid_shape(0));
    } else if (is_listed(counts_name())) {
      const Int listed = check_counts(args, counts_name(), any_extent).tensor().valid_shape(0);
      require(listed == 0, "weight1 has rank {}, not 3, though {} lists {} experts", weight.rank(), counts_name(),
              listed);
    }
    has_i8_weights_ = weight.dtype() == i8;
    check_mode();
  }

  [[nodiscard]] kernels::Ffn read() const {
    using enum kernels::Activation;
    constexpr kernels::Activation activations[] = {relu, silu, gelu, fastgelu, relu, silu, gelu};
    const std::size_t activation =
        choice(args_, "activation", {"relu", "silu", "gelu", "fastgelu", "reglu", "swiglu", "geglu"});
    const bool is_gated = args_.word("activation").ends_with("glu");

    const Tensor weight1 = check("weight1", floats_or(i8, has_i8_weights_), {x_.valid_shape(-1), any_extent}).tensor();
    const Tensor weight2 = check("weight2", floats_or(i8, has_i8_weights_), {any_extent, any_extent}).tensor();
    const Int columns = weight1.valid_shape(-1), units = weight2.valid_shape(-2), needed = is_gated ? 2 * units : units;
    require(columns == needed, "weight1 has {} columns, but {} and the {} rows of weight2 need {}", columns,
            args_.word("activation"), units, needed);
    return {.up = layer(weight1, "1"),
            .down = layer(weight2, "2"),
            .activation = activations[activation],
            .is_gated = is_gated,
            .activates_left = args_.flag("activate_left"),
            .scale = hidden_scale(units),
            .offset = single("offset").optional(),
            .rounds_to_f16 = mode(args_, "inner_precise", 0, 1) == 1 && x_.dtype() == i8};
  }

  [[nodiscard]] std::optional<kernels::Groups> experts(const Int& rows) const {
    if (!experts_) return std::nullopt;
    const Tensor counts = check_counts(args_, counts_name(), experts_).tensor();
    return kernels::Groups(counts_name(), counts, is_running_sum(), rows);
  }

  [[nodiscard]] DType result_dtype() const {
    const DType dtype = x_.dtype() == i8 ? args_.dtype("output_dtype").value_or(f16) : x_.dtype();
    if (!is_float(dtype)) refuse("output_dtype is {}, not f16, bf16 or f32", dtype);
    return dtype;
  }

 private:
  static std::vector<DType> floats_or(DType integer, bool is_integer) {
    return is_integer ? std::vector{integer} : std::vector{f32, f16, bf16};
  }

  /// An empty list of counts is as good as none.
  [[nodiscard]] bool is_listed(std::string_view name) const {
    const auto* list = std::get_if<std::vector<std::int64_t>>(&args_.node.arg(name));
    return list != nullptr ? !list->empty() : args_.has(name);
  }

  [[nodiscard]] bool is_running_sum() const {
    return args_.has("expert_tokens") ? is_listed("expert_tokens_index") : args_.has("expert_tokens_index");
  }
  [[nodiscard]] const char* counts_name() const { return is_running_sum() ? "expert_tokens_index" : "expert_tokens"; }

  void check_mode() const {
    if (x_.dtype() == i8) {
      require_given(args_, {"scale", "deq_scale1", "deq_scale2"}, "when x is i8");
    } else {
      refuse_given(args_, {"scale", "offset", "deq_scale1", "deq_scale2", "output_dtype"}, "unless x is i8");
    }
    if (x_.dtype() != i8 && has_i8_weights_) {
      require_given(args_, {"antiquant_scale1", "antiquant_scale2"}, "for a float x and i8 weights");
    } else {
      refuse_given(args_, {"antiquant_scale1", "antiquant_scale2", "antiquant_offset1", "antiquant_offset2"},
                   "unless x is float and the weights are i8");
    }
  }

  /// `shape` is that of one expert's part.
  [[nodiscard]] TensorCheck check(const std::string& name, const std::vector<DType>& dtypes, WantedShape shape) const {
    if (experts_) shape.insert(shape.begin(), experts_);
    return TensorCheck(args_, name).dtype(dtypes).shape(shape);
  }

  /// One f32 for each expert.
  [[nodiscard]] TensorCheck single(const std::string& name) const {
    return TensorCheck(args_, name).dtype({f32}).shape({experts_.value_or(1)});
  }

  [[nodiscard]] kernels::Layer layer(const Tensor& weight, const std::string& number) const {
    const auto column_values = [&](const std::string& name, const std::vector<DType>& dtypes) {
      return check(name + number, dtypes, {weight.valid_shape(-1)}).optional();
    };
    return {.weight = weight,
            .weight_offset = as_f32(column_values("antiquant_offset", {f32, f16, bf16})),
            .weight_scale = as_f32(column_values("antiquant_scale", {f32, f16, bf16})),
            .bias = column_values("bias", floats_or(i32, x_.dtype() == i8)),
            .sum_scale = as_f32(column_values("deq_scale", {f32, bf16, i64}))};
  }

  /// An i64 holds the bits of an f32 in its low half.
  static std::optional<Tensor> as_f32(const std::optional<Tensor>& scale) {
    if (!scale) return std::nullopt;
    return scale->dtype() == i64 ? bitcast(cast(*scale, i32), f32) : kernels::widened(*scale);
  }

  /// One scale for each hidden unit, though it may be given as one for all.
  [[nodiscard]] std::optional<Tensor> hidden_scale(const Int& units) const {
    if (!args_.has("scale")) return std::nullopt;
    const TensorCheck scale = TensorCheck(args_, "scale").least_rank(1);
    if (experts_ && scale.rank() == 1) return expand(unsqueeze(single("scale").tensor(), 1), {*experts_, units});
    if (!experts_ && scale.stretches(0)) return expand(single("scale").tensor(), {units});
    return check("scale", {f32}, {units}).optional();
  }

  const Arguments& args_;
  Tensor x_;
  bool has_i8_weights_ = false;
  std::optional<Int> experts_;
};

TILERY_INLINE std::vector<Tensor> trace_ffn(const Arguments& args) {
  const FfnReader reader(args);
  const kernels::Ffn network = reader.read();
  const Tensor x = args.tensor("x");
  Shape shape = x.valid_shape();
  shape.back() = network.down.weight.valid_shape(-1);
  Int count = 1;
  for (int dim = 0; dim + 1 < x.rank(); ++dim) count *= shape[dim];

  const Tensor rows = x.rank() == 2 ? x : reshape(x, {count, x.valid_shape(-1)});
  const Tensor out = empty({rows.valid_shape(0), shape.back()}, reader.result_dtype());
  if (const std::optional<kernels::Groups> experts = reader.experts(count)) {
    kernels::expert_ffn(rows, network, *experts, out);
  } else {
    kernels::dense_ffn(rows, network, out);
  }
  return {x.rank() == 2 ? out : reshape(out, shape)};
}

}  // namespace tilery::detail
