// A mixture-of-experts layer whose experts are spread over the ranks. Each rank routes its own tokens, sends them to
// the ranks that have their experts, and gets the results back. Run it as `mpirun -n 3 moe_over_ranks`.

#include <cstdint>
#include <cstdio>
#include <tilery/mpi.hpp>

namespace tl = tilery;
using tl::Array, tl::Tensor;

constexpr int width = 64, hidden = 96, chosen = 2;

Tensor count_each(const Tensor& ids, const tl::Int& kinds) { return tl::sum(tl::one_hot(ids, kinds), {.dim = 0}); }

/// Each row through the expert that `ids` names.
Tensor run_experts(const Tensor& rows, const Tensor& ids, const Tensor& up, const Tensor& down) {
  const Tensor order = tl::sort(ids).indices;
  const Tensor results =
      tl::ffn(tl::index_select(rows, 0, order), up, down, "swiglu", {.expert_tokens = count_each(ids, up.shape(0))});
  return tl::index_select(results, 0, tl::sort(order).indices);
}

/// `run` takes rows that are sorted by expert, and their experts.
template <class Run>
Tensor moe_layer(const Tensor& x, const Tensor& router, const Run& run) {
  const tl::Gating gating = tl::moe_gating_top_k(tl::matmul(x, router), chosen);
  const tl::Routing routing = tl::moe_init_routing(x, gating.expert_idx);
  const Tensor results = run(routing.expanded_x, routing.expanded_expert_idx);
  return tl::moe_finalize_routing(results, routing.expanded_row_idx, {.scales = gating.y});
}

int main() {
  const tl::Communicator world = tl::Communicator::world();
  const int ranks = world.size(), experts = 3 * ranks + 1;
  const auto first_expert_of = [&](int rank) { return (rank * experts + ranks - 1) / ranks; };
  const int first = first_expert_of(world.rank()), own = first_expert_of(world.rank() + 1) - first;

  const auto on_all_ranks = [&](Tensor x, Tensor router, Tensor own_up, Tensor own_down) {
    return moe_layer(x, router, [&](const Tensor& rows, const Tensor& ids) {
      const Tensor counts = count_each(tl::floor_divide(ids * ranks, experts), ranks);
      const tl::Received inbox = tl::all_to_all(rows, counts, world);
      const Tensor own_ids = tl::all_to_all(ids, counts, world).rows - first;
      return tl::all_to_all(run_experts(inbox.rows, own_ids, own_up, own_down), inbox.counts, world).rows;
    });
  };
  const auto on_one_rank = [](Tensor x, Tensor router, Tensor up, Tensor down) {
    return moe_layer(x, router,
                     [&](const Tensor& rows, const Tensor& ids) { return run_experts(rows, ids, up, down); });
  };
  const tl::Signature signature = {tl::input("x", {"tokens", width}), tl::constant("router"), tl::constant("up"),
                                   tl::constant("down")};

  const Array x = Array::random({29 + 5 * world.rank(), width}, tl::f32, {.seed = 10 + world.rank()});
  const Array router = Array::random({width, experts}, tl::f32, {.seed = 1, .low = -0.2, .high = 0.2});
  const Array up = Array::random({experts, width, 2 * hidden}, tl::f32, {.seed = 2, .low = -0.2, .high = 0.2});
  const Array down = Array::random({experts, hidden, width}, tl::f32, {.seed = 3, .low = -0.2, .high = 0.2});

  const Array expected = tl::jit("moe", on_one_rank, signature)(x, router, up, down)[0];
  tl::Kernel spread = tl::jit("moe_over_ranks", on_all_ranks, signature);
  spread.set_verify_golden_data({{}, {}, {}, {}, expected}, {.rtol = 1e-5, .atol = 1e-5});
  spread(x, router, up.narrow(0, first, own), down.narrow(0, first, own));
  std::printf("rank %d of %d, with %d of the %d experts, matches the layer on one\n", world.rank(), ranks, own,
              experts);
}
