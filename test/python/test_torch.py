"""`torch.compile` on Tilewright, against eager PyTorch."""

import copy
import gc
import importlib.metadata
import math
import os
import tomllib
from pathlib import Path

import pytest

import tilewright

pytestmark = pytest.mark.models


@pytest.fixture
def programs(monkeypatch):
    """The text of every graph that goes to the compiler."""
    seen, compile = [], tilewright._function.compile_for_this_process

    def note(program, *others, **options):
        seen.append(program.split(b"\n")[1].decode())
        return compile(program, *others, **options)

    monkeypatch.setattr(tilewright._function, "compile_for_this_process", note)
    return seen


def check(function, *calls, **settings):
    """Compares the results of each call, their strides, and the arguments afterwards."""
    import torch

    compiled = torch.compile(copy.deepcopy(function), backend="tilewright", fullgraph=True, **settings)
    for call in calls:
        ours, theirs = copy.deepcopy(call), copy.deepcopy(call)
        found, wanted = (compiled(*ours), ours), (function(*theirs), theirs)
        torch.testing.assert_close(found, wanted, rtol=1e-4, atol=1e-5, equal_nan=True, check_stride=True)


def small_network(torch):
    nn = torch.nn
    layers = nn.Conv2d(3, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU(), nn.Conv2d(16, 16, 3), nn.MaxPool2d(2)
    model = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(16, 5), nn.Softmax(1)).eval()
    model[1].running_mean.normal_()
    return model


def test_the_build_tree_and_pip_register_one_backend(examples):
    project = tomllib.loads((examples.parent / "pyproject.toml").read_text())["project"]
    (found,) = importlib.metadata.entry_points(group="torch_dynamo_backends", name="tilewright")
    assert found.value == project["entry-points"]["torch_dynamo_backends"]["tilewright"]


def test_one_compilation_serves_every_size(torch, programs):
    check(small_network(torch), *[(torch.randn(n, 3, 9 + n, 30 - n),) for n in (2, 4, 5)], dynamic=True)
    layer = torch.nn.TransformerEncoderLayer(16, 2, 24, batch_first=True).eval()
    check(layer, *[(torch.randn(2, n, 16), None, torch.arange(n).expand(2, n) > 2) for n in (5, 7, 40)], dynamic=True)
    assert len(programs) == 2


