"""ONNX files as tools save them, damaged ones, and the ways to run them."""

import re
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnx_helpers import agrees, assert_same, build, floats, reference, session, whole

import tilewright

COMMAND = Path(tilewright.__file__).parent / "bin" / "tilewright"


def layer():
    return build("float[rows,40] x", "p = MatMul(x, w) y = Relu(p)", "float[rows,3] y", w=floats(40, 3))


def refusal(source):
    with pytest.raises(tilewright.Error) as caught:
        tilewright.compile(source.SerializeToString() if isinstance(source, onnx.ModelProto) else source)
    return str(caught.value)


def command(*arguments, status=0, **options):
    done = subprocess.run([COMMAND, *map(str, arguments)], capture_output=True, check=False, **options)
    assert done.returncode == status, done.stderr
    return (done.stdout + done.stderr).decode()


def test_what_editors_leave_behind_is_ignored():
    model = layer()
    model.graph.name, model.opset_import[0].domain, model.graph.node[0].domain = "", "ai.onnx", "ai.onnx"
    model.graph.value_info.append(helper.make_tensor_value_info("p", TensorProto.FLOAT, [1, 7]))
    model.graph.output[0].type.tensor_type.shape.dim[0].dim_value = 1
    model.graph.input.append(helper.make_tensor_value_info("w", TensorProto.FLOAT, [40, 3]))
    model.graph.node.reverse()
    x, w = floats(5, 40), onnx.numpy_helper.to_array(model.graph.initializer[0])
    assert_same(session(model).run(None, {"x": x}), [np.maximum(x @ w, 0)])


def test_every_way_to_store_a_tensor():
    kinds = ["FLOAT", "DOUBLE", "FLOAT16", "BFLOAT16", "INT8", "UINT8", "INT16", "UINT16", "INT32", "UINT32", "INT64"]
    kinds += ["UINT64", "BOOL", "INT4", "UINT4"]
    nodes = " ".join(f"y{kind} = Cast<to=1>({kind})" for kind in [*kinds, "SPARSE"])
    model, wanted = build("", nodes, ", ".join(f"y{kind}" for kind in [*kinds, "SPARSE"])), []
    for kind in kinds:
        values = np.arange(99) % 2 if kind == "BOOL" else np.arange(99) % 8 - (0 if kind[0] == "U" else 5)
        model.graph.initializer.append(helper.make_tensor(kind, getattr(TensorProto, kind), [99], values.tolist()))
        wanted.append(values.astype("f4"))
    parts = onnx.numpy_helper.from_array(np.float32([7, 8]), "SPARSE"), onnx.numpy_helper.from_array(np.array([1, 2]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [2, 2]))
    assert_same(session(model).run(None, {}), [*wanted, np.float32([[0, 7], [8, 0]])])


def test_functions_pass_on_attributes_and_have_defaults():
    header = '<domain: "own", opset_import: ["" : 21, "own" : 1]>'
    functions = f"""{header} Inner <slope: float = 0.5> (a) => (b) {{ b = LeakyRelu<alpha: float = @slope>(a) }}
        {header} Outer <first> (a) => (b) {{ t = own.Inner<slope: float = @first>(a) b = own.Inner(t) }}"""
    x = floats(6)
    (y,) = session(build("float[6] x", "y = own.Outer<first=0.25>(x)", functions=functions)).run(None, {"x": x})
    np.testing.assert_allclose(y, np.where(x < 0, x / 8, x))


def test_shape_arithmetic_never_reaches_the_program(tmp_path):
    nodes = """s = Shape(x) rows = Gather(s, zero) twice = Mul(rows, two) list = Unsqueeze(twice, first)
        shape = Concat<axis=0>(list, rest) y = Reshape(x, shape)"""
    onnx.save(build("float[n,6] x", nodes, zero=0, two=2, first=[0], rest=[-1]), tmp_path / "m.onnx")
    text = tilewright.export.from_onnx(tmp_path / "m.onnx")
    assert "tensor<?x3xf32>" in text and "xi64>" not in text
    assert tilewright.compile(text)(floats(5, 6)).shape == (10, 3)


def save_apart(model, path):
    onnx.save(model, path, save_as_external_data=True, location="weights.bin", size_threshold=0)


