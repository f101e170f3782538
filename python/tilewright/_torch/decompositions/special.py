"""Functions of single elements."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils._python_dispatch import _disable_current_modes

from ..tracer import primitive, repeat
from .table import DECOMPOSITIONS, aten, decomposition

Function = Callable[[Tensor], Tensor]
special = torch.special


def precisely(*ops: Any) -> Callable[[Callable[..., Tensor]], None]:
    """Registers a function that works in f64."""

    def register(function: Callable[..., Tensor]) -> None:
        decomposition(*ops)(lambda *args: function(*(_as_tensor(x, torch.float64) for x in args)))

    return register


def _as_tensor(x: Any, dtype: torch.dtype) -> Tensor:
    return x.to(dtype) if torch.is_tensor(x) else torch.full((), x, dtype=dtype)


def _fitted(function: Function, low: float, high: float, degree: int = 30) -> Function:
    """A polynomial that agrees with a smooth `function` from `low` to `high`. PyTorch gives the samples."""

    @functools.cache
    def terms() -> list[float]:
        with _disable_current_modes():
            series = np.polynomial.Chebyshev.interpolate(
                lambda x: function(torch.tensor(x)).numpy(), degree, (low, high)
            )
        return [float(term) for term in series.coef]

    def evaluate(x: Tensor) -> Tensor:
        position = (2 * x - (low + high)) / (high - low)
        return primitive("pointwise", "chebyshev_series", x.dtype, (position, *terms()), like=x)

    return evaluate


def _fitted_both_ways(function: Function, decay: float, joint: float = 8) -> Function:
    """For a function of positive numbers that falls as `x ** -decay`."""
    near, far = _fitted(function, 0, joint, 36), _fitted(lambda u: function(1 / u) * u**-decay, 0, 1 / joint)
    return lambda x: torch.where(x <= joint, near(x), far(1 / x) * x**-decay)


# Bessel's functions.

_i0e = _fitted_both_ways(special.i0e, 0.5)
_i1e_over_x = _fitted_both_ways(lambda x: special.i1e(x) / x, 1.5)
precisely(aten.special_i0e)(lambda x: _i0e(x.abs()))
precisely(aten.special_i1e)(lambda x: torch.where(x.isinf(), 0, x * _i1e_over_x(x.abs())))
precisely(aten.i0, aten.special_modified_bessel_i0)(lambda x: special.i0e(x) * x.abs().exp())
precisely(aten.special_i1, aten.special_modified_bessel_i1)(lambda x: special.i1e(x) * x.abs().exp())


def _second_kind(order: int, plain: Any, scaled: Any) -> None:
    """Near zero, K is a logarithm times I, and a smooth rest."""

    def pole(x: Tensor) -> Tensor:
        return (x / 2).log() * (special.i1(x) if order else -special.i0(x))

    rest = _fitted(lambda x: (plain(x) - pole(x)) * x**order, 0, 2, 20)
    far = _fitted(lambda u: scaled(1 / u) / u.sqrt(), 0, 0.5)

    def evaluate(is_scaled: bool, x: Tensor) -> Tensor:
        near, distant = torch.where(x == 0, math.inf, pole(x) + rest(x) / x**order), far(1 / x) / x.sqrt()
        return (
            torch.where(x <= 2, near * x.exp(), distant) if is_scaled else torch.where(x <= 2, near, distant / x.exp())
        )

    precisely(plain)(functools.partial(evaluate, False))
    precisely(scaled)(functools.partial(evaluate, True))


_second_kind(0, aten.special_modified_bessel_k0, aten.special_scaled_modified_bessel_k0)
_second_kind(1, aten.special_modified_bessel_k1, aten.special_scaled_modified_bessel_k1)


def _oscillating(order: int, first: Any, second: Any) -> None:
    """J and Y. Near zero, Y is a logarithm times J and a smooth rest. Far off, both are waves of smooth amplitudes."""
    joint, shift = 5, (2 * order + 1) * math.pi / 4

    def amplitude(sign: int, u: Tensor) -> Tensor:
        cosine, sine, j, y = (1 / u - shift).cos(), (1 / u - shift).sin(), first(1 / u), second(1 / u)
        return (j * cosine + y * sine if sign > 0 else y * cosine - j * sine) / u.sqrt()

    p, q = (_fitted(functools.partial(amplitude, sign), 0, 1 / joint, 16) for sign in (1, -1))
    near = _fitted(lambda x: first(x) / x**order, 0, joint, 24)
    rest = _fitted(lambda x: (second(x) - 2 / math.pi * x.log() * first(x)) * x**order, 0, joint, 24)

    def wave(x: Tensor, phase: Tensor) -> Tensor:
        return (p(1 / x) * phase.cos() - q(1 / x) * phase.sin()) / x.sqrt()

    @precisely(first)
    def _first(x: Tensor) -> Tensor:
        size = x.abs()
        return torch.where(size <= joint, near(size) * x**order, wave(size, size - shift) * x.sign() ** order)

    @precisely(second)
    def _second(x: Tensor) -> Tensor:
        close = torch.where(x == 0, -math.inf, 2 / math.pi * x.log() * near(x) * x**order + rest(x) / x**order)
        return torch.where(x <= joint, close, wave(x, x - shift - math.pi / 2))


_oscillating(0, aten.special_bessel_j0, aten.special_bessel_y0)
_oscillating(1, aten.special_bessel_j1, aten.special_bessel_y1)


@precisely(aten.special_spherical_bessel_j0)
def _spherical_bessel(x: Tensor) -> Tensor:
    return torch.where(x == 0, 1, torch.where(x.isinf(), 0, x.sin() / x))


# The error function's kin.

_erfcx = _fitted_both_ways(special.erfcx, 1, joint=3)
precisely(aten.special_erfcx)(lambda x: torch.where(x < 0, 2 * x.square().exp() - _erfcx(-x), _erfcx(x)))


def _invert_erfc(y: Tensor) -> Tensor:
    """For `y` up to 1. The logarithm of `erfc` is concave, so Newton's method falls to the root from above."""
    target = y.log()
    x = (-target).sqrt()
    for _ in range(6):
        scaled = _erfcx(x)
        x = x + (scaled.log() - x * x - target) * scaled * (math.sqrt(math.pi) / 2)
    return torch.where(y == 0, math.inf, x)


