"""The operators that ONNX Runtime's optimiser and quantiser leave in files."""

import numpy as np
import pytest
from onnx_helpers import agrees, build, floats, side_by_side, whole


def theirs(*nodes):
    return [f"com.microsoft.{node}" for node in nodes]


def weights_of(*shape):
    """Seven bits: without VNNI, ONNX Runtime's pairs of products saturate on eight. test_quantised.py covers eight."""
    return whole("i1", *shape) >> 1


def test_fused_layers():
    ops = theirs(
        *(f"{name}(x, v)" for name in ("BiasGelu", "FastGelu")),
        "QuickGelu(x)",
        "FusedMatMul<transB=1, alpha=0.5>(x, x)",
        'FusedGemm<activation="LeakyRelu", activation_alpha=0.2>(m, m, v)',
        'FusedConv<activation="Clip", activation_params=[-1.0, 0.5]>(x, w)',
        "SkipLayerNormalization(x, x, v, v, v)",
        "SkipSimplifiedLayerNormalization<epsilon=0.001>(x, x, v)",
    )
    ops += ["SimplifiedLayerNormalization(x, v)"]
    agrees(side_by_side("float[n,3,8] x, float[8,8] m", ops, v=floats(8), w=floats(2, 3, 3)), {"n": 2})


def test_embedding():
    node = "y, lengths = com.microsoft.EmbedLayerNormalization(ids, kinds, words, places, segments, v, v, mask)"
    tables = {"words": floats(9, 4), "places": floats(6, 4), "segments": floats(2, 4), "v": floats(4)}
    model = build("int32[n,t] ids, int32[n,t] kinds, int32[n,t] mask", node, "y, lengths", **tables)
    agrees(model, {"ids": [[8, 0, 3], [1, 2, 2]], "kinds": [[0, 1, 1], [0, 0, 1]], "mask": [[1, 1, 1], [1, 1, 0]]})


def test_quantised_embedding_and_attention():
    nodes = """e, lengths = com.microsoft.QEmbedLayerNormalization
            (ids, , words, words, , v, v, mask, s, s, , s, s, z, z, , z, z)
        y = com.microsoft.QAttention<num_heads=2>(q, w, b, s, s, lengths, z)"""
    constants = {"words": whole("u1", 5, 4), "v": whole("u1", 4), "w": weights_of(4, 12), "b": floats(12)}
    model = build("int32[1,3] ids, int32[1,3] mask, uint8[1,3,4] q", nodes, "e, y", s=0.01, z=np.uint8(99), **constants)
    agrees(model, {"ids": [[4, 0, 2]], "mask": [[1, 1, 0]]})


def test_attention_with_each_kind_of_mask():
    ops = theirs(
        "Attention<num_heads=2>(x, w, b, lengths)",
        "Attention<num_heads=2, unidirectional=1>(x, w, b, ones)",
        "Attention<num_heads=2, qkv_hidden_sizes=[6,6,12], scale=0.3>(x, w, b, , , bias)",
        "MultiHeadAttention<num_heads=2>(x, x, x, b, ones, bias)",
    )
    inputs = "float[2,t,8] x, int32[2] lengths, int32[2,t] ones, float[1,2,t,t] bias"
    request = {"t": 3, "lengths": [3, 2], "ones": [[1, 1, 0], [1, 0, 1]]}
    agrees(side_by_side(inputs, ops, w=floats(8, 24), b=floats(24)), request)


def test_attention_with_a_past():
    nodes = """y, present = com.microsoft.Attention<num_heads=2, unidirectional=1>(x, w, b, , past)
        z, keys, values = com.microsoft.MultiHeadAttention<num_heads=2, unidirectional=1>(x, x, x, , , , old, old)"""
    inputs = "float[1,t,8] x, float[2,1,2,p,4] past, float[1,2,p,4] old"
    model = build(inputs, nodes, "y, present, z, keys, values", w=floats(8, 24), b=floats(24))
    agrees(model, {"t": 1, "p": 4}, {"t": 3, "p": 0}, {"t": 2, "p": 2})


