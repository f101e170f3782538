import array
import ctypes
import gc
import multiprocessing
import pickle
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest

import tilewright
from tilewright import _commands, _files, _native

ADD = """
func.func @main(%a: !t, %b: !t) -> !t {
  %sum = linalg.add ins(%a, %b : !t, !t) outs(%a : !t) -> !t
  return %sum : !t
}"""
DOUBLE_IN_PLACE = """
func.func @main(%a: memref<4xf32>, %b: memref<4xf32>) {
  linalg.add ins(%a, %a : memref<4xf32>, memref<4xf32>) outs(%b : memref<4xf32>)
  return
}"""


def add(type):
    return tilewright.compile(f"!t = tensor<{type}>{ADD}")


def random(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


@pytest.fixture
def compilations(monkeypatch):
    """The name of each program that is compiled from now on."""
    made, compile = [], _native.compile
    monkeypatch.setattr(_native, "compile", lambda *arguments: made.append(arguments[1]) or compile(*arguments))
    return made


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_a_file_gives_the_answer_of_numpy(examples):
    x, w1, b1, w2, b2 = random(256, 512), random(512, 1024), random(1024), random(1024, 128), random(128)
    wanted = np.maximum(x.astype(float) @ w1 + b1, 0) @ w2 + b2
    found = tilewright.compile(str(examples / "mlp.mlir"))(x, w1, b1, w2, b2)
    assert np.abs(found - wanted).max() < 1e-5 * np.abs(wanted).max()


@pytest.mark.parametrize(
    ("element", "dtype"),
    [("f64", np.float64), ("f16", np.float16), ("bf16", ml_dtypes.bfloat16), ("i8", np.int8), ("i64", np.int64)],
)
def test_element_types(element, dtype):
    values = np.arange(5).astype(dtype)
    found = add(f"5x{element}")(values, values)
    assert found.dtype == dtype
    assert found.tolist() == [0, 2, 4, 6, 8]


def test_arguments_are_converted_where_nothing_is_lost():
    f = add("2x3xf32")
    a = np.arange(6.0).reshape(3, 2).T
    read_only = np.broadcast_to(np.float32(1), (2, 3))
    assert np.array_equal(f(a, read_only), a + 1)
    assert np.array_equal(f(a.astype(np.float32), [[1, 1, 1], [1, 1, 1]]), a + 1)
    with pytest.raises(tilewright.Error, match="argument 1 takes i8 elements, which cannot hold"):
        add("1xi8")([1], [300])
    with pytest.raises(tilewright.Error, match="argument 0 takes i8 elements, not float64"):
        add("1xi8")([1.5], [1])


def test_scalars_and_several_results():
    f = tilewright.compile("func.func @swap(%a: f32, %b: index) -> (index, f32) { return %b, %a : index, f32 }")
    assert f(1.5, 7) == (7, 1.5)


def test_arrays_from_the_standard_library():
    f = tilewright.compile(DOUBLE_IN_PLACE)
    a, b = (ctypes.c_float * 4)(1, 2, 3, 4), array.array("f", [0] * 4)
    f(a, b)
    f(memoryview(b), a)
    assert list(a) == [4, 8, 12, 16]
    assert add("2x2xf32")(((ctypes.c_float * 2) * 2)((1, 2), (3, 4)), np.ones((2, 2))).tolist() == [[2, 3], [4, 5]]
    with pytest.raises(tilewright.Error):
        f(None, [[1], [2, 3]])


def test_results_go_into_the_caller_s_arrays():
    f, a, out = add("?x2xf32"), random(3, 2), np.zeros((3, 2), np.float32)
    assert f(a, a, out=out) is out
    assert np.array_equal(out, a + a)
    f(a, np.ones((3, 2)), out=[OnlyDLPack(out)])
    assert np.array_equal(out, a + 1)
    for wrong, cause in [
        (out[:2], "is tensor<3x2xf32>, but its array has shape 2x2"),
        (out.astype(float), "must have f32 elements"),
        (np.zeros((2, 3), np.float32).T, "dense"),
        (np.broadcast_to(out, (3, 2)), "writable"),
        ((out.tolist(),), "no elements in memory"),
        ((out, out), "has 1 results, not 2"),
        (a, "overlaps argument 0"),
    ]:
        with pytest.raises(tilewright.Error, match=cause):
            f(a, a, out=wrong)
    halves = np.zeros(2, ml_dtypes.bfloat16)
    assert add("2xbf16")([1, 2], [3, 4], out=halves).tolist() == [4, 6]


def test_the_caller_s_array_for_a_result_whose_extent_depends_on_data():
    f = tilewright.compile("""
    func.func @main(%a: tensor<4xindex>) -> tensor<?xindex> {
      %c0 = arith.constant 0 : index
      %count = tensor.extract %a[%c0] : tensor<4xindex>
      %first = tensor.extract_slice %a[0] [%count] [1] : tensor<4xindex> to tensor<?xindex>
      return %first : tensor<?xindex>
    }""")
    assert f([2, 7, 8, 9], out=np.zeros(2, np.int64)).tolist() == [2, 7]
    with pytest.raises(tilewright.Error, match="is tensor<3xindex>, but its array has shape 2"):
        f([3, 7, 8, 9], out=np.zeros(2, np.int64))


def test_a_result_outlives_its_function():
    result = add("1000xf32")(np.ones(1000), np.ones(1000))
    gc.collect()
    assert (result == 2).all()


def test_a_large_result_s_memory_is_reused_only_once_it_is_dropped():
    filled = tilewright.compile("""func.func @main(%x: f32) -> tensor<9000000xf32> {
      %y = tensor.splat %x : tensor<9000000xf32>
      return %y : tensor<9000000xf32>
    }""")
    first, second = filled(1), filled(2)
    address = first.ctypes.data
    del first
    third, fourth = filled(3), filled(4)
    assert third.ctypes.data == address
    del filled
    assert [(each.min(), each.max()) for each in (second, third, fourth)] == [(2, 2), (3, 3), (4, 4)]


def test_memrefs_are_written_in_place():
    f = tilewright.compile(DOUBLE_IN_PLACE)
    a, dense, spread = np.ones(4, np.float32), np.zeros(4, np.float32), np.zeros(8, np.float32)
    assert f(OnlyDLPack(a), OnlyDLPack(dense)) is None
    f(a, spread[::2])
    assert dense.tolist() == [2] * 4
    assert spread.tolist() == [2, 0] * 4
    with pytest.raises(tilewright.Error, match="overlaps"):
        f(spread[:4], spread[1:5])
    with pytest.raises(tilewright.Error, match="overlaps"):
        f(spread[::2], spread[:4])
    dense.flags.writeable = False
    with pytest.raises(tilewright.Error, match="read-only"):
        f(a, dense)


def test_nothing_is_compiled_during_a_call(examples, compilations):
    f, b = tilewright.compile(examples / "cmake/product.mlir"), random(3, 2)
    for rows in (5, 0, 5, 9, 1, 400):
        np.testing.assert_allclose(f(random(rows, 3), b), random(rows, 3) @ b, atol=1e-5)
    assert len(compilations) == 1


def test_python_and_the_command_share_the_cache(examples, tmp_path, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_CACHE_DIR", str(tmp_path))
    program = examples / "cmake/product.mlir"
    subprocess.run([_commands.COMMANDS / "tilewright", "run", program, "--shape", "2"], check=True)
    (entry,) = tmp_path.glob("*.twcache")
    written = entry.stat().st_ino
    assert tilewright.compile(program)([[1, 2, 3]], np.ones((3, 2))).tolist() == [[6, 6]]
    assert [file.stat().st_ino for file in tmp_path.glob("*.twcache")] == [written]

    damaged = bytearray(entry.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    entry.write_bytes(damaged)
    assert tilewright.compile(program)([[1, 2, 3]], np.ones((3, 2))).tolist() == [[6, 6]]
    assert entry.read_bytes() != damaged


def test_a_large_file_is_mapped_until_it_is_pickled(tmp_path, monkeypatch):
    monkeypatch.setattr(_files, "LARGE_BYTES", 1)
    path, text = tmp_path / "add.mlir", f"!t = tensor<1xf32>{ADD}"
    path.write_text(text)
    f = tilewright.compile(path)
    path.unlink()
    assert f.__reduce__()[1][1][0] == text.encode()
    path.write_text(text)
    g = tilewright.compile(path)
    path.write_text(text + " ")
    with pytest.raises(tilewright.Error, match="written to after it was compiled"):
        pickle.dumps(g)


def test_a_dynamic_program_that_uses_one_dialect():
    f = tilewright.compile("func.func @main(%a: tensor<?xi8>) -> tensor<?xi8> { return %a : tensor<?xi8> }")
    assert f(np.array([1, 200], np.uint8)).view(np.uint8).tolist() == [1, 200]


def test_all_shapes_share_the_globals():
    count = tilewright.compile("""
    memref.global "private" @calls : memref<i32> = dense<0>
    func.func @main(%any: tensor<?xf32>) -> i32 {
      %calls = memref.get_global @calls : memref<i32>
      %one = arith.constant 1 : i32
      %earlier = memref.atomic_rmw addi %one, %calls[] : (i32, memref<i32>) -> i32
      return %earlier : i32
    }""")
    assert [count(random(size)) for size in (1, 2, 1)] == [0, 1, 2]


def test_a_fork_during_a_compilation(monkeypatch):
    started, compile = threading.Event(), _native.compile
    monkeypatch.setattr(_native, "compile", lambda *arguments: started.set() or compile(*arguments))
    with ThreadPoolExecutor() as pool:
        pool.submit(add, "7xf32")
        started.wait()
        child = multiprocessing.get_context("fork").Process(target=add, args=("2xf32",), daemon=True)
        child.start()
        child.join(300)
    assert child.exitcode == 0


def test_dynamic_memrefs(examples):
    a, b, c, d = random(7, 64), random(64, 96), random(96, 32), random(7, 32)
    tilewright.compile(examples / "buffers.mlir")(a, b, c, d)
    np.testing.assert_allclose(d, a @ b @ c, atol=1e-3)


def test_errors_carry_the_diagnostic(tmp_path):
    path = tmp_path / "bad.mlir"
    path.write_text("func.func @main() {\n  oops\n}")
    with pytest.raises(tilewright.Error, match=r"bad\.mlir:2:3: error: .*oops"):
        tilewright.compile(path)
    for kind in FileNotFoundError, tilewright.Error:
        with pytest.raises(kind, match=r"missing\.mlir: error: cannot read"):
            tilewright.compile("missing.mlir")
    with pytest.raises(tilewright.Error, match="nowhere"):
        tilewright.compile(DOUBLE_IN_PLACE, entry="nowhere")
    f = add("?x2xf32")
    with pytest.raises(tilewright.Error, match="takes 2 arguments, not 1"):
        f(random(1, 2))
    with pytest.raises(tilewright.Error, match="has shape 1x3"):
        f(random(1, 3), random(1, 3))
    with pytest.raises(tilewright.Error):
        f(random(3, 2), random(4, 2))


def test_a_call_releases_the_gil():
    """The program waits for a flag that only another Python thread can set."""
    wait = tilewright.compile("""
    func.func @main(%flags: memref<2xi32>) -> i32 {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %zero = arith.constant 0 : i32
      %one = arith.constant 1 : i32
      %patience = arith.constant 2000000000 : i32
      %started = memref.atomic_rmw addi %one, %flags[%c0] : (i32, memref<2xi32>) -> i32
      %last:2 = scf.while (%turn = %zero) : (i32) -> (i32, i32) {
        %flag = memref.atomic_rmw addi %zero, %flags[%c1] : (i32, memref<2xi32>) -> i32
        %unset = arith.cmpi eq, %flag, %zero : i32
        %early = arith.cmpi slt, %turn, %patience : i32
        %again = arith.andi %unset, %early : i1
        scf.condition(%again) %turn, %flag : i32, i32
      } do {
      ^bb0(%turn: i32, %flag: i32):
        %next = arith.addi %turn, %one : i32
        scf.yield %next : i32
      }
      return %last#1 : i32
    }""")
    flags = np.zeros(2, np.int32)
    with ThreadPoolExecutor() as pool:
        seen = pool.submit(wait, flags)
        while not flags[0] and not seen.done():
            threading.Event().wait(0.001)
        flags[1] = 1
        assert seen.result() == 1


def test_a_pickle_recompiles_only_for_another_cpu(compilations):
    f = add("3xf32")
    assert pickle.loads(pickle.dumps(f))([1, 2, 3], [1, 1, 1]).tolist() == [2, 3, 4]
    assert len(compilations) == 1
    restore, (version, recipe, saved, _) = f.__reduce__()
    elsewhere = saved.replace(b"+", b"-", 1)
    assert restore(version, recipe, elsewhere)([1, 2, 3], [1, 1, 1]).tolist() == [2, 3, 4]
    assert len(compilations) == 2
    with pytest.raises(tilewright.Error, match="damaged"):
        restore(version, recipe, saved[:-1])
    with pytest.raises(tilewright.Error, match="format 99"):
        restore(99, recipe, saved)


def test_a_pickle_that_is_damaged_anywhere_is_refused():
    restore, (version, recipe, saved, checksum) = add("3xf32").__reduce__()
    elsewhere = saved.replace(b"+", b"-", 1)
    for damaged in (recipe[0].replace(b"add", b"sub"), *recipe[1:]), (*recipe[:5], 3, *recipe[6:]):
        with pytest.raises(tilewright.Error, match="damaged"):
            restore(version, damaged, elsewhere, checksum)
    for at in range(saved.index(b"\n") + 1, len(saved), 97):
        with pytest.raises(tilewright.Error, match="damaged"):
            restore(version, recipe, saved[:at] + bytes([saved[at] ^ 4]) + saved[at + 1 :], checksum)


def test_a_pickle_of_format_1_opens():
    """Users keep these, so the bytes below never change."""
    stored = (
        b"ctilewright._function\n_unpickle\n(K\x01(C\x33func.func @f(%a: f32) -> f32 { return %a : f32 }   "
        b"V<string>\nVf\nC\x00Vauto\nK\x00tC\x100.1.0 elsewhere\ntR."
    )
    assert pickle.loads(stored)(2.5) == 2.5


def test_the_choice_of_weights_is_checked_cached_and_pickled(tmp_path, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_CACHE_DIR", str(tmp_path))
    with pytest.raises(tilewright.Error, match="weights must be exact, int8 or int4, not 'int3'"):
        tilewright.compile(DOUBLE_IN_PLACE, weights="int3")
    tilewright.compile(DOUBLE_IN_PLACE)
    f = tilewright.compile(DOUBLE_IN_PLACE, weights="int8")
    assert len(list(tmp_path.glob("*.twcache"))) == 2
    assert pickle.loads(pickle.dumps(f))._recipe.weights == "int8"


def test_a_saved_schedule_is_read():
    schedule = "module attributes {tilewright.schedule = {version = 1, kernels = {absent = {}}}} {}"
    with pytest.warns(UserWarning, match="no kernel has the root 'absent'"):
        tilewright.compile(DOUBLE_IN_PLACE, schedule=schedule)


def test_the_manual_s_first_example(examples, monkeypatch):
    monkeypatch.chdir(examples.parent)
    exec(re.search(r"```python\n(.*?)```", (examples.parent / "docs/python.md").read_text(), re.DOTALL)[1], {})


def test_batch_inference_on_a_cluster_of_processes(examples):
    output = subprocess.check_output([sys.executable, examples / "dask_batches.py"], text=True, timeout=300)
    assert "8 batches on 2 workers" in output