def test_external_data_is_read_and_a_change_to_it_is_seen(tmp_path):
    x = floats(2, 40)
    for _ in range(2):
        model = layer()
        wanted = reference(model).run(None, {"x": x})
        (tmp_path / "weights.bin").unlink(missing_ok=True)
        save_apart(model, tmp_path / "m.onnx")
        assert_same(tilewright.InferenceSession(tmp_path / "m.onnx").run(None, {"x": x}), wanted)
    assert "by its path" in refusal((tmp_path / "m.onnx").read_bytes())
    (tmp_path / "weights.bin").write_bytes(b"short")
    assert "has 5 bytes" in refusal(tmp_path / "m.onnx")


def test_external_data_must_be_in_the_models_folder(tmp_path):
    model, inner = layer(), tmp_path / "inner"
    save_apart(model, tmp_path / "m.onnx")
    inner.mkdir()
    (inner / "link").symlink_to(tmp_path / "weights.bin")
    for location in "../weights.bin", str(tmp_path / "weights.bin"), "link":
        model.graph.initializer[0].external_data[0].value = location
        (inner / "m.onnx").write_bytes(model.SerializeToString())
        assert "outside the model's folder" in refusal(inner / "m.onnx")


def test_a_download_cache_links_the_model_and_its_data(tmp_path):
    for folder in "store", "view":
        (tmp_path / folder).mkdir()
    save_apart(layer(), tmp_path / "store" / "m.onnx")
    for name in "m.onnx", "weights.bin":
        (tmp_path / "view" / name).symlink_to(f"../store/{name}")
    assert tilewright.compile(tmp_path / "view" / "m.onnx")(floats(2, 40)).shape == (2, 3)


def test_a_refusal_lists_everything_that_is_unsupported():
    model = build("float[5] x", "a = own.First(x) b = own.First(a) c = StringSplit(b) y = Relu<novel=1>(c)")
    model.graph.node[0].name = "the first"
    first, *notes = refusal(model).splitlines()
    assert "First (domain own, version 1), StringSplit (domain ai.onnx, version 21), Relu" in first
    assert "node 'the first' and 1 more" in notes[0] and "attribute 'novel'" in notes[2]


@pytest.mark.parametrize(
    ("inputs", "nodes", "cause"),
    [
        ("float[2] x", "a = Add(x, y) y = Relu(a)", "cycle"),
        ("float[2] x", "y = Add(x, z)", "nothing defines the value 'z'"),
        ("float[2] x", "y = Relu(x) y = Neg(x)", "'y' is defined twice"),
        ("float[2] x, int64[2] i", "y = Add(x, i)", "Add node 1: .* f32 and i64"),
        ("float[2] x, float[3] z", "y = Add(x, z)", "disagree: 2 and 3"),
        ("float[2] x", "y = Gather(x, x)", "not integers"),
        ("float[2] x", "y = Softmax<axis=3>(x)", "no axis 3"),
        ("float[2] x", "y = Softmax<axis=1.0>(x)", "'axis' has the wrong type"),
        ("float[2] x, int64[1] axes", "y = Unsqueeze(x, axes)", "'axes' must be a constant"),
        ("float[2] x", "y = ReduceSum<keepdims=7>(x)", "'keepdims' must be 0 or 1"),
        ("float[] x", "y = Relu(x)", "input 'x': it has no shape"),
        ("string[2] x", "y = Identity(x)", "input 'x': the element type string"),
    ],
)
def test_a_faulty_graph(inputs, nodes, cause):
    assert re.search(cause, refusal(build(inputs, nodes)))


def test_a_function_that_calls_itself():
    function = '<domain: "own", opset_import: ["own" : 1]> F (a) => (b) { b = own.F(a) }'
    assert "calls itself" in refusal(build("float[2] x", "y = own.F(x)", functions=function))


def test_damaged_files(tmp_path):
    model = layer()
    data = model.SerializeToString()
    for length in range(1, len(data) - 40, 23):
        assert "cut off" in refusal(data[:length])
    model.graph.initializer[0].dims[0] = 41
    assert "'w' has 480 bytes, but its shape and type need 492" in refusal(model)
    (tmp_path / "m.onnx").write_text("version https://git-lfs.github.com/spec/v1\n")
    assert "Git LFS" in refusal(tmp_path / "m.onnx")


