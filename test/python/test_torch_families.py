"""Models of different families, with random weights and dynamic shapes. The transformers are cut down in size.

The test takes a few. Run as a script, this takes all, or those named, and times them on one thread beside eager
PyTorch and its default backend.
"""

import sys
import time
import timeit
import warnings

import pytest

pytestmark = pytest.mark.models

TIMM = """resnet18 mobilenetv3_small_050 efficientnet_lite0 regnetx_002 convnext_atto ghostnet_050 test_vit
    test_nfnet test_byobnet test_mambaout"""
SIZES = {"hidden_size": 128, "intermediate_size": 256, "num_hidden_layers": 2, "num_attention_heads": 4}
GROUPED = {**SIZES, "num_key_value_heads": 2, "head_dim": 32}
TRANSFORMERS = {
    "bert": SIZES,
    "deberta-v2": {**SIZES, "relative_attention": True, "pos_att_type": ["c2p", "p2c"]},
    "modernbert": {**SIZES, "pad_token_id": 0},
    "mpnet": SIZES,
    "gpt2": {"n_embd": 128, "n_layer": 2, "n_head": 4},
    "bloom": {"hidden_size": 128, "n_layer": 2, "n_head": 4},
    "gpt_neox": SIZES,
    "qwen3": GROUPED,
    "gemma2": GROUPED,
    "t5": {"d_model": 128, "d_ff": 256, "num_layers": 2, "num_heads": 4},
}


def build(name):
    """The model, and its keyword arguments at two sizes."""
    import torch

    torch.manual_seed(0)
    if name not in TRANSFORMERS:
        import timm

        model = timm.create_model(name).eval()
        return model, [{"x": torch.randn(batch, *model.default_cfg["input_size"])} for batch in (2, 4)]
    import transformers

    settings = transformers.AutoConfig.for_model(name, vocab_size=999, use_cache=False, **TRANSFORMERS[name])
    calls = []
    for batch, length in (2, 21), (3, 70):
        tokens, mask = torch.randint(2, 999, (batch, length)), torch.ones(batch, length, dtype=torch.int64)
        mask[1, -5:] = 0
        calls.append(
            {"input_ids": tokens, "attention_mask": mask} | ({"decoder_input_ids": tokens + 0} if name == "t5" else {})
        )
    return transformers.AutoModel.from_config(settings).eval(), calls


def check(name):
    """Returns the model, its compiled form and the larger call."""
    import torch

    model, calls = build(name)
    compiled = torch.compile(model, backend="tilewright", dynamic=True, fullgraph=True)
    compiled(**calls[0])
    for call in calls:
        with torch.compiler.set_stance("fail_on_recompile"):
            found, wanted = (getattr(out := run(**call), "last_hidden_state", out) for run in (compiled, model))
        torch.testing.assert_close(found, wanted, rtol=0, atol=1e-4 * wanted.abs().max().item())
    return model, compiled, calls[1]


@pytest.mark.parametrize("name", ["test_byobnet", "gpt2"])
def test_a_model_compiles_whole_and_agrees(torch, name):
    check(name)


def race(name):
    """Our milliseconds, eager's and the default backend's, which is compiled at the size that is timed."""
    import torch

    model, compiled, call = check(name)
    runs = compiled, model, torch.compile(model, dynamic=True)
    turns = [
        [min(timeit.repeat(lambda run=run: run(**call), timer=time.thread_time, number=1, repeat=3)) for run in runs]
        for _ in range(7)
    ]
    return [1e3 * min(times) for times in zip(*turns, strict=True)]


if __name__ == "__main__":
    import torch

    warnings.filterwarnings("error", "Tilewright leaves")
    torch.set_grad_enabled(False)
    torch.set_num_threads(1)
    failures = 0
    print(f"{'ms':24}{'ours':>9}{'eager':>9}{'default':>9}")
    for name in sys.argv[1:] or [*TIMM.split(), *TRANSFORMERS]:
        torch.compiler.reset()
        try:
            print(f"{name:24}" + "".join(f"{taken:9.2f}" for taken in race(name)), flush=True)
        except Exception as error:
            failures += 1
            print(f"{name:24}{' '.join(str(error).split())[:300]}", flush=True)
    sys.exit(failures > 0)