def test_numbers_that_change_between_calls(torch, programs):
    def function(x, count, factor):
        return x[1:count].repeat(count // 2, 1) * factor + x.shape[0] ** 0.5, count + 1

    check(function, (torch.randn(9, 4), 5, 0.3), (torch.randn(12, 4), 7, 0.3), dynamic=True)
    assert len(programs) == 1
    check(function, (torch.randn(9, 4), 5, 0.5), (torch.randn(9, 4), 5, 0.7), dynamic=True)


def test_a_size_that_no_tensor_has(torch):
    check(lambda x, count: x + torch.arange(count).sum(), (torch.ones(3), 5), (torch.ones(3), 90), dynamic=True)


def test_recurrent_layers_of_any_length(torch):
    lstm, gru = (
        torch.nn.LSTM(5, 6, 2, bidirectional=True, proj_size=3),
        torch.nn.GRU(5, 4, bias=False, batch_first=True),
    )
    for layer in lstm.eval(), gru.eval():
        with torch._dynamo.config.patch(allow_rnn=True):
            compiled = torch.compile(layer, backend="tilewright", fullgraph=True)
            for x in torch.randn(7, 2, 5), torch.randn(9, 2, 5):
                torch.testing.assert_close(compiled(x), layer(x))


def test_complex_numbers(torch):
    def rotate(x, turns):
        return torch.view_as_real(torch.view_as_complex(x.unflatten(-1, (-1, 2))) * turns.conj()), turns.T + 1j

    check(rotate, (torch.randn(2, 3, 8), torch.polar(torch.rand(3, 4), torch.randn(3, 4))))


def test_a_mask_that_is_larger_than_its_tensor(torch):
    check(lambda x, mask: x.masked_select(mask), (torch.randn(4), torch.rand(9, 4) < 0.8))


def test_special_functions_over_their_ranges(torch):
    def functions(x, p):
        special = torch.special
        bessel = special.i0e(x), special.i1e(x), special.scaled_modified_bessel_k0(x), special.modified_bessel_k1(x)
        bessel += special.bessel_j1(p * 99), special.bessel_y0(p * 99)
        return *bessel, x.lgamma(), x.digamma(), special.erfcx(x), p.erfinv(), special.ndtri(p)

    far = torch.logspace(-12, 12, 97, dtype=torch.float64) * 1.01
    x = torch.cat([far, -far[:60], far.new_tensor([0, 1, 2, -3, math.inf, math.nan])])
    p = torch.cat([far[:48], 1 - far[:48], -far[:50], far.new_tensor([0, 1, -1, 1e-300, math.nan])])
    found = torch.compile(functions, backend="tilewright")(x, p)
    torch.testing.assert_close(found, functions(x, p), rtol=1e-9, atol=1e-13, equal_nan=True)


def test_sizes_that_depend_on_data(torch):
    def function(x):
        chosen = x[x > 0]
        return (
            chosen * 2,
            x.nonzero().T,
            x + chosen.shape[0],
            x * x.argmax().item(),
            x.flatten()[x.argmax().item() :] + 1,
        )

    check(function, (torch.randn(4, 5),), (-torch.ones(4, 5),))


def test_weights_are_frozen_until_they_keep_changing(torch, programs):
    model, other, image = small_network(torch), small_network(torch), torch.randn(1, 3, 12, 12)
    compiled = torch.compile(model, backend="tilewright")
    for _ in range(2):
        torch.testing.assert_close(compiled(image), model(image))
        torch.testing.assert_close(torch.compile(other, backend="tilewright")(image), other(image))
    assert [program.count('"written":false') for program in programs] == [1, 1], "only the image is passed"
    for _ in range(5):
        model[0].weight.mul_(1.5)
        model[1].running_mean = model[1].running_mean + 1
        torch.testing.assert_close(compiled(image), model(image))
    assert [program.count('"written":false') for program in programs[2:]] == [2, 2, 3]


def test_a_cache_gets_only_its_new_rows_written(torch, programs):
    def step(keys, values, at, position, row):
        keys.index_copy_(1, at, row)
        values[:, position : position + 1] = row
        at.add_(1)
        return (keys * values).sum(1)

    def call(position):
        return torch.randn(2, 8, 40), torch.randn(2, 8, 40), torch.tensor([position]), position, torch.randn(2, 1, 40)

    check(step, call(3), call(5), call(7))
    nodes = [node for node in programs[-1].split('{"op":')[1:] if '"into"' in node.partition('"outputs"')[0]]
    assert [node.split('"')[1] for node in nodes] == ["index_put", "put_box"]


def test_writes_reach_every_view(torch):
    def function(x, y):
        before, row, made = x.clone(), x[1], y * 2
        x.T[::2].mul_(3)
        x.view(2, 2, 4)[1, :, 1:3] = -1
        made.diagonal().zero_()
        first, second = made.split(2)
        second += first
        torch.add(row, 1, out=made[0])
        y.copy_(x.flip(0))
        x.unsqueeze(0).squeeze_(0).clamp_(max=1)
        return before, row + 0, made, first

    check(function, (torch.randn(4, 4), torch.randn(4, 4)), (torch.randn(4, 4).T, torch.randn(4, 4)))


def test_a_value_from_before_a_write_survives_it(torch):
    def function(cache, at):
        old = cache.clone()
        cache[at] = 7.0
        return old * cache

    check(function, (torch.randn(90, 3), torch.tensor([4, -1])))


def test_batch_norm_in_training_updates_its_statistics(torch):
    ours, theirs, x = torch.nn.BatchNorm1d(3), torch.nn.BatchNorm1d(3), torch.randn(5, 3)
    torch.testing.assert_close(torch.compile(ours, backend="tilewright")(x), theirs(x))
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_a_write_by_one_graph_is_seen_by_another(torch):
    table = torch.nn.Parameter(torch.zeros(9000))
    read, write = (torch.compile(f, backend="tilewright") for f in (lambda: table.sum(), lambda: table[1].add_(1)))
    assert [(write(), read().item())[1] for _ in range(3)] == [1, 2, 3]


def test_an_input_that_overlaps_a_written_one(torch):
    compiled, x = torch.compile(lambda a, b: a.add_(1) + b, backend="tilewright"), torch.zeros(6)
    assert compiled(x[:3], x[3:]).tolist() == [1, 1, 1]
    with pytest.warns(UserWarning, match="shares memory"):
        assert compiled(x[:3], x[1:4]).tolist() == [4, 4, 2]


def test_arithmetic_at_the_edges(torch):
    def floats(x, y):
        return x // y, x % y, x.fmod(y), x.clamp(0, 1), x.relu(), x.maximum(y), x.argmax(), x.sign(), x.sort().values

    def integers(x, y):
        return x // y, x % y, x.div(y, rounding_mode="trunc"), x >> y, x << y, x**y, x > y, x.sum(), x.max()

    edges = torch.tensor([1.0, -1, 0.1, 3, -0.3, 0, -0.0, math.inf, -math.inf, math.nan])
    check(floats, torch.cartesian_prod(edges, edges).T.contiguous().unbind())
    for dtype, edges in (torch.int8, [-128, -7, -1, 1, 2, 8, 127]), (torch.uint8, [1, 3, 8, 127, 128, 255]):
        pairs = torch.cartesian_prod(*[torch.tensor(edges, dtype=dtype)] * 2)
        check(integers, pairs[(pairs[:, 0] != -128) | (pairs[:, 1] != -1)].T.contiguous().unbind())


@pytest.mark.parametrize(
    ("function", "index", "cause"),
    [
        (lambda x, at: x[at], 5, "out of range"),
        (lambda x, at: x[at], -6, "out of range"),
        (lambda x, at: x.index_select(0, at), -1, "out of range"),
        (lambda x, at: x.gather(0, at), -1, "out of range"),
        (lambda x, at: x.scatter_(0, at, 1.0), 5, "out of range"),
        (lambda x, at: 7 // at, 0, "ZeroDivisionError"),
        (lambda x, at: at.float().diag().inverse(), 0, "singular"),
    ],
)
def test_bad_data_is_an_error(torch, function, index, cause):
    compiled = torch.compile(function, backend="tilewright")
    compiled(torch.ones(5), torch.tensor([1, 4]))
    with pytest.raises(tilewright.Error, match=cause):
        compiled(torch.ones(5), torch.tensor([1, index]))


def test_an_op_that_we_lack_runs_alone_in_pytorch(torch, programs):
    def function(x, state):
        state[0] = x[0]
        values = torch.linalg.svd(x @ x.T + state).S
        state[1] += values
        return values.sqrt() + x

    with pytest.warns(UserWarning, match="Tilewright leaves aten._linalg_svd to PyTorch") as caught:
        check(function, *[(torch.randn(n, n), torch.randn(n, n)) for n in (3, 5)], dynamic=True)
    assert sum("Tilewright leaves" in str(warning.message) for warning in caught) == 1
    assert len(programs) == 2


def test_random_numbers_come_from_the_generator_of_pytorch(torch):
    def function(x):
        return torch.nn.functional.dropout(x * 2) + torch.empty(9).normal_() - torch.rand(9)

    x = torch.randn(9)
    with pytest.warns(UserWarning, match="Tilewright leaves.*rand"):
        torch.manual_seed(1)
        found = torch.compile(function, backend="tilewright")(x)
    torch.manual_seed(1)
    torch.testing.assert_close(found, function(x))


def test_weights_that_a_graph_holds_itself_are_watched(torch):
    from tilewright._dynamo import backend

    layer, x = torch.nn.Sequential(torch.nn.Linear(3, 4)), torch.randn(2, 3)
    compiled = backend(torch.fx.symbolic_trace(layer), [x])
    for _ in range(2):
        torch.testing.assert_close(compiled(x)[0], layer(x))
        layer[0].weight.mul_(2)


def test_transforms_of_functions(torch):
    check(torch.vmap(lambda row: row @ row + row.sort().values), (torch.randn(3, 4),))
    with pytest.warns(UserWarning, match="takes derivatives"):
        check(torch.func.grad(lambda x: (x * x).sum()), (torch.randn(4),))


def test_keywords_and_resizable_results(torch):
    x = torch.randn(3)
    torch.compile(torch.tanh, backend="tilewright", mode="max-autotune")(x).resize_(50)
    torch.compile(torch.sin, backend="tilewright", options={"weights": "int8", "max_autotune": True})(x)
    x.resize_(50)
    with pytest.raises(Exception, match="weights must be"):
        torch.compile(torch.cos, backend="tilewright", options={"weights": "int3"})(x)


def test_autocast(torch):
    layer, x = torch.nn.Linear(8, 8), torch.randn(3, 8)
    with torch.autocast("cpu"):
        torch.testing.assert_close(torch.compile(layer, backend="tilewright")(x), layer(x))


@pytest.mark.parametrize("cache", ["dynamic", "static"])
def test_a_language_model_generates_the_tokens_of_eager(torch, programs, cache):
    import transformers

    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_attention_heads": 4, "num_key_value_heads": 2}
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=99, num_hidden_layers=1, **sizes)).eval()
    prompt = torch.randint(99, (1, 7))
    settings = {"do_sample": False, "min_new_tokens": 9, "max_new_tokens": 9, "cache_implementation": cache}
    wanted = model.generate(prompt, **settings, output_logits=True, return_dict_in_generate=True)
    model.forward = torch.compile(model.forward, backend="tilewright")
    found = model.generate(prompt, **settings, output_logits=True, return_dict_in_generate=True)
    torch.testing.assert_close(found.logits, wanted.logits)
    assert len(programs) <= 3