@precisely(aten.erfinv)
def _invert_erf(y: Tensor) -> Tensor:
    x = _invert_erfc(1 - y.abs()).copysign(y)
    # Near zero, the subtraction above has lost digits.
    x = torch.where(y.abs() < 1e-8, 0, x)
    return torch.where(y.abs() < 0.5, x - (x.erf() - y) * x.square().exp() * (math.sqrt(math.pi) / 2), x)


@precisely(aten.special_ndtri)
def _normal_quantile(p: Tensor) -> Tensor:
    return (_invert_erfc(2 * torch.minimum(p, 1 - p)) * math.sqrt(2)).copysign(p - 0.5)


# The gamma function's kin.

_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)
_SHIFT = 10


def _asymptotic(x: Tensor, weight: Callable[[int], float]) -> Tensor:
    """The sum over even `k` of `weight(k) * x ** -k`, times Bernoulli's numbers."""
    total: Any = 0
    for number, bernoulli in reversed(list(enumerate(_BERNOULLI, 1))):
        total = (total + bernoulli * weight(2 * number)) / x.square()
    return total


@precisely(aten.lgamma)
def _log_gamma(x: Tensor) -> Tensor:
    y = torch.where(x < 0, 1 - x, x)
    z = torch.where(y < _SHIFT, y + _SHIFT, y)
    shifted = torch.where(y < _SHIFT, math.prod(y + k for k in range(_SHIFT)), 1)
    stirling = (z - 0.5) * z.log() - z + math.log(2 * math.pi) / 2 + z * _asymptotic(z, lambda k: 1 / (k * (k - 1)))
    plain = torch.where((y == 1) | (y == 2), 0, stirling - shifted.log())
    reflected = (math.pi / (math.pi * (x - x.round())).sin().abs()).log() - plain
    return torch.where(x.isinf(), math.inf, torch.where(x < 0, reflected, plain))


