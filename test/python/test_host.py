"""What Tilewright leaves alone in the process that hosts it, and what it survives."""

import ctypes
import os
import signal
import subprocess
import sys
import textwrap
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import tilewright

PRODUCT = """
!t = tensor<384x384xf32>
func.func @main(%a: !t, %b: !t) -> !t {
  %zeros = arith.constant dense<0.0> : !t
  %c = linalg.matmul ins(%a, %b : !t, !t) outs(%zeros : !t) -> !t
  return %c : !t
}"""
PRELUDE = f"""
import os, resource, signal, threading
import numpy as np
import tilewright
PRODUCT = {PRODUCT!r}
a = np.ones((384, 384), "f4")
def status(field, task=os.getpid()):
    return next(line.split()[1] for line in open(f"/proc/self/task/{{task}}/status") if line.startswith(field))
def tasks():
    return set(os.listdir("/proc/self/task"))
"""
two_cores = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")


def in_a_fresh_process(script, **environment):
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(script)]
    subprocess.run(command, check=True, timeout=300, env=os.environ | environment)


def signal_the_compiler(number, then=lambda: None):
    def watch():
        while not (started := list(children())):
            time.sleep(0.001)
        os.kill(started.pop(), number)
        then()

    threading.Thread(target=watch, daemon=True).start()


def children():
    for process in Path("/proc").glob("[0-9]*"):
        try:
            command, parent = (process / "cmdline").read_bytes(), (process / "stat").read_text().rsplit(")")[-1]
        except OSError:
            continue
        if b"--compile-for-parent" in command and int(parent.split()[1]) == os.getpid():
            yield int(process.name)


def slow_program():
    """Many different kernels."""
    arguments = ", ".join(f"%a{n}: memref<{n}x{n}xf32>, %b{n}: memref<{n}x{n}xf32>" for n in range(30, 130))
    lines = [
        f"linalg.matmul ins(%a{n}, %a{n} : {t}, {t}) outs(%b{n} : {t})"
        for n in range(30, 130)
        for t in [f"memref<{n}x{n}xf32>"]
    ]
    return "func.func @main(" + arguments + ") {\n" + "\n".join(lines) + "\nreturn }"


def test_no_handler_no_descriptor_and_one_pool():
    in_a_fresh_process(
        """
        def handled():  # glibc keeps those above 31 for its threads.
            return int(status("SigCgt"), 16) & 0x7FFFFFFF
        before, descriptors, threads = handled(), os.listdir("/proc/self/fd"), tasks()
        functions = [tilewright.compile(PRODUCT.replace("0.0", f"{n}.0"), threads=3) for n in range(3)]
        for _ in range(20):
            assert [f(a, a)[0, 0] for f in functions] == [384, 385, 386]
        assert (handled(), os.listdir("/proc/self/fd")) == (before, descriptors)
        workers = tasks() - threads
        assert len(workers) == 2
        for worker in workers:
            blocked = int(status("SigBlk", worker), 16)
            assert all(blocked >> (number - 1) & 1 for number in (signal.SIGINT, signal.SIGTERM, signal.SIGALRM))
        del functions[0]
        assert functions[0](a, a)[0, 0] == 385
        """,
        TILEWRIGHT_NUM_THREADS="7",
    )


@two_cores
@pytest.mark.parametrize("pinned", ["thread", "main thread"])
def test_workers_do_not_inherit_a_pinned_core(pinned):
    in_a_fresh_process(f"""
        f, cores, threads = tilewright.compile(PRODUCT, threads=2), os.sched_getaffinity(0), tasks()
        found = []
        def call():
            os.sched_setaffinity(0, [min(cores)])
            f(a, a)
            found.extend(os.sched_getaffinity(int(t)) for t in tasks() - threads - {{str(threading.get_native_id())}})
        caller = threading.Thread(target=call)
        {"caller.start(); caller.join()" if pinned == "thread" else "call()"}
        assert found == [cores]
        """)


