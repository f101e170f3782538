"""Real exports and published models. `make test-models` runs these."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tilewright

pytestmark = pytest.mark.models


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


def test_a_decoder_that_enlarges_images(torch):
    nn = torch.nn
    layers = nn.ConvTranspose2d(8, 16, 3, 2, 1, 1), nn.Upsample(scale_factor=2, mode="bilinear"), nn.ReflectionPad2d(1)
    model = nn.Sequential(*layers, nn.Conv2d(16, 8, 3), nn.ConvTranspose2d(8, 3, 2, 3)).eval()
    x = torch.randn(2, 8, 5, 7)
    np.testing.assert_allclose(tilewright.compile(tilewright.export.from_torch(model, x))(x), model(x), atol=1e-4)


def test_an_exported_file_keeps_its_dynamic_shapes(torch, tmp_path):
    model = torch.nn.Sequential(torch.nn.Linear(8, 70), torch.nn.GELU(), torch.nn.LayerNorm(70)).eval()
    program = torch.export.export(model, (torch.randn(3, 8),), dynamic_shapes=({0: torch.export.Dim("rows", max=9)},))
    torch.export.save(program, tmp_path / "model.pt2")
    for f in map(tilewright.compile, (tmp_path / "model.pt2", tilewright.export.from_torch(program))):
        for x in torch.randn(1, 8), torch.randn(9, 8):
            np.testing.assert_allclose(f(x), model(x), atol=1e-5)
        with pytest.raises(tilewright.Error, match="out of range"):
            f(torch.randn(10, 8))


@pytest.mark.parametrize(
    ("forward", "cause"),
    [
        (lambda x: x.add_(1) * 2, "changes the tensor 'x' in place"),
        (lambda x: x.bernoulli(), "draws random numbers"),
        (lambda x: x.svd().U, "svd is not supported"),
    ],
)
def test_an_export_says_what_it_cannot_hold(torch, forward, cause):
    model = type("Model", (torch.nn.Module,), {"forward": lambda _, x: forward(x)})()
    with pytest.raises(tilewright.Error, match=cause):
        tilewright.export.from_torch(model, torch.rand(3, 3))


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