def stored_bytes():
    """Of each entry in the cache, from the smallest."""
    return sorted(path.stat().st_size for path in Path(os.environ["TILEWRIGHT_CACHE_DIR"]).glob("*.twcache"))


@pytest.mark.parametrize("weights", ["exact", "int8", "int4"])
def test_graphs_of_one_model_share_their_weights(torch, programs, weights):
    model = torch.nn.Sequential(torch.nn.Linear(1024, 1120), torch.nn.ReLU(), torch.nn.Linear(1120, 1024))
    # Whole numbers lose nothing by rounding, where each group has the lowest one.
    for layer in model[::2]:
        layer.weight.random_(-7, 8)[:, ::8] = -8
    options = {"weights": weights}
    for rows, dynamic in (1, False), (3, False), (200, False), (9, True):
        x = torch.randn(rows, 1024)
        found, wanted = torch.compile(model, backend="tilewright", dynamic=dynamic, options=options)(x), model(x)
        tolerance = 1e-5 if weights == "exact" else 2e-2
        torch.testing.assert_close(found, wanted, rtol=0, atol=tolerance * wanted.abs().max().item())
    *borrowers, owner = stored_bytes()
    assert len(programs) == 4
    assert owner > 1024 * 1120 > 4 * max(borrowers)


def test_shared_weights_outlive_the_graph_that_brought_them(torch):
    from tilewright._dynamo import backend

    layer = torch.nn.Sequential(torch.nn.Linear(512, 512))
    few, many = torch.randn(1, 512), torch.randn(40, 512)

    def compiled_for(x):
        compiled = backend(torch.fx.symbolic_trace(layer), [x])
        torch.testing.assert_close(compiled(x)[0], layer(x))
        return compiled

    owner, borrower = compiled_for(few), compiled_for(many)
    assert [size > layer[0].weight.nbytes for size in stored_bytes()] == [False, True]
    del owner
    gc.collect()
    torch.testing.assert_close(borrower(many)[0], layer(many))
    del borrower
    gc.collect()
    compiled_for(many)
    assert min(stored_bytes()) > layer[0].weight.nbytes, "code whose weights are gone is compiled again"


