// A small mixture-of-experts network in six super kernels, after the sample in torchair. It runs four steps without
// them and four with them under the profiler, checks that the results are equal, and compares the two runs.
// Open prof_result/no_sk_model/profile.html and prof_result/sk_model/profile.html to see the barriers go.
#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <string>
#include <tilery/tilery.hpp>
#include <vector>

namespace tl = tilery;
using tl::Tensor;
using Tensors = std::vector<Tensor>;

namespace {

/// What every block reads.
struct Shared {
  Tensor gate_bias;
  Tensors expert_inputs;
  Tensors output_weights;
};

struct Routed {
  Tensor hidden;
  Tensors experts;
};

/// Two products, of which the second scores the experts, and three products with the outcome of that gating.
Routed route(const Shared& shared, const Tensors& x, const Tensors& weights, const Tensors& biases = {}) {
  const Tensors products = tl::grouped_matmul(x, weights, {.bias = biases});
  const auto gate = tl::moe_gating_top_k(
      products[1], 8,
      {.bias = shared.gate_bias, .k_group = 4, .group_count = 8, .group_select_mode = 1, .norm_type = 1});
  return {products[0], tl::grouped_matmul(shared.expert_inputs, {gate.y, gate.y, gate.norm_out})};
}

Tensors project(const Shared& shared, const Routed& routed, const Tensor& quantized) {
  return tl::grouped_matmul({routed.hidden, tl::cast(quantized, tl::f32), routed.experts[0]}, shared.output_weights);
}

struct Scales {
  Tensor weight;
  Tensor quant;
};

Tensor flip(const Tensor& x) { return tl::transpose(x, 0, 1); }

Scales scales_from(const Tensor& left, const Tensor& right) {
  return {tl::mean(tl::cat({flip(left), flip(right)}, {.dim = 1}), {.dim = 0}),
          tl::mean(flip(right), {.dim = 0, .keepdim = true})};
}

template <class Body>
auto in_super_kernel(const std::string& name, const Body& body) {
  const tl::SuperKernel scope(name);
  return body();
}

Tensors network(const Tensor& tokens, const Tensor& embedding, const Tensor& gate_input, const Tensor& hidden_weight,
                const Tensor& gate_bias, const Tensor& expert_a, const Tensor& expert_b, const Tensor& expert_c,
                const Tensor& sums, const Tensor& sum_scale, const Tensor& out_a, const Tensor& out_b,
                const Tensor& out_c) {
  const Shared shared{gate_bias, {expert_a, expert_b, expert_c}, {out_a, out_b, out_c}};
  const auto quantize = [&](const Tensor& weight_scale, const Tensor& quant_scale) {
    return tl::dequant_swiglu_quant(sums, {.weight_scale = weight_scale,
                                           .activation_scale = sum_scale,
                                           .quant_scale = quant_scale,
                                           .quant_mode = 1})
        .out;
  };
  std::array<Routed, 5> routed;

  const Tensors part = tl::split(tokens, {8, 8, 8, 8, 8, 8, 8, 8}, {.dim = 1});
  const Tensor embedded = tl::matmul(part[0], embedding);
  const Tensor gate_1 = flip(tl::cat({part[1], part[2]}));
  const Scales scales_1 = scales_from(part[3], part[4]);
  const Tensors first = in_super_kernel("sp1", [&] {
    routed[0] = route(shared, {embedded, gate_input}, {hidden_weight, gate_1});
    return project(shared, routed[0], quantize(scales_1.weight, scales_1.quant));
  });

  const Tensor embedded_2 = tl::matmul(first[0], embedding);
  const Tensor weight_2 = tl::cat({flip(first[1]), flip(first[1])}, {.dim = 1});
  const Tensor gate_2 = tl::narrow(first[2], 0, 0, 8);
  const Scales scales_2 = scales_from(part[5], part[6]);
  const Tensors second = in_super_kernel("sp2", [&] {
    routed[1] = route(shared, {embedded_2, gate_input}, {weight_2, gate_2});
    return project(shared, routed[1], quantize(scales_2.weight, scales_2.quant));
  });

  const Tensors three = in_super_kernel("sp3", [&] {
    return Tensors{quantize(scales_2.weight, scales_2.quant), quantize(scales_1.weight, scales_2.quant),
                   quantize(scales_1.weight, scales_1.quant)};
  });
  const Tensor quantized = tl::cast(three[0] + three[1] + three[2], tl::f32);

  const Tensors x_4 = {tl::repeat(part[7], {1, 40}), tl::repeat(second[0], {2, 1})};
  const Tensor weight_4 = flip(tl::cat({first[1], second[1]}));
  const Tensor bias_4 = tl::mean(weight_2, {.dim = 0});
  const Tensors fourth = in_super_kernel("sp4", [&] {
    routed[2] = route(shared, x_4, {weight_4, gate_2}, {bias_4, gate_bias});
    return project(shared, routed[2], quantized);
  });

  const Tensor gate_5 = tl::narrow(second[2], 0, 0, 8);
  const Tensor doubled = tl::cat({fourth[1], fourth[1]});
  const Tensors x_5 = {tl::repeat(doubled, {4, 1}), flip(gate_5)};
  const Tensor weight_5 = flip(doubled);
  const Tensors fifth = in_super_kernel("sp5", [&] {
    routed[3] = route(shared, x_5, {weight_5, gate_5});
    return project(shared, routed[3], quantized);
  });

  const Tensors x_6 = {embedded, tl::repeat(fifth[0], {2, 1})};
  const Tensors weights_6 = {tl::cat({flip(fifth[1]), flip(fifth[1])}, {.dim = 1}), tl::narrow(fifth[2], 0, 10, 8)};
  Tensors results = in_super_kernel("sp6", [&] {
    routed[4] = route(shared, x_6, weights_6);
    return project(shared, routed[4], quantized);
  });

  results.insert(results.end(), {fourth[0], fourth[2]});
  for (const Routed& block : routed) results.insert(results.end(), {block.experts[1], block.experts[2]});
  return results;
}

struct Inputs {
  tl::Signature signature;
  std::vector<tl::Array> arrays;
};

Inputs random_inputs() {
  Inputs inputs;
  const auto add = [&](auto role, const char* name, const std::vector<std::int64_t>& shape, tl::RandomOptions random,
                       tl::DType dtype = tl::f32) {
    inputs.signature.push_back(role(name, {shape.begin(), shape.end()}));
    inputs.arrays.push_back(tl::Array::random(shape, dtype, random));
  };
  add(tl::input, "tokens", {128, 64}, {3778276012, -1, 1});
  add(tl::input, "embedding", {8, 320}, {2794688636, -1, 1});
  add(tl::input, "gate_input", {256, 8}, {4169581958, -1, 1});
  add(tl::constant, "hidden_weight", {320, 32}, {1518974227, -0.1, 0.1});
  add(tl::constant, "gate_bias", {256}, {1269359982, -2, 2});
  add(tl::input, "expert_a", {128, 256}, {2550637385, -0.7, 0.7});
  add(tl::input, "expert_b", {256, 256}, {3752319385, -0.7, 0.7});
  add(tl::input, "expert_c", {1, 256}, {3804753961, -0.7, 0.7});
  add(tl::input, "sums", {16, 256}, {49997942, -128, 128}, tl::i32);
  add(tl::input, "sum_scale", {16, 1}, {2803168273, 0.05, 0.15});
  add(tl::constant, "out_a", {32, 8}, {501819128, -0.3, 0.3});
  add(tl::constant, "out_b", {128, 320}, {1514757160, -0.0005, 0.0005});
  add(tl::constant, "out_c", {8, 256}, {3042045841, -0.5, 0.5});
  return inputs;
}

struct Run {
  std::vector<tl::Array> results;
  tl::ProfileSummary profile;
};

Run run_profiled(const tl::Kernel& kernel, const Inputs& inputs, bool super_kernels, const std::string& folder) {
  const tl::ScopedOption option("super_kernels", super_kernels);
  kernel(inputs.arrays);  // Compiles, so that the profile shows the steady state.
  tl::Profiler profiler(folder, {.print_table = false});
  Run run;
  for (int step = 0; step < 4; ++step) {
    run.results.clear();
    run.results = kernel(inputs.arrays);
    profiler.step();
  }
  run.profile = profiler.stop();
  return run;
}

bool same_bits(const tl::Array& a, const tl::Array& b) {
  return a.shape() == b.shape() && std::memcmp(a.data<float>(), b.data<float>(), a.size() * sizeof(float)) == 0;
}

void print_line(const char* name, const tl::ProfileSummary& profile) {
  std::printf("%-24s%10lld%10lld%10.3f\n", name, static_cast<long long>(profile.launches),
              static_cast<long long>(profile.barriers), profile.launch_ms);
}

}  // namespace

int main() try {
  const Inputs inputs = random_inputs();
  const tl::Kernel kernel = tl::jit("super_kernel_moe", network, inputs.signature);
  const Run plain = run_profiled(kernel, inputs, false, "prof_result/no_sk_model");
  const Run fused = run_profiled(kernel, inputs, true, "prof_result/sk_model");

  std::printf("%-24s%10s%10s%10s\n", "four steps", "launches", "barriers", "ms");
  print_line("without super kernels", plain.profile);
  print_line("with super kernels", fused.profile);

  const bool agree = std::ranges::equal(plain.results, fused.results, same_bits);
  std::printf("The %zu outputs %s. The profiles are in prof_result/.\n", fused.results.size(),
              agree ? "agree bit for bit" : "DIFFER");
  return agree ? 0 : 1;
} catch (const tl::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
