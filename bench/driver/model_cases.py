"""Published architectures at full size. Their weights are random, which does not change their speed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from torch import Tensor, nn


@dataclass(frozen=True)
class Case:
    model: nn.Module
    inputs: tuple[Tensor, ...]
    over_best: float = 1
    over_inductor: float = 1
    can_be_exported: bool = True


class Encoder(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model
        self.eval()

    def forward(self, x: Tensor) -> Tensor:
        return self.model(x).last_hidden_state


class DecodeStep(nn.Module):
    """The same step at each call, after a prompt, with a static cache."""

    def __init__(self, model: Any, prompt: int, capacity: int) -> None:
        super().__init__()
        self.model = model.eval()
        self.cache = transformers.StaticCache(model.config, max_cache_len=capacity)
        model(torch.randint(1000, (1, prompt)), past_key_values=self.cache)

    def forward(self, token: Tensor, position: Tensor) -> Tensor:
        for layer in self.cache.layers:
            layer.cumulative_length.copy_(position)
        return self.model(token, past_key_values=self.cache).logits


def made(kind: str, **sizes: object) -> nn.Module:
    return transformers.AutoModel.from_config(transformers.AutoConfig.for_model(kind, **sizes))


def image() -> tuple[Tensor]:
    return (torch.randn(1, 3, 224, 224),)


def minilm() -> Case:
    model = made("bert", hidden_size=384, num_hidden_layers=6, num_attention_heads=12, intermediate_size=1536)
    return Case(Encoder(model), (torch.randint(30000, (1, 128)),), over_best=1.05, over_inductor=1.3)


def mobilenet() -> Case:
    # Smaller weights let the activations dwindle to subnormals, and larger ones amplify rounding errors.
    return Case(Encoder(made("mobilenet_v2", initializer_range=0.13)), image())


def smollm() -> Case:
    sizes = {"hidden_size": 576, "intermediate_size": 1536, "num_hidden_layers": 30, "vocab_size": 49152}
    config = transformers.LlamaConfig(**sizes, num_attention_heads=9, num_key_value_heads=3, tie_word_embeddings=True)
    step = DecodeStep(transformers.LlamaForCausalLM(config), prompt=128, capacity=256)
    return Case(step, (torch.tensor([[7]]), torch.tensor(128)), over_inductor=1.2, can_be_exported=False)


CASES: dict[str, Callable[[], Case]] = {
    "MiniLM, 128 tokens": minilm,
    "ViT-base": lambda: Case(Encoder(made("vit")), image(), over_best=1.05, over_inductor=1.05),
    "ResNet-50": lambda: Case(Encoder(made("resnet")), image()),
    "MobileNetV2": mobilenet,
    "ConvNeXt-T": lambda: Case(Encoder(made("convnext")), image()),
    "Whisper-tiny's encoder": lambda: Case(Encoder(made("whisper").encoder), (torch.randn(1, 80, 3000),)),
    "SmolLM2-135M, a decode step": smollm,
}