def test_equal_kernels_keep_their_own_sizes(torch):
    def function(row, *caches):
        return [torch.cat([cache, row]).softmax(0) for cache in caches]

    sizes = (5, 900, 17), (2000, 2, 300)
    check(function, *[[torch.randn(rows, 24) for rows in (1, *each)] for each in sizes], dynamic=True)


def test_inputs_that_are_not_dense(torch):
    def function(x, y):
        return x * 2 + y

    turned = torch.randn(4, 3, dtype=torch.complex64)
    check(function, (torch.randn(4, 6)[:, ::2], torch.randn(3).expand(4, 3)), (torch.ones(0, 3), torch.ones(3, 0).T))
    lazily_negated = turned.conj().imag[:1, :1]
    torch.testing.assert_close(
        torch.compile(function, backend="tilewright")(lazily_negated, turned), function(lazily_negated, turned)
    )


def test_running_sums(torch):
    def sums(x):
        return x.cumsum(1), (x > 0).cumsum(-1), x.cumsum(0, dtype=torch.float64)

    x = torch.randn(1, 13, 8)
    torch.testing.assert_close(torch.compile(sums, backend="tilewright")(x), sums(x))


def test_gradients_still_flow(torch):
    x = torch.ones(3, requires_grad=True)
    with torch.enable_grad(), pytest.warns(UserWarning, match="no_grad"):
        torch.compile(lambda x: (x * x).sum(), backend="tilewright")(x).backward()
    assert x.grad.tolist() == [2, 2, 2]


