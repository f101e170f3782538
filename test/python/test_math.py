"""The vector code of each `math` op against libm with more digits, in units of the last place."""

import ctypes
import platform
import subprocess

import numpy as np
import pytest

from tilewright import _commands

LIBM = ctypes.CDLL("libm.so.6")
ELEMENTS = {np.float32: "f32", np.float64: "f64", np.int32: "i32"}
# The second has no FMA.
CPUS = ["native", "x86-64-v2"] if platform.machine() == "x86_64" else ["native"]


class Extended(ctypes.c_longdouble):
    """Unlike its base, this is not turned into a Python float."""


def extended(name):
    function = getattr(LIBM, name + "l")
    function.argtypes, function.restype = [Extended], Extended
    return lambda xs: np.frombuffer(
        b"".join(function(Extended.from_buffer_copy(x.tobytes())) for x in xs), np.longdouble
    )


# Each op's reference, and the error that it is allowed.
UNARY = {
    "exp": (np.exp, 6), "exp2": (np.exp2, 2), "expm1": (np.expm1, 3),
    "log": (np.log, 3), "log2": (np.log2, 4), "log10": (np.log10, 4), "log1p": (np.log1p, 3),
    "sin": (np.sin, 3), "cos": (np.cos, 3), "tan": (np.tan, 4),
    "asin": (np.arcsin, 3), "acos": (np.arccos, 3), "atan": (np.arctan, 3),
    "sinh": (np.sinh, 3), "cosh": (np.cosh, 3), "tanh": (np.tanh, 7),
    "asinh": (np.arcsinh, 4), "acosh": (np.arccosh, 4), "atanh": (np.arctanh, 4),
    "erf": (extended("erf"), 7), "erfc": (extended("erfc"), 6),
    "cbrt": (np.cbrt, 1), "rsqrt": (lambda x: 1 / np.sqrt(x), 2),
}  # fmt: skip
SPECIAL = [0, 1, 2, 3, 0.5, 7.3, np.inf, np.nan]


def run(folder, cpu, formulas, *arguments):
    """A formula is the text of ops that end with `%r =`, of `%x` and `%y`, with `T` for their type."""
    elements = [ELEMENTS[argument.dtype.type] for argument in arguments]
    types = [f"tensor<{len(arguments[0])}x{element}>" for element in elements]
    results = [types[0]] * len(formulas)
    lines = [f"func.func @main({', '.join(f'%a{n}: {t}' for n, t in enumerate(types))}) -> ({', '.join(results)}) {{"]
    operands = f"ins({', '.join(f'%a{n}' for n in range(len(types)))} : {', '.join(types)}) outs(%a0 : {types[0]})"
    scalars = ", ".join(f"%{'xy'[n]}: {element}" for n, element in enumerate(elements))
    for n, formula in enumerate(formulas):
        lines.append(f"%r{n} = linalg.map {operands} ({scalars}, %old: {elements[0]}) {{")
        lines += [formula.replace("T", elements[0]), f"linalg.yield %r : {elements[0]} }}"]
    lines.append(f"return {', '.join(f'%r{n}' for n in range(len(formulas)))} : {', '.join(results)} }}")
    (folder / "p.mlir").write_text("\n".join(lines))
    for n, argument in enumerate(arguments):
        np.save(folder / f"a{n}.npy", argument)
    flags = [word for n in range(len(arguments)) for word in ("-i", f"a{n}.npy")]
    flags += [word for n in range(len(formulas)) for word in ("-o", f"r{n}.npy")]
    subprocess.run([_commands.COMMANDS / "tilewright", "run", "p.mlir", "--cpu", cpu, *flags], cwd=folder, check=True)
    return [np.load(folder / f"r{n}.npy") for n in range(len(formulas))]


def ulps(found, reference, *arguments):
    """Infinite where a NaN, an infinity or the sign of a zero differs."""
    with np.errstate(all="ignore"):
        exact = reference(*(argument.astype(np.longdouble) for argument in arguments))
        rounded = exact.astype(found.dtype)
        error = np.abs(found - exact) / np.spacing(np.abs(rounded))
    is_same = (found == rounded) & (np.signbit(found) == np.signbit(rounded)) | np.isnan(found) & np.isnan(rounded)
    is_special = ~np.isfinite(rounded) | ~np.isfinite(found) | (exact == 0)
    return np.where(is_same, 0, np.where(is_special, np.inf, error))