@precisely(aten.digamma)
def _digamma(x: Tensor) -> Tensor:
    y = torch.where(x < 0, 1 - x, x)
    z = y + _SHIFT
    plain = z.log() - 0.5 / z - _asymptotic(z, lambda k: 1 / k) - sum(1 / (y + k) for k in range(_SHIFT))
    reflected = torch.where(x == x.round(), math.nan, plain - math.pi / (math.pi * (x - x.round())).tan())
    return torch.where(x < 0, reflected, plain)


@precisely(aten.special_zeta)
def _zeta(s: Tensor, q: Tensor) -> Tensor:
    """Some terms of the sum, and Euler and Maclaurin's formula for the rest."""
    s, q = torch.broadcast_tensors(s, q)
    is_pole, is_outside = (q <= 0) & (q == q.floor()), (s < 1) | ((q <= 0) & (s != s.floor()))
    counts = torch.where(is_pole | is_outside | q.isnan(), 0, _SHIFT + (-q).ceil().clamp(min=0))

    def add(k: Tensor, total: Tensor, s: Tensor, q: Tensor, counts: Tensor) -> Any:
        return [torch.where(k < counts, total + (q + k) ** -s, total)]

    head = repeat(_most(counts), add, [torch.zeros_like(s)], s, q, counts)[0]
    z, rising, rest = q + counts, s, 0.5 + (q + counts) / (s - 1)
    for number, bernoulli in enumerate(_BERNOULLI, 1):
        rest = rest + rising * (bernoulli / math.factorial(2 * number)) / z ** (2 * number - 1)
        rising = rising * (s + 2 * number - 1) * (s + 2 * number)
    total = head + torch.where(z**-s == 0, 0, rest * z**-s)
    return torch.where((s == 1) | (is_pole & (s > 1)), math.inf, torch.where(is_outside, math.nan, total))


@decomposition(aten.polygamma)
def _polygamma(order: int, x: Tensor) -> Any:
    if order == 1:
        # PyTorch reflects in the type of `x`, which leaves large values where the poles are.
        x = x if x.dtype == torch.float64 else x.float()
        plain = special.zeta(2, torch.where(x < 0.5, 1 - x, x).double())
        return torch.where(x < 0.5, math.pi**2 / (math.pi * x).double().sin().square() - plain, plain)
    return special.zeta(order + 1, x.double()) * (-1) ** (order + 1) * math.gamma(order + 1) if order else x.digamma()


def _most(counts: Tensor) -> Tensor:
    return F.pad(counts.flatten(), (0, 1)).max().long()


# Orthogonal polynomials: the one of degree 1, and the next from degree k and the one before it.


def _chebyshev_step(x: Tensor, _: Tensor, p: Tensor, q: Tensor) -> Tensor:
    return 2 * x * p - q


_POLYNOMIALS: dict[str, tuple[Function, Callable[..., Tensor]]] = {
    "chebyshev_polynomial_t": (lambda x: x, _chebyshev_step),
    "chebyshev_polynomial_u": (lambda x: 2 * x, _chebyshev_step),
    "chebyshev_polynomial_v": (lambda x: 2 * x - 1, _chebyshev_step),
    "chebyshev_polynomial_w": (lambda x: 2 * x + 1, _chebyshev_step),
    "hermite_polynomial_h": (lambda x: 2 * x, lambda x, k, p, q: 2 * x * p - 2 * k * q),
    "hermite_polynomial_he": (lambda x: x, lambda x, k, p, q: x * p - k * q),
    "laguerre_polynomial_l": (lambda x: 1 - x, lambda x, k, p, q: ((2 * k + 1 - x) * p - k * q) / (k + 1)),
    "legendre_polynomial_p": (lambda x: x, lambda x, k, p, q: ((2 * k + 1) * x * p - k * q) / (k + 1)),
}