def test_bfloat16_tensors(torch):
    x = torch.arange(6).bfloat16().reshape(2, 3).T
    assert torch.equal(torch.compile(lambda x: x + x, backend="tilewright")(x), x + x)


def test_changes_of_weights_that_pytorch_does_not_record(torch):
    model = torch.nn.Sequential(torch.nn.Embedding(5000, 3), torch.nn.BatchNorm1d(3, affine=False)).eval()
    compiled, tokens = torch.compile(model, backend="tilewright"), torch.tensor([1, 2])
    compiled(tokens)
    model.train()(tokens)
    torch.testing.assert_close(compiled.eval()(tokens), model(tokens))
    with torch.enable_grad():
        model(tokens).sum().backward()
    torch.optim.Adam(model.parameters(), lr=0.5, fused=True).step()
    torch.testing.assert_close(compiled(tokens), model(tokens))


def test_outputs_have_the_strides_and_aliases_of_eager(torch):
    def function(x):
        doubled = x * 2
        return doubled, doubled[1], (x + 1).T, x[:, 1], x.sum(0).expand(4, 3)

    def call_and_write(run):
        x = torch.arange(9.0).reshape(3, 3)[1:]
        outputs = run(x)
        outputs[1].zero_(), outputs[3].fill_(7)
        return x, *outputs

    found = call_and_write(torch.compile(function, backend="tilewright"))
    torch.testing.assert_close(found, call_and_write(function), check_stride=True)


def test_a_view_comes_from_its_own_input(torch):
    compiled = torch.compile(lambda a, b: (a[:2], a + b), backend="tilewright")
    compiled(*torch.arange(8.0).chunk(2))
    assert compiled(torch.zeros(4), torch.ones(4))[0].tolist() == [0, 0]


def test_unsigned_bytes(torch):
    def function(pixels):
        return pixels.float() / 255, (pixels.float() + 1).to(torch.uint8)

    pixels = torch.tensor([0, 127, 200], dtype=torch.uint8)
    torch.testing.assert_close(torch.compile(function, backend="tilewright")(pixels), function(pixels))