@pytest.mark.parametrize("options", ["do_rotary=1", "local_window_size=2, softcap=2.0"])
def test_grouped_query_attention(options):
    tables = ", cosines, sines" if "rotary" in options else ""
    node = f"""y, keys, values = com.microsoft.GroupQueryAttention<num_heads=4, kv_num_heads=2, {options}>
        (q, k, v, old, old, lasts, total{tables})"""
    inputs = "float[n,t,64] q, float[n,t,32] k, float[n,t,32] v, float[n,2,p,16] old, int32[n] lasts, int32 total"
    model = build(inputs, node, "y, keys, values", cosines=floats(9, 8), sines=floats(9, 8))
    requests = [(2, 4, 0, [3, 3], 4), (2, 1, 5, [5, 3], 6), (1, 2, 3, [4], 5)]
    agrees(model, *(dict(zip(("n", "t", "p", "lasts", "total"), row, strict=True)) for row in requests))


def test_rotation():
    ops = theirs("RotaryEmbedding(x, at, c, s)", "RotaryEmbedding<interleaved=1>(x, first, c, s)")
    agrees(side_by_side("float[1,3,16] x", ops, at=[[4, 0, 2]], first=[1], c=floats(5, 4), s=floats(5, 4)))


def test_operators_on_quantised_tensors():
    ops = theirs(
        *(f"QLinear{name}(x, s, z, x, t, z, t, z)" for name in ("Add", "Mul")),
        *(
            f"QLinear{name}(x, s, z, s, z)"
            for name in ("Sigmoid", "LeakyRelu<alpha=0.3>", "GlobalAveragePool", "AveragePool<kernel_shape=[2,2]>")
        ),
        "QLinearSoftmax<opset=13, axis=-1>(x, s, z, fine, none)",
        "QLinearConcat<axis=1>(t, z, x, s, z, x, t, z)",
        "QGemm<transB=1>(m, s, z, w, s, zw, bias, t, z)",
    )
    ops += ["QLinearConv<pads=[1,0,1,0]>(x, s, z, filters, scales, zeros, t, z, bias)"]
    ops += theirs("NhwcMaxPool<kernel_shape=[2,2]>(x)", "QLinearGlobalAveragePool<channels_last=1>(x, s, z, t, z)")
    constants = {"s": 0.02, "t": 0.09, "z": np.uint8(120), "fine": 1 / 256, "none": np.uint8(0), "zw": np.int8(0)}
    constants |= {"w": weights_of(3, 5), "bias": np.int32([500, -70, 0]), "filters": weights_of(3, 2, 3, 1)}
    constants |= {"scales": [0.01, 0.02, 0.03], "zeros": np.zeros(3, "i1")}
    agrees(side_by_side("uint8[n,2,4,5] x, uint8[n,5] m", ops, **constants), {"n": 2}, steps=1)


def test_products_with_quantised_weights():
    ops = theirs(
        "DynamicQuantizeMatMul(x, w, columns, , columns)",
        "MatMulIntegerToFloat(q, w, s, columns, z)",
        "MatMulNBits<K=40, N=3, bits=4, block_size=16>(x, packed, blocks)",
        "MatMulNBits<K=40, N=3, bits=4, block_size=16>(x, packed, blocks, zeros, , columns)",
        "GatherBlockQuantized<block_size=16>(table, at, scales)",
    )
    constants = {"w": weights_of(40, 3), "columns": floats(3), "s": 0.1, "z": np.uint8(9), "at": [[2, 0]]}
    constants |= {"packed": whole("u1", 3, 3, 8), "blocks": floats(9), "zeros": whole("u1", 6)}
    constants |= {"table": whole("u1", 3, 16), "scales": floats(3, 2)}
    agrees(side_by_side("float[n,40] x, uint8[n,40] q", ops, **constants), {"n": 2})


def test_dynamically_quantised_recurrence():
    node = "y = com.microsoft.DynamicQuantizeLSTM<hidden_size=2>(x, w, r, b, , , , , s, z, s, z)"
    weights = {"w": weights_of(1, 3, 8), "r": weights_of(1, 2, 8), "b": floats(1, 16), "s": [0.01], "z": np.int8([0])}
    agrees(build("float[t,2,3] x", node, **weights), {"t": 4}, tolerance=1e-3)
