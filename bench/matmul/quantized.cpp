#include <cmath>
#include <optional>
#include <string>
#include <tilery/tilery.hpp>
#include <vector>

#include "bench/matmul/groups.hpp"
#include "bench/support/limits.hpp"

namespace tilery::bench {
namespace {

/// Layers of one shape, with rounded activations.
class QuantizedLayers {
 public:
  QuantizedLayers(const std::string& format, std::int64_t rows, std::int64_t k, std::int64_t n,
                  std::int64_t least_bytes)
      : x_(Array::random({rows, k})), y_(Array::empty({rows, n})) {
    const detail::BlockSize size = *detail::find_block_size(format);
    const std::int64_t row_bytes = k / size.values * size.bytes, count = least_bytes / (n * row_bytes) + 1;
    // Bytes below 64 make no scale that is not finite.
    weights_ = Array::random({count, n, row_bytes}, u8, {.low = 0, .high = 64});
    const auto body = [format](Tensor x, Tensor weights, Tensor y) {
      for (Int layer : loop(weights.shape(0)))
        y(all) = quantized_matmul(x, weights(layer), format, {.a_format = "q8_0"});
    };
    kernel_.emplace(jit("layers", body,
                        {input("x", {rows, k}), constant("weights", {count, n, row_bytes}), output("y", {rows, n})}));
    (*kernel_)(x_, weights_, y_);
    check_first_sum(format, Array::view(weights_.data<std::uint8_t>() + (count - 1) * n * row_bytes, {1, row_bytes}));
  }

  [[nodiscard]] std::int64_t bytes() const { return weights_.size(); }
  [[nodiscard]] Contender contender(double work) const {
    return {"Tilery", [this] { (*kernel_)(x_, weights_, y_); }, work};
  }

 private:
  /// The interpreter would take minutes for all of them.
  void check_first_sum(const std::string& format, const Array& weights) const {
    const ScopedOption backend("backend", "interpreter");
    const Kernel reference =
        jit("reference", [&](Tensor x, Tensor w) { return quantized_matmul(x(0), w, format, {.a_format = "q8_0"}); },
            {input("x", {Static, Static}), input("w", {Static, Static})});
    const float expected = *reference(x_, weights)[0].data<float>(), found = *y_.data<float>();
    if (!(std::fabs(found - expected) <= 1e-3F * (1 + std::fabs(expected))))
      throw Error("a product in {} gives {}, not {}", format, found, expected);
  }

  Array x_, y_, weights_;
  std::optional<Kernel> kernel_;
};

}  // namespace

void measure_quantized(Suite& suite, int cores) {
  constexpr std::int64_t beyond_caches = 256 << 20, prompt_rows = 512;
  for (const std::string format : {"q4_0", "q8_0", "q5_0", "q4_k", "q6_k"}) {
    for (const auto& [k, n] : {std::pair{576, 576}, {576, 1536}, {1536, 576}, {2048, 2048}, {2048, 8192}}) {
      if (k % detail::find_block_size(format)->values != 0) continue;
      const std::string name = detail::message("{} {}x{}", format, k, n);
      if (suite.wants("quantized_row", name)) {
        const QuantizedLayers layers(format, 1, k, n, beyond_caches);
        suite.measure({"quantized_row", name, cores, "B", {{read_bandwidth_name, 0.85}}},
                      {layers.contender(static_cast<double>(layers.bytes())), read_bandwidth(layers.bytes(), cores)});
      }
      if (suite.wants("quantized_prompt", name)) {
        const QuantizedLayers layer(format, prompt_rows, k, n, 0);
        std::vector<Contender> contenders = {layer.contender(2.0 * prompt_rows * k * n)};
        if (const std::optional<Contender> peak = fma_peak(cores)) contenders.push_back(*peak);
        suite.measure({"quantized_prompt", name, cores, "OP"}, contenders);
      }
    }
  }
}

}  // namespace tilery::bench
