"""Factorisations of small matrices, a whole batch at a time and in f64. LAPACK is faster on large ones."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ..tracer import repeat
from .table import aten, decomposition, is_small

LARGEST = 32


def factorisation(*ops: Any) -> Callable[[Callable[..., Any]], None]:
    def register(function: Callable[..., Any]) -> None:
        def limited(matrix: Tensor, *args: Any, **kwargs: Any) -> Any:
            if not is_small(matrix.shape[-2:], LARGEST):
                return NotImplemented
            precise = [x.double() if torch.is_tensor(x) and x.is_floating_point() else x for x in (matrix, *args)]
            return function(*precise, **kwargs)

        decomposition(*ops)(limited)

    return register


def _row(a: Tensor, number: Tensor) -> Tensor:
    return a.index_select(-2, number.view(1))


def _column(a: Tensor, number: Tensor) -> Tensor:
    return a.index_select(-1, number.view(1))


def _grid(a: Tensor) -> tuple[Tensor, Tensor]:
    return torch.arange(a.shape[-2])[:, None], torch.arange(a.shape[-1])


def _diagonal(a: Tensor) -> Tensor:
    return a.diagonal(0, -2, -1)


def _identity(like: Tensor, rows: int, columns: int) -> Tensor:
    return torch.eye(rows, columns, dtype=like.dtype).expand(*like.shape[:-2], rows, columns)


def _first(faults: Tensor) -> Tensor:
    """LAPACK's status: the first fault's place from 1, or 0."""
    return F.pad(faults, (1, 0)).int().argmax(-1)


def _substitute(a: Tensor, b: Tensor, is_upper: bool, is_unit: bool = False) -> Tensor:
    """Solves a triangular system."""
    if is_upper:
        return _substitute(a.flip(-2, -1), b.flip(-2), False, is_unit).flip(-2)

    def eliminate(k: Tensor, x: Tensor, a: Tensor) -> Any:
        rows, column = _grid(x)[0], _column(a, k)
        solved = _row(x, k) if is_unit else _row(x, k) / _row(column, k)
        return [torch.where(rows > k, x - column * solved, torch.where(rows == k, solved, x))]

    batch = torch.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    return repeat(a.shape[-1], eliminate, [b.expand(*batch, *b.shape[-2:])], a)[0]


def _swap_rows(a: Tensor, k: Tensor, other: Tensor) -> Tensor:
    rows = _grid(a)[0]
    taken = a.gather(-2, other.expand(*a.shape[:-2], 1, a.shape[-1]))
    return torch.where(rows == k, taken, torch.where(rows == other, _row(a, k), a))


def _factor_lu(a: Tensor) -> Any:
    def eliminate(k: Tensor, a: Tensor, pivots: Tensor) -> Any:
        rows, columns = _grid(a)
        best = torch.where(rows >= k, _column(a, k).abs(), -1).argmax(-2, keepdim=True)
        a = _swap_rows(a, k, best)
        row, column = _row(a, k), _column(a, k)
        factors = torch.where(_column(row, k) == 0, column, column / _column(row, k))
        below = torch.where(columns > k, a - factors * row, torch.where(columns == k, factors, a))
        return torch.where(rows > k, below, a), torch.where(torch.arange(size) == k, best[..., 0] + 1, pivots)

    size = min(a.shape[-2:])
    a, pivots = repeat(size, eliminate, [a, torch.zeros(*a.shape[:-2], size, dtype=torch.int64)])
    return a, pivots, _first(_diagonal(a) == 0)


def _order_of(pivots: Tensor, rows: int) -> Tensor:
    """As a column: where each row of the factors came from."""

    def swap(k: Tensor, order: Tensor, pivots: Tensor) -> Any:
        return [_swap_rows(order, k, _column(pivots, k)[..., None] - 1)]

    start = torch.arange(rows)[:, None].expand(*pivots.shape[:-1], rows, 1)
    return repeat(pivots.shape[-1], swap, [start], pivots.long())[0]


def _solve_lu(lu: Tensor, pivots: Tensor, b: Tensor, *, left: bool = True, adjoint: bool = False) -> Tensor:
    if not left:
        return _solve_lu(lu, pivots, b.mT, adjoint=not adjoint).mT
    order = _order_of(pivots, lu.shape[-1])
    if adjoint:
        x = _substitute(lu.mT, _substitute(lu.mT, b, False), True, True)
        return torch.zeros_like(x).scatter(-2, order.expand(x.shape), x)
    b, order = torch.broadcast_tensors(b, order)
    return _substitute(lu, _substitute(lu, b.gather(-2, order), False, True), True)


def _unpack_lu(lu: Tensor, pivots: Tensor, gives_factors: bool = True, gives_order: bool = True) -> Any:
    rows, size, nothing = lu.shape[-2], min(lu.shape[-2:]), lu.new_empty(0)
    order = (_order_of(pivots, rows).mT == _grid(lu)[0]).to(lu.dtype) if gives_order else nothing
    lower, upper = lu[..., :size].tril(-1) + _identity(lu, rows, size), lu[..., :size, :].triu()
    return (order, lower, upper) if gives_factors else (order, nothing, nothing)


factorisation(aten.linalg_lu_solve)(_solve_lu)
factorisation(aten.lu_unpack)(_unpack_lu)
factorisation(aten.linalg_lu)(lambda a, pivot=True: _unpack_lu(*_factor_lu(a)[:2]))


def _checked(status: Tensor, checks: bool) -> Tensor:
    if checks:
        aten._linalg_check_errors(status, "linalg", is_matrix=False)
    return status


@decomposition(aten._linalg_check_errors)
def _check_status(status: Tensor, name: str, **_: Any) -> None:
    fault = "is not positive-definite" if "cholesky" in name else "is singular"
    torch._assert_async((status == 0).all(), f"{name}: the input matrix {fault}")


@factorisation(aten.linalg_lu_factor_ex)
def _factor_lu_and_check(a: Tensor, *, pivot: bool = True, check_errors: bool = False) -> Any:
    lu, pivots, status = _factor_lu(a)
    return lu, pivots, _checked(status, check_errors)


@factorisation(aten._linalg_solve_ex)
def _solve(a: Tensor, b: Tensor, *, left: bool = True, check_errors: bool = False) -> Any:
    lu, pivots, status = _factor_lu(a)
    is_vector = b.dim() == 1 or b.shape == a.shape[:-1]
    x = _solve_lu(lu, pivots, b[..., None])[..., 0] if is_vector else _solve_lu(lu, pivots, b, left=left)
    return x, lu, pivots, _checked(status, check_errors)


@factorisation(aten.linalg_inv_ex)
def _invert(a: Tensor, *, check_errors: bool = False) -> Any:
    lu, pivots, status = _factor_lu(a)
    return _solve_lu(lu, pivots, _identity(a, *a.shape[-2:])), _checked(status, check_errors)


def _signed_diagonal(lu: Tensor, pivots: Tensor) -> Tensor:
    return torch.where(pivots == torch.arange(1, pivots.shape[-1] + 1), _diagonal(lu), -_diagonal(lu))


@factorisation(aten._linalg_det)
def _determinant(a: Tensor) -> Any:
    lu, pivots, _ = _factor_lu(a)
    return _signed_diagonal(lu, pivots).prod(-1), lu, pivots


@factorisation(aten._linalg_slogdet)
def _log_determinant(a: Tensor) -> Any:
    lu, pivots, _ = _factor_lu(a)
    return _signed_diagonal(lu, pivots).sign().prod(-1), _diagonal(lu).abs().log().sum(-1), lu, pivots


@factorisation(aten.linalg_solve_triangular)
def _solve_triangular(a: Tensor, b: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False) -> Tensor:
    return _substitute(a, b, upper, unitriangular) if left else _substitute(a.mT, b.mT, not upper, unitriangular).mT


@factorisation(aten.triangular_solve)
def _triangular_solve(b: Tensor, a: Tensor, upper: bool = True, turns: bool = False, is_unit: bool = False) -> Any:
    x = _substitute(a.mT if turns else a, b, upper != turns, is_unit)
    return x, a.expand(*x.shape[:-2], *a.shape[-2:])


@factorisation(aten.linalg_cholesky_ex)
def _factor_cholesky(a: Tensor, *, upper: bool = False, check_errors: bool = False) -> Any:
    def eliminate(k: Tensor, a: Tensor) -> Any:
        columns, column = _grid(a)[1], _column(a, k)
        column = column / _row(column, k).sqrt()
        return [torch.where(columns > k, a - column * column.mT, torch.where(columns == k, column, a))]

    lower = repeat(a.shape[-1], eliminate, [a.mT if upper else a])[0].tril()
    return lower.mT if upper else lower, _checked(_first(~(_diagonal(lower) > 0)), check_errors)


@factorisation(aten.cholesky_solve, aten._cholesky_solve_helper)
def _solve_cholesky(b: Tensor, factor: Tensor, upper: bool = False) -> Tensor:
    lower = factor.mT if upper else factor
    return _substitute(lower.mT, _substitute(lower, b, False), True)


factorisation(aten.cholesky_inverse)(
    lambda factor, upper=False: torch.cholesky_solve(_identity(factor, *factor.shape[-2:]), factor, upper)
)


def _reflect(c: Tensor, reflectors: Tensor, scales: Tensor, is_transposed: bool = False) -> Tensor:
    """`Q @ c`, for the product Q of Householder's reflections."""
    count = scales.shape[-1]

    def apply(trip: Tensor, c: Tensor, reflectors: Tensor, scales: Tensor) -> Any:
        k, rows = trip if is_transposed else count - 1 - trip, _grid(c)[0]
        v = torch.where(rows > k, _column(reflectors, k), (rows == k).to(c.dtype))
        return [c - _column(scales, k)[..., None] * v * (v * c).sum(-2, keepdim=True)]

    return repeat(count, apply, [c], reflectors, scales)[0]