def test_a_session_describes_its_model_and_checks_its_feed():
    inputs = "uint8[rows,2] a, bfloat16[rows,?] b"
    model = build(inputs, "y = Identity(a) z = Cast<to=11>(b)", "uint8[rows,2] y, z")
    model.producer_name, model.model_version, model.doc_string = "maker", 3, "text"
    helper.set_model_props(model, {"labels": "cat,dog"})
    options = tilewright.SessionOptions()
    options.intra_op_num_threads = 2
    ours = tilewright.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    assert [(value.name, value.type, value.shape) for value in ours.get_inputs() + ours.get_outputs()] == [
        ("a", "tensor(uint8)", ["rows", 2]),
        ("b", "tensor(bfloat16)", ["rows", None]),
        ("y", "tensor(uint8)", ["rows", 2]),
        ("z", "tensor(double)", ["rows", None]),
    ]
    meta = ours.get_modelmeta()
    assert (meta.producer_name, meta.graph_name, meta.version, meta.description) == ("maker", "net", 3, "text")
    assert meta.custom_metadata_map == {"labels": "cat,dog"}

    feed = {"b": np.ones((3, 1), ml_dtypes.bfloat16), "a": whole("u1", 3, 2)}
    assert_same(ours.run(["z", "y"], feed), [np.ones((3, 1)), feed["a"]])
    for names, given, cause in [
        (None, {"a": feed["a"]}, "lacks the model's inputs 'b'"),
        (None, feed | {"c": 1}, "no input 'c'"),
        (["w"], feed, "no output 'w'"),
        (None, feed | {"a": whole("u1", 4, 2)}, "extents named 'rows' disagree"),
        (None, feed | {"a": whole("u1", 3, 3)}, "input 'a' is"),
        (None, feed | {"a": np.full((3, 2), -1)}, "input 'a' takes ui8"),
    ]:
        with pytest.raises(tilewright.Error, match=cause):
            ours.run(names, given)


def test_unsigned_values_are_not_taken_for_signed_ones():
    model = build("int8[1] x", "y = Abs(x)")
    agrees(model, {"x": [-3]})
    with pytest.raises(tilewright.Error, match="cannot hold"):
        session(model).run(None, {"x": np.uint8([200])})


def test_the_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(build("uint8[n,2] a, uint8[n,2] b", "y = Max(a, b)"), "m.onnx")
    np.save("a.npy", np.uint8([[200, 1]]))
    np.save("b.npy", np.uint8([[100, 2]]))
    assert re.search(r"output 'y'.*ui8.*\[200, 2\]", command("run", "m.onnx", "-i", "b=b.npy", "-i", "a.npy"))
    assert "7x2" in command("run", "-", "--shape", "n=7", input=Path("m.onnx").read_bytes())
    assert "no input named 'c'" in command("run", "m.onnx", "-i", "c=a.npy", "-i", "a.npy", status=1)
    assert "'a' twice" in command("run", "m.onnx", "-i", "a=a.npy", "-i", "a=b.npy", status=1)
    assert "no input or extent" in command("run", "m.onnx", "--shape", "k=7", status=1)
    command("check", "m.onnx", "-i", "a=a.npy", "-i", "b=b.npy")
    launcher = "import tilewright._commands as commands; commands.tilewright()"
    assert b"3x2" in subprocess.check_output([sys.executable, "-c", launcher, "run", "m.onnx", "--shape", "3"])


def test_names_stay_text_in_the_header_and_the_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, name = layer(), "*/ #error ??/\n<script>\\"
    model.graph.name = model.graph.input[0].name = model.graph.node[0].input[0] = model.graph.node[0].name = name
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = name
    onnx.save(model, "m.onnx")
    command("compile", "m.onnx", "-o", "libm.so")
    assert '"y", ?x3xf32, dim0 is "rows"' in Path("m.h").read_text()
    subprocess.run(["clang-22", "-fsyntax-only", "-std=c11", "-Wall", "-Werror", "-xc", "m.h"], check=True)
    command("explain", "m.onnx", "--shape", "4", "--html", "page.html")
    assert "<script>" not in Path("page.html").read_text()
