"""Real exports through torch-mlir. `make test-models` runs these."""

import importlib.metadata
import re
import subprocess
import sys
import tomllib
import warnings
from pathlib import Path

import numpy as np
import pytest

import tilewright

pytestmark = pytest.mark.models


@pytest.fixture
def torch():
    import torch

    torch.manual_seed(0)
    torch.compiler.reset()
    with torch.no_grad():
        yield torch


@pytest.fixture
def backend(examples):
    """Found as pip would register it."""
    project = tomllib.loads((examples.parent / "pyproject.toml").read_text())["project"]
    value = project["entry-points"]["torch_dynamo_backends"]["tilewright"]
    return importlib.metadata.EntryPoint("tilewright", value, "torch_dynamo_backends").load()


@pytest.fixture
def no_fallback():
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Tilewright leaves")
        yield


def small_network(torch):
    nn = torch.nn
    layers = nn.Conv2d(3, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU(), nn.Conv2d(16, 16, 3), nn.MaxPool2d(2)
    model = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(16, 5), nn.Softmax(1)).eval()
    model[1].running_mean.normal_()
    return model


def test_an_encoder_with_gathers_and_masks(torch):
    import transformers

    settings = transformers.BertConfig(
        vocab_size=50, hidden_size=32, num_hidden_layers=1, num_attention_heads=2, intermediate_size=64
    )
    settings._attn_implementation = "eager"
    model = transformers.BertModel(settings).eval()
    tokens, mask = torch.randint(50, (2, 9)), torch.tensor([[1] * 9, [1] * 4 + [0] * 5])
    f = tilewright.compile(tilewright.export.from_torch(model, tokens, mask))
    for found, wanted in zip(f(tokens, mask), model(tokens, mask).to_tuple(), strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-4)
    with pytest.raises(tilewright.Error, match="index"):
        f(tokens + 50, mask)


def test_a_language_model_with_running_sums(torch):
    import transformers

    settings = transformers.GPT2Config(vocab_size=50, n_embd=32, n_layer=1, n_head=2, use_cache=False)
    model = transformers.GPT2Model(settings).eval()
    tokens = torch.randint(50, (2, 9))
    f = tilewright.compile(tilewright.export.from_torch(model, tokens))
    np.testing.assert_allclose(f(tokens), model(tokens)[0], atol=1e-4)


def test_running_sums(torch, backend, no_fallback):
    def sums(x):
        return x.cumsum(1), (x > 0).cumsum(-1), x.cumsum(0, dtype=torch.float64)

    x = torch.randn(1, 13, 8)
    torch.testing.assert_close(torch.compile(sums, backend=backend)(x), sums(x))


def test_a_decoder_that_enlarges_images(torch):
    nn = torch.nn
    layers = nn.ConvTranspose2d(8, 16, 3, 2, 1, 1), nn.Upsample(scale_factor=2, mode="bilinear"), nn.ReflectionPad2d(1)
    model = nn.Sequential(*layers, nn.Conv2d(16, 8, 3), nn.ConvTranspose2d(8, 3, 2, 3)).eval()
    x = torch.randn(2, 8, 5, 7)
    np.testing.assert_allclose(tilewright.compile(tilewright.export.from_torch(model, x))(x), model(x), atol=1e-4)


def test_the_backend_freezes_weights_and_follows_their_changes(torch, backend, no_fallback, monkeypatch):
    exported, from_torch = [], tilewright.export.from_torch
    monkeypatch.setattr(tilewright.export, "from_torch", lambda *given: exported.append(given) or from_torch(*given))
    model, other, image = small_network(torch), small_network(torch), torch.randn(1, 3, 12, 12)
    compiled = torch.compile(model, backend=backend)
    for _ in range(2):
        torch.testing.assert_close(compiled(image), model(image))
    assert [len(given) for given in exported] == [2], "one export, whose only input is the image"
    model[1].running_mean.add_(1)
    torch.testing.assert_close(compiled(image), model(image))
    torch.testing.assert_close(torch.compile(other, backend=backend)(image), other(image))
    batch = torch.randn(3, 3, 12, 12)
    torch.testing.assert_close(compiled(batch), model(batch))


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: x.add_(1) * 2, "in place"),
        (lambda x: x.sort().values, "tm_tensor"),
        (lambda x: x.abs().byte().sum(), "uint8"),
    ],
)
def test_a_refused_graph_runs_in_pytorch_with_one_warning(torch, backend, function, reason):
    compiled, x = torch.compile(function, backend=backend), torch.randn(8)
    with pytest.warns(UserWarning, match=f"Tilewright leaves.*{reason}") as caught:
        for _ in range(2):
            torch.testing.assert_close(compiled(x.clone()), function(x.clone()))
    assert sum("Tilewright leaves" in str(warning.message) for warning in caught) == 1


