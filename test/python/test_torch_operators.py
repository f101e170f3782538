"""PyTorch's own samples of its operators, compiled and against eager.

The test takes a few operators. Run as a script, this takes all, or those named, and says which do not compile whole.
"""

import collections
import copy
import functools
import re
import sys
import warnings

import pytest

pytestmark = pytest.mark.models

SAMPLES = 4
# Their elements are undefined.
UNINITIALISED = re.compile(r"(new_)?empty")
TESTED = """addmm argmax as_strided cat cumsum diagonal_scatter div.floor_rounding index_put nonzero scatter_reduce.amax
    sort std_mean topk unfold nn.functional.avg_pool2d nn.functional.conv_transpose2d nn.functional.group_norm
    nn.functional.max_pool2d nn.functional.pad.reflect"""


def operators():
    from torch.testing._internal import common_methods_invocations as samples

    # Dynamo cannot trace their way of seeding, and `verdict` seeds both sides anyway.
    samples.wrapper_set_seed = lambda op, *args, **kwargs: op(*args, **kwargs)
    return {op.full_name: op for op in samples.op_db if not op.name.startswith("jiterator")}  # Those need a GPU.


def with_elements_found(results, samples):
    """PyTorch does not say which of equal elements it picks. Positions must differ, and lead to the same elements."""
    for (values, positions), (x, args, kwargs) in zip(results, samples, strict=True):
        axis = args[1] if args[1:] else kwargs.get("dim", -1)
        places = positions if positions.dim() == x.dim() else positions.unsqueeze(axis)
        assert not x.dim() or places.sort(axis).values.diff(dim=axis).all()
        yield values, x.gather(axis, places).reshape(positions.shape)


def verdict(op, dtype):
    """Raises where the answer is wrong. One graph holds evenly spread samples."""
    import torch
    from torch.utils._pytree import tree_map_only

    torch.manual_seed(0)
    samples = [(sample.input, sample.args, sample.kwargs) for sample in op.sample_inputs("cpu", dtype)]
    samples = samples[:: -max(len(samples) // SAMPLES, 1)][:SAMPLES]
    function = op.op

    def run(given):
        return [function(first, *args, **kwargs) for first, args, kwargs in given]

    def copied(is_precise=False):
        def copy_of(x):
            x = copy.deepcopy(x) if x.layout == torch.strided else x.clone()
            return x.double() if is_precise and x.dtype == torch.float32 else x

        return tree_map_only(torch.Tensor, copy_of, samples)

    torch.manual_seed(1)
    wanted = run(copied())
    torch.manual_seed(1)
    torch.compiler.reset()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            found = torch.compile(run, backend="tilewright", fullgraph=True, dynamic=False)(copied())
        except torch._dynamo.exc.TorchDynamoException as error:
            if isinstance(error, torch._dynamo.exc.BackendCompilerFailed):
                raise
            return "Dynamo cannot capture it"
    if UNINITIALISED.match(op.name):
        found, wanted = tree_map_only(torch.Tensor, torch.zeros_like, (found, wanted))
    if op.name in ("topk", "kthvalue") and not dtype.is_floating_point:
        found, wanted = ([*with_elements_found(results, samples)] for results in (found, wanted))
    close = functools.partial(torch.testing.assert_close, rtol=2e-4, atol=2e-4, equal_nan=True)
    try:
        close(found, wanted)
    except AssertionError as error:
        if "not close" not in str(error):
            raise
        close(found, run(copied(is_precise=True)), check_dtype=False)  # Eager's own f32 may be the one that is off.
    left = [str(warning.message) for warning in caught if "Tilewright leaves" in str(warning.message)]
    return left[0] if left else "whole"


def types_of(op):
    import torch

    return [dtype for dtype in (torch.float32, torch.int64) if dtype in op.supported_dtypes("cpu")]


@pytest.mark.parametrize("name", TESTED.split())
def test_an_operator_compiles_whole_and_agrees(torch, name):
    op = operators()[name]
    assert {verdict(op, dtype) for dtype in types_of(op)} == {"whole"}


def main(names):
    counts, known = collections.Counter(), operators()
    for name in names or known:
        for dtype in types_of(known[name]):
            try:
                outcome = verdict(known[name], dtype)
            except Exception as error:
                outcome = f"wrong: {' '.join(str(error).split())[:300]}"
            counts[outcome.split()[0]] += 1
            if outcome != "whole":
                print(name, dtype, outcome, flush=True)
    print(
        f"{counts['whole']} whole, {counts['Tilewright']} partly in PyTorch, {counts['Dynamo']} not captured by Dynamo"
    )
    print(f"{counts['wrong:']} wrong")
    return bool(counts["wrong:"])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    sys.exit(main(sys.argv[1:]))