def test_a_daemon_without_streams_that_ignores_its_children():
    in_a_fresh_process("""
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        first = tilewright.compile(PRODUCT)
        os.closerange(0, 256)
        assert (first(a, a)[0, 0], tilewright.compile(PRODUCT.replace("0.0", "1.0"))(a, a)[0, 0]) == (384, 385)
        try:
            tilewright.compile("func.func @main() { oops }")
        except tilewright.Error as error:
            os._exit("oops" not in str(error))
        os._exit(1)
        """)


def test_too_little_memory_is_an_error():
    in_a_fresh_process("""
        limits, refused = resource.getrlimit(resource.RLIMIT_AS), 0
        for spare in 1, 50, 150, 300:
            resource.setrlimit(resource.RLIMIT_AS, ((int(status("VmSize")) << 10) + (spare << 20), limits[1]))
            try:
                assert tilewright.compile(PRODUCT.replace("0.0", f"{spare}.0"))(a, a)[0, 0] == 384 + spare
            except tilewright.Error:
                refused += 1
            resource.setrlimit(resource.RLIMIT_AS, limits)
        assert refused
        assert tilewright.compile(PRODUCT)(a, a)[0, 0] == 384
        """)


@pytest.mark.parametrize(("number", "cause"), [(signal.SIGKILL, "was killed"), (signal.SIGABRT, "(?i)abort")])
def test_the_compiler_s_death_is_an_error(number, cause, monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    signal_the_compiler(number)
    with pytest.raises(tilewright.Error, match=cause):
        tilewright.compile(slow_program())


def test_ctrl_c_ends_a_compilation_that_would_never_finish():
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    signal_the_compiler(signal.SIGSTOP, then=lambda: os.kill(os.getpid(), signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        tilewright.compile(slow_program())
    signal.signal(signal.SIGINT, usual)
    assert not list(children())


@pytest.fixture
def rounding_towards_zero():
    libm = ctypes.CDLL("libm.so.6")
    assert libm.fesetround(0xC00 if os.uname().machine == "x86_64" else 0xC00000) == 0
    yield lambda: libm.fesetround(0)
    libm.fesetround(0)


def test_constants_are_folded_whatever_the_caller_s_rounding(rounding_towards_zero):
    f = tilewright.compile("""
    !t = tensor<4xf32>
    func.func @main(%x: !t) -> !t {
      %a = arith.constant dense<[1.0, 2.0, 5.0, 7.0]> : !t
      %b = arith.constant dense<[3.0, 3.0, 7.0, 9.0]> : !t
      %ratios = linalg.div ins(%a, %b : !t, !t) outs(%x : !t) -> !t
      %y = linalg.mul ins(%x, %ratios : !t, !t) outs(%x : !t) -> !t
      return %y : !t
    }""")
    rounding_towards_zero()
    assert np.array_equal(f(np.ones(4)), np.float32([1, 2, 5, 7]) / np.float32([3, 3, 7, 9]))


@pytest.mark.parametrize("element", ["f16", "bf16", "f32", "f64"])
def test_extrema_order_the_zeros_outside_kernels(element):
    f = tilewright.compile(f"""
    !e = {element}
    func.func @main(%a: !e, %b: !e) -> (!e, !e, !e, !e) {{
      %most = arith.maximumf %a, %b : !e
      %least = arith.minimumf %a, %b : !e
      %ab = vector.from_elements %a, %b, %a : vector<3x!e>
      %ba = vector.from_elements %b, %a, %a : vector<3x!e>
      %mosts = arith.maximumf %ab, %ba : vector<3x!e>
      %leasts = arith.minimumf %ab, %ba : vector<3x!e>
      %one = vector.reduction <maximumf>, %mosts : vector<3x!e> into !e
      %other = vector.reduction <minimumf>, %leasts : vector<3x!e> into !e
      return %most, %least, %one, %other : !e, !e, !e, !e
    }}""")
    for a, b in (0.0, -0.0), (-0.0, 0.0):
        assert np.signbit(np.array(f(a, b), float)).tolist() == [False, True] * 2
    assert np.isnan(np.array([f(np.nan, 1.0), f(1.0, np.nan)], float)).all()