def test_gradients_still_flow(torch, backend):
    x = torch.ones(3, requires_grad=True)
    with torch.enable_grad(), pytest.warns(UserWarning, match="no_grad"):
        torch.compile(lambda x: (x * x).sum(), backend=backend)(x).backward()
    assert x.grad.tolist() == [2, 2, 2]


def test_bfloat16_tensors(torch, backend, no_fallback):
    x = torch.arange(6).bfloat16().reshape(2, 3).T
    assert torch.equal(torch.compile(lambda x: x + x, backend=backend)(x), x + x)


def test_changes_of_weights_that_pytorch_does_not_record(torch, backend, no_fallback):
    model = torch.nn.Sequential(torch.nn.Embedding(5000, 3), torch.nn.BatchNorm1d(3, affine=False)).eval()
    compiled, tokens = torch.compile(model, backend=backend), torch.tensor([1, 2])
    compiled(tokens)
    model.train()(tokens)
    torch.testing.assert_close(compiled.eval()(tokens), model(tokens))
    with torch.enable_grad():
        model(tokens).sum().backward()
    torch.optim.Adam(model.parameters(), lr=0.5, fused=True).step()
    torch.testing.assert_close(compiled(tokens), model(tokens))


def test_outputs_have_the_strides_and_aliases_of_eager(torch, backend, no_fallback):
    def function(x):
        doubled = x * 2
        return doubled, doubled[1], (x + 1).T, x[:, 1], x.sum(0).expand(4, 3)

    def call_and_write(run):
        x = torch.arange(9.0).reshape(3, 3)[1:]
        outputs = run(x)
        outputs[1].zero_(), outputs[3].fill_(7)
        return x, *outputs

    found = call_and_write(torch.compile(function, backend=backend))
    torch.testing.assert_close(found, call_and_write(function), check_stride=True)


def test_a_view_comes_from_its_own_input(torch, backend, no_fallback):
    compiled = torch.compile(lambda a, b: (a[:2], a + b), backend=backend)
    compiled(*torch.arange(8.0).chunk(2))
    assert compiled(torch.zeros(4), torch.ones(4))[0].tolist() == [0, 0]


def test_unsigned_bytes(torch, backend, no_fallback):
    def function(pixels):
        return pixels.float() / 255, (pixels.float() + 1).to(torch.uint8)

    pixels = torch.tensor([0, 127, 200], dtype=torch.uint8)
    torch.testing.assert_close(torch.compile(function, backend=backend)(pixels), function(pixels))


def test_a_crash_of_the_exporter_spares_the_host(torch, backend):
    layer = torch.nn.Linear(8, 3)
    with pytest.warns(UserWarning, match="torch-mlir crashed"):
        assert torch.compile(lambda x: layer(x).reshape(0), backend=backend)(torch.ones(0, 8)).shape == (0,)


def test_a_wrong_export_is_not_used(torch, backend, monkeypatch):
    from_torch = tilewright.export.from_torch
    monkeypatch.setattr(tilewright.export, "from_torch", lambda *given: from_torch(*given).replace("mulf", "addf"))
    with pytest.warns(UserWarning, match="differs from eager"):
        assert torch.compile(lambda x: x * x, backend=backend)(torch.tensor([3.0])) == 9


def run_example(examples, name, *arguments):
    subprocess.run([sys.executable, examples / "models" / name, *arguments], check=True)


def test_embedding_a_file_finds_the_sentences_that_are_alike(examples, tmp_path):
    run_example(examples, "embed_file.py", examples / "models" / "sentences.txt", "-o", tmp_path / "vectors.npy")
    vectors = np.load(tmp_path / "vectors.npy")
    cat, *others = vectors @ vectors[0]
    kitten = others.pop(2)
    assert cat == pytest.approx(1, abs=1e-5)
    assert kitten > 0.5 > 0.3 > max(others)


def test_speaking_gives_about_a_second_of_sound(examples, tmp_path):
    import wave

    run_example(examples, "speak.py", "-o", tmp_path / "speech.wav")
    with wave.open(str(tmp_path / "speech.wav")) as file:
        sound = np.frombuffer(file.readframes(file.getnframes()), "<i2") / 32767
        assert 0.5 < len(sound) / file.getframerate() < 2
    assert 0.01 < sound.std() < 0.5


def test_the_manuals_commands_on_a_downloaded_model(examples, tmp_path):
    from huggingface_hub import hf_hub_download

    (tmp_path / "model.onnx").symlink_to(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    command = Path(tilewright.__file__).parents[2] / "bin" / "tilewright"
    pages = "".join((examples.parent / name).read_text() for name in ("README.md", "docs/onnx.md"))
    for words in re.findall(r"^(?:build/bin/)?tilewright (\w+ model\.onnx .*)", pages, re.MULTILINE):
        subprocess.run([command, *words.split()], cwd=tmp_path, check=True)
    assert np.load(tmp_path / "hidden.npy").shape == (2, 9, 384)
