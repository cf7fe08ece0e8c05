"""Architectures of `transformers`, tiny and with random weights, run whole and without fallback."""

import pytest
import torch
from against_eager import compiled, slow, tensors_in

transformers = pytest.importorskip("transformers", reason="transformers is not installed")

SIZES = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 1, "num_attention_heads": 4}
DECODER = SIZES | {"vocab_size": 64, "num_key_value_heads": 2, "eos_token_id": None}
EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16}
WHISPER = {"d_model": 32, "num_mel_bins": 8, "max_source_positions": 10, "vocab_size": 64, "pad_token_id": 0} | {
    f"{side}_{name}": size
    for side in ("encoder", "decoder")
    for name, size in {"layers": 1, "attention_heads": 4, "ffn_dim": 48}.items()
}


def text(batch=2, length=7):
    mask = torch.ones(batch, length, dtype=torch.int64)
    mask[0, -2:] = 0
    return {"input_ids": torch.randint(64, (batch, length)), "attention_mask": mask}


def translation():
    return text() | {"decoder_input_ids": torch.randint(64, (2, 5))}


def speech():
    return {"input_features": torch.randn(2, 8, 20), "decoder_input_ids": torch.randint(64, (2, 5))}


def image():
    return {"pixel_values": torch.randn(2, 3, 32, 32)}


MODELS = {
    "bert": (SIZES | {"vocab_size": 64}, text),
    "gpt2": ({"n_embd": 32, "n_layer": 1, "n_head": 4, "vocab_size": 64}, text),
    "llama": (DECODER, text),
    "qwen2_moe": (DECODER | EXPERTS | {"shared_expert_intermediate_size": 24}, text),
    "t5": ({"d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 1, "num_heads": 4, "vocab_size": 64}, translation),
    "whisper": (WHISPER, speech),
    "vit": (SIZES | {"image_size": 32, "patch_size": 8}, image),
    "resnet": ({"embedding_size": 8, "hidden_sizes": [16, 32], "depths": [1, 1]}, image),
    "mobilenet_v2": ({"depth_multiplier": 0.25, "initializer_range": 0.3}, image),
    "convnext": ({"num_stages": 2, "hidden_sizes": [8, 16], "depths": [1, 1], "layer_scale_init_value": 1.0}, image),
}


def make(name, kind=transformers.AutoModel):
    model = kind.from_config(transformers.AutoConfig.for_model(name, **MODELS[name][0])).eval()
    for buffer_name, buffer in model.named_buffers():
        if "running_" in buffer_name:
            buffer.uniform_(0.5, 1.5)
    return model


def assert_same(got, expected, tolerance=1e-4):
    for ours, theirs in zip(tensors_in(dict(got)), tensors_in(dict(expected)), strict=True):
        torch.testing.assert_close(ours, theirs, rtol=tolerance, atol=tolerance * theirs.abs().max().item())


@pytest.mark.parametrize("freeze", [True, pytest.param(False, marks=slow)])
@pytest.mark.parametrize("name", MODELS)
def test_a_model_runs_whole(name, freeze):
    model, inputs = make(name), MODELS[name][1]()
    assert_same(compiled(model, freeze=freeze)(**inputs), model(**inputs))


@slow
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.bfloat16, 5e-2), (torch.float16, 1e-2)])
@pytest.mark.parametrize("name", ["bert", "llama", "resnet"])
def test_a_model_runs_in_half_floats(name, dtype, tolerance):
    model = make(name).to(dtype)
    inputs = {key: x.to(dtype) if x.is_floating_point() else x for key, x in MODELS[name][1]().items()}
    assert_same(compiled(model)(**inputs), model(**inputs), tolerance)


@slow
@pytest.mark.parametrize("name", ["bert", "llama", "resnet"])
def test_a_model_compiles_once_for_all_sizes(name):
    model = make(name)
    run = compiled(model, dynamic=True)
    for turn, (batch, size) in enumerate([(2, 37), (5, 50)]):
        inputs = {"pixel_values": torch.randn(batch, 3, size, size + 7)} if name == "resnet" else text(batch, size)
        with torch.compiler.set_stance("fail_on_recompile" if turn else "default"):
            assert_same(run(**inputs), model(**inputs))


@pytest.mark.parametrize("cache", ["static", "dynamic"])
def test_llama_generates(cache):
    model = make("llama", transformers.AutoModelForCausalLM)
    settings = {"cache_implementation": cache, "max_new_tokens": 5, "disable_compile": True}
    settings |= {"input_ids": torch.randint(64, (1, 6)), "return_dict_in_generate": True, "output_logits": True}
    expected = model.generate(**settings)
    model.forward = compiled(model.forward, freeze=True)
    got = model.generate(**settings)
    torch.testing.assert_close((got.sequences, got.logits), (expected.sequences, expected.logits))