def _find_reflections(a: Tensor) -> Any:
    """With LAPACK's choice of signs."""

    def eliminate(k: Tensor, a: Tensor, scales: Tensor) -> Any:
        (rows, columns), column = _grid(a), _column(a, k)
        head, tail = _row(column, k), torch.where(rows > k, column, 0)
        rest = tail.square().sum(-2, keepdim=True)
        top = torch.where(rest == 0, head, -(head.square() + rest).sqrt().copysign(head))
        scale = torch.where(rest == 0, 0, (top - head) / top)
        v = torch.where(rows == k, 1, torch.where(rest == 0, 0, tail / (head - top)))
        own = torch.where(rows > k, v, torch.where(rows == k, top, column))
        a = torch.where(columns > k, a - scale * v * (v * a).sum(-2, keepdim=True), torch.where(columns == k, own, a))
        return a, torch.where(torch.arange(size) == k, scale[..., 0], scales)

    size = min(a.shape[-2:])
    return repeat(size, eliminate, [a, a.new_zeros(*a.shape[:-2], size)])


factorisation(aten.geqrf)(_find_reflections)
factorisation(aten.linalg_householder_product)(lambda a, scales: _reflect(_identity(a, *a.shape[-2:]), a, scales))


@factorisation(aten.ormqr)
def _multiply_by_reflections(a: Tensor, scales: Tensor, c: Tensor, left: bool = True, turns: bool = False) -> Tensor:
    return _reflect(c, a, scales, turns) if left else _reflect(c.mT, a, scales, not turns).mT


@factorisation(aten.linalg_qr)
def _factor_qr(a: Tensor, mode: str = "reduced") -> Any:
    reflectors, scales = _find_reflections(a)
    rows = a.shape[-2] if mode == "complete" else scales.shape[-1]
    q = a.new_empty(0) if mode == "r" else _reflect(_identity(a, a.shape[-2], rows), reflectors, scales)
    return q, reflectors[..., :rows, :].triu()


@factorisation(aten.linalg_matrix_exp)
def _exponential(a: Tensor) -> Tensor:
    """Taylor's series of a matrix that is halved until it is small, and then as many squarings."""
    if not a.numel():
        return a
    terms, one = 14, _identity(a, *a.shape[-2:])
    halvings = (a.abs().sum((-2, -1), keepdim=True).log2().ceil() + 2).nan_to_num(0, 0, 0).clamp(min=0)
    series = repeat(terms, lambda k, x, a, one: [one + a @ x / (terms - k)], [one], a / halvings.exp2(), one)
    return repeat(halvings.max().long(), lambda k, x, most: [torch.where(k < most, x @ x, x)], series, halvings)[0]