def _polynomial(first: Function, step: Callable[..., Tensor], is_shifted: bool, x: Any, degree: Any) -> Tensor:
    dtype = torch.result_type(x, degree)
    dtype = dtype if dtype.is_floating_point else torch.get_default_dtype()
    x, degree = torch.broadcast_tensors(_as_tensor(x, dtype), _as_tensor(degree, dtype).trunc().nan_to_num(-1, -1))
    x = 2 * x - 1 if is_shifted else x

    def advance(trip: Tensor, p: Tensor, q: Tensor, x: Tensor, degree: Tensor) -> Any:
        goes_on = trip + 1 < degree
        return torch.where(goes_on, step(x, trip + 1, p, q), p), torch.where(goes_on, p, q)

    last = repeat(_most(degree), advance, [first(x), torch.ones_like(x)], x, degree)[0]
    return torch.where(degree < 0, 0, torch.where(degree == 0, 1, last))


for _name, _recurrence in _POLYNOMIALS.items():
    DECOMPOSITIONS[getattr(aten, f"special_{_name}")] = functools.partial(_polynomial, *_recurrence, False)
    if _name.startswith("chebyshev"):
        DECOMPOSITIONS[getattr(aten, f"special_shifted_{_name}")] = functools.partial(_polynomial, *_recurrence, True)


# Plain arithmetic.

DECOMPOSITIONS[aten.fmax] = lambda x, y: torch.where((x > y) | y.isnan(), x, torch.where(x.isnan(), y, x.maximum(y)))
DECOMPOSITIONS[aten.fmin] = lambda x, y: torch.where((x < y) | y.isnan(), x, torch.where(x.isnan(), y, x.minimum(y)))
DECOMPOSITIONS[aten.angle] = lambda x: torch.where(x.isnan(), math.nan, (x < 0).double() * math.pi)


@precisely(aten.hypot)
def _hypotenuse(x: Tensor, y: Tensor) -> Tensor:
    long, short = torch.maximum(x.abs(), y.abs()), torch.minimum(x.abs(), y.abs())
    length = torch.where(long == 0, 0, long * (1 + (short / long).square()).sqrt())
    return torch.where(x.isinf() | y.isinf(), math.inf, length)


@decomposition(aten.gcd)
def _common_divisor(x: Tensor, y: Tensor) -> Tensor:
    def divide(_: Tensor, x: Tensor, y: Tensor) -> Any:
        return torch.where(y == 0, x, y), x.fmod(torch.where(y == 0, 1, y))

    dtype = torch.result_type(x, y)
    # Euclid's algorithm takes fewer than one and a half steps for each bit.
    return repeat(12 * dtype.itemsize + 2, divide, torch.broadcast_tensors(x.to(dtype).abs(), y.to(dtype).abs()))[0]


_BITS = {2: torch.int16, 4: torch.int32, 8: torch.int64}


@decomposition(aten.nextafter)
def _next_after(x: Tensor, towards: Tensor) -> Tensor:
    dtype = torch.result_type(x, towards)
    x, towards = x.to(dtype), towards.to(dtype)
    start = torch.where(x == 0, torch.zeros_like(x).copysign(towards), x).view(_BITS[dtype.itemsize])
    moved = torch.where((x == 0) | ((x < towards) == (x > 0)), start + 1, start - 1).view(dtype)
    return torch.where(x.isnan() | towards.isnan(), math.nan, torch.where(x == towards, towards, moved))


@decomposition(aten.frexp)
def _split_exponent(x: Tensor) -> Any:
    exact, lift = x.double(), 2.0**64
    is_tiny, is_special = exact.abs() < 2.0**-1000, (exact == 0) | ~exact.isfinite()
    bits = torch.where(is_tiny, exact * lift, exact).view(torch.int64)
    fraction = ((bits & ~(0x7FF << 52)) | (1022 << 52)).view(torch.float64)
    exponent = ((bits >> 52) & 0x7FF) - 1022 - 64 * is_tiny
    return torch.where(is_special, exact, fraction), torch.where(is_special, 0, exponent)