def samples(dtype, count=4000):
    """Of every size, near where formulas change or cancel, and near where results overflow."""
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    small = 2.0 ** rng.uniform(-info.nmant - 2, 0, count)
    edges = [np.log(info.max), -np.log(info.smallest_subnormal), info.maxexp, info.nmant - info.minexp]
    parts = [
        [*SPECIAL, info.max, info.tiny, info.smallest_subnormal],
        2.0 ** rng.uniform(info.minexp - info.nmant, info.maxexp - 0.01, count),
        2.0 ** rng.uniform(-8, 8, 2 * count),
        rng.uniform(0, 3, 2 * count),
        rng.uniform(0, 30, count),
        1 + small * rng.choice([-1, 1], count),
        np.round(2.0 ** rng.uniform(0, info.nmant, count)) * np.pi / 2,
        rng.choice(edges, count) + rng.uniform(-2, 2, count),
    ]
    sizes = np.concatenate(parts).astype(dtype)
    return rng.permutation(np.concatenate([sizes, -sizes]))


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
class TestEachFormat:
    def test_one_operand(self, tmp_path, cpu, dtype):
        x = samples(dtype)
        results = run(tmp_path, cpu, [f"%r = math.{name} %x : T" for name in UNARY], x)
        errors = {name: ulps(found, UNARY[name][0], x) for name, found in zip(UNARY, results, strict=True)}
        assert {name: (e.max(), x[e.argmax()]) for name, e in errors.items() if e.max() > UNARY[name][1]} == {}

    def test_two_operands(self, tmp_path, cpu, dtype):
        rng, wide = np.random.default_rng(1), samples(dtype)
        special = np.array([*SPECIAL, *-np.array(SPECIAL), 2.0**24 - 1, 2.0**60], dtype)
        with np.errstate(all="ignore"):
            # Powers of every size, from bases of every size.
            fitting = rng.uniform(-1, 1, len(wide)) * np.finfo(dtype).maxexp / np.log2(np.abs(wide))
        x = np.concatenate([np.repeat(special, len(special)), wide, wide, wide])
        y = np.concatenate([np.tile(special, len(special)), np.roll(wide, 1), fitting, fitting.round()]).astype(dtype)
        formulas = [f"%r = {op} %x, %y : T" for op in ("math.powf", "math.atan2", "arith.remf")]
        power, angle, rest = run(tmp_path, cpu, formulas, x, y)
        assert ulps(power, np.power, x, y).max() <= 1.5
        assert ulps(angle, np.arctan2, x, y).max() <= 4
        assert ulps(rest, np.fmod, x, y).max() == 0

    def test_exact_results(self, tmp_path, cpu, dtype):
        info = np.finfo(dtype)
        twos, tens = np.arange(info.minexp - info.nmant, info.maxexp), np.arange(-5, 23 if dtype == np.float64 else 11)
        roots = np.arange(-255, 256)
        cases = {
            "exp2": (twos, 2.0**twos), "log2": (2.0**twos, twos), "cbrt": (roots**3, roots),
            "log10": ([float(f"1e{n}") for n in tens], tens),
            "exp": ([0], [1]), "cos": ([0, np.pi, 2 * np.pi], [1, -1, 1]), "sin": ([np.pi / 2], [1]),
            "cosh": ([0], [1]), "erfc": ([0], [1]), "atan": ([1, np.inf], [np.pi / 4, np.pi / 2]),
            "asin": ([1], [np.pi / 2]), "acos": ([-1, 0, 1], [np.pi, np.pi / 2, 0]),
        }  # fmt: skip
        x = np.concatenate([given for given, _ in cases.values()]).astype(dtype)
        results, first = run(tmp_path, cpu, [f"%r = math.{name} %x : T" for name in cases], x), 0
        for found, (name, (given, wanted)) in zip(results, cases.items(), strict=True):
            np.testing.assert_array_equal(found[first : first + len(given)], np.array(wanted, dtype), name)
            first += len(given)

        pairs = [(b, n) for b in range(-300, 300) for n in range(54) if abs(b**n) <= 2 ** (info.nmant + 1)]
        bases, exponents = np.array(pairs + [(2, n) for n in twos]).T
        wanted = np.array([b**n for b, n in pairs] + list(2.0**twos), dtype)
        for formula, kind in (("%r = math.powf %x, %y : T", dtype), ("%r = math.fpowi %x, %y : T, i32", np.int32)):
            (found,) = run(tmp_path, cpu, [formula], bases.astype(dtype), exponents.astype(kind))
            np.testing.assert_array_equal(found, wanted)


def test_constant_exponents(tmp_path):
    x, exponents = samples(np.float32, 200), [0.25, 0.5, 0.75, -0.25, -0.5, -0.75, -1.0, 1.0, 1.5, 2.0, 2.5, 3.0, 4.0]
    formulas = [f"%y = arith.constant {y} : T\n%r = math.powf %x, %y : T" for y in exponents]
    for y, found in zip(exponents, run(tmp_path, "native", formulas, x), strict=True):
        assert ulps(found, np.power, x, np.full_like(x, y)).max() <= 4, y


def test_a_huge_angle_leaves_its_neighbours_alone(tmp_path):
    x = np.linspace(0, 1000, 4096, dtype=np.float32)
    mixed = np.where(np.arange(len(x)) % 2, x, np.float32(1e30))
    alone, beside = (run(tmp_path, "native", ["%r = math.sin %x : T"], angles)[0] for angles in (x, mixed))
    np.testing.assert_array_equal(alone[1::2], beside[1::2])


def test_powers_of_integers(tmp_path):
    pairs = [(b, n) for b in (*range(-5, 6), 2**31 - 1) for n in (*range(-3, 40), 2**31 - 1, -(2**31)) if b or n >= 0]
    wanted = [0 if n < 0 and abs(b) != 1 else pow(b, abs(n), 2**32) for b, n in pairs]
    (found,) = run(tmp_path, "native", ["%r = math.ipowi %x, %y : T"], *np.array(pairs, np.int32).T.copy())
    assert found.view(np.uint32).tolist() == wanted
