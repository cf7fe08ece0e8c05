"""The network of super_kernel_moe.cpp as a PyTorch module: a small mixture of experts in six super kernels.

It is compiled with and without them, checked against eager mode, and profiled for four steps. Open
prof_result/no_sk_model/profile.html and prof_result/sk_model/profile.html to see the barriers go.
"""

from typing import NamedTuple

import torch
from torch import Tensor, cat, nn

import tilery as tl
from tilery.torch import dequant_swiglu_quant, grouped_matmul, moe_gating_top_k, super_kernel


def uniform(limit: float, *shape: int) -> Tensor:
    return torch.empty(shape).uniform_(-limit, limit)


class Scales(NamedTuple):
    weight: Tensor
    quant: Tensor


def scales_from(left: Tensor, right: Tensor) -> Scales:
    return Scales(cat([left.T, right.T], 1).mean(0), right.T.mean(0, keepdim=True))


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.hidden_weight = nn.Parameter(uniform(0.1, 320, 32))
        self.gate_bias = nn.Parameter(uniform(2, 256))
        self.output_weights = nn.ParameterList([uniform(0.3, 32, 8), uniform(0.0005, 128, 320), uniform(0.5, 8, 256)])

    def forward(
        self, tokens: Tensor, embedding: Tensor, gate_input: Tensor, experts: list[Tensor], sums: Tensor, scale: Tensor
    ) -> list[Tensor]:
        routed: list[Tensor] = []

        def quantize(weight_scale: Tensor, quant_scale: Tensor) -> Tensor:
            return dequant_swiglu_quant(sums, weight_scale, scale, quant_scale=quant_scale, quant_mode=1).out

        def block(
            x: list[Tensor], weights: list[Tensor], quantized: Tensor, bias: list[Tensor] | None = None
        ) -> list[Tensor]:
            """Two products, of which the second scores the experts; three with that gating; and three that project."""
            hidden, logits = grouped_matmul(x, weights, bias)
            gate = moe_gating_top_k(
                logits, 8, self.gate_bias, k_group=4, group_count=8, group_select_mode=1, norm_type=1
            )
            first, *others = grouped_matmul(experts, [gate.y, gate.y, gate.norm_out])
            routed.extend(others)
            return grouped_matmul([hidden, quantized.float(), first], list(self.output_weights))

        part = tokens.split(8, 1)
        embedded, gate_1, scales_1 = part[0] @ embedding, cat(part[1:3]).T, scales_from(part[3], part[4])
        with super_kernel("sp1"):
            first = block([embedded, gate_input], [self.hidden_weight, gate_1], quantize(*scales_1))

        embedded_2, weight_2, gate_2 = first[0] @ embedding, cat([first[1].T, first[1].T], 1), first[2][:8]
        scales_2 = scales_from(part[5], part[6])
        with super_kernel("sp2"):
            second = block([embedded_2, gate_input], [weight_2, gate_2], quantize(*scales_2))

        with super_kernel("sp3"):
            three = quantize(*scales_2), quantize(scales_1.weight, scales_2.quant), quantize(*scales_1)
        quantized = (three[0] + three[1] + three[2]).float()

        x_4, weight_4 = [part[7].repeat(1, 40), second[0].repeat(2, 1)], cat([first[1], second[1]]).T
        bias_4 = weight_2.mean(0)
        with super_kernel("sp4"):
            fourth = block(x_4, [weight_4, gate_2], quantized, [bias_4, self.gate_bias])

        gate_5, doubled = second[2][:8], cat([fourth[1], fourth[1]])
        x_5 = [doubled.repeat(4, 1), gate_5.T]
        with super_kernel("sp5"):
            fifth = block(x_5, [doubled.T, gate_5], quantized)

        x_6, weights_6 = [embedded, fifth[0].repeat(2, 1)], [cat([fifth[1].T, fifth[1].T], 1), fifth[2][10:18]]
        with super_kernel("sp6"):
            sixth = block(x_6, weights_6, quantized)
        return [*sixth, fourth[0], fourth[2], *routed]


def arguments() -> tuple[object, ...]:
    experts = [uniform(0.7, rows, 256) for rows in (128, 256, 1)]
    sums = torch.randint(-128, 128, (16, 256), dtype=torch.int32)
    return uniform(1, 128, 64), uniform(1, 8, 320), uniform(1, 256, 8), experts, sums, uniform(0.05, 16, 1) + 0.1


@torch.no_grad()
def main() -> None:
    torch.manual_seed(0)
    network, args = Network(), arguments()
    model = torch.compile(network, backend="tilery", fullgraph=True, options={"freeze": True, "fallback": False})
    results, profiles = [], []
    print(f"{'four steps':24}{'launches':>10}{'barriers':>10}{'ms':>10}")
    for has_scopes, folder in ((False, "no_sk_model"), (True, "sk_model")):
        with tl.options(super_kernels=has_scopes):
            results.append(model(*args))  # Compiles, so that the profile shows the steady state.
            with tl.Profiler(f"prof_result/{folder}", print_table=False) as profiler:
                for _ in range(4):
                    model(*args)
                    profiler.step()
        profiles.append(profile := profiler.stop())
        title = "with super kernels" if has_scopes else "without super kernels"
        print(f"{title:24}{profile.launches:10}{profile.barriers:10}{profile.launch_ms:10.3f}")

    torch.testing.assert_close(results[1], results[0], rtol=0, atol=0)
    torch.testing.assert_close(results[1], network(*args), rtol=1e-3, atol=1e-3)
    assert profiles[1].barriers < profiles[0].barriers
    print(f"The {len(results[0])} outputs agree bit for bit. The profiles are in prof_result/.")


if __name__ == "__main__":
    main()
