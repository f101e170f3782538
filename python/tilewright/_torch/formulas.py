"""PyTorch's symbolic numbers, as formulas for the compiler and as functions for each call."""

from __future__ import annotations

import functools
import math
import struct
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import sympy
import torch
from torch.utils._sympy.printers import PythonPrinter
from torch.utils._sympy.symbol import SymT, symbol_is_type

SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)

Symbols = Mapping[str, Any]

_MODULES = {"math": math, "torch": torch}

# From the names of SymPy's classes, and PyTorch's, to those of pointwise ops.
_OPS = {
    "Add": "add", "Mul": "mul", "Max": "maximum", "Min": "minimum", "Abs": "abs",
    "FloorDiv": "floor_divide", "CleanDiv": "floor_divide", "Mod": "remainder", "PythonMod": "remainder",
    "FloatTrueDiv": "div", "IntTrueDiv": "div", "Pow": "pow", "FloatPow": "pow", "PowByNatural": "pow",
    "Equality": "eq", "Unequality": "ne", "LessThan": "le", "StrictLessThan": "lt",
    "GreaterThan": "ge", "StrictGreaterThan": "gt", "And": "logical_and", "Or": "logical_or", "Not": "logical_not",
    "BitwiseFn_bitwise_and": "bitwise_and", "BitwiseFn_bitwise_or": "bitwise_or",
}  # fmt: skip
_ROUNDINGS = {
    "FloorToInt": "floor", "floor": "floor", "CeilToInt": "ceil", "ceiling": "ceil",
    "TruncToInt": "trunc", "TruncToFloat": "trunc", "RoundToInt": "round",
}  # fmt: skip


@functools.lru_cache(maxsize=4096)
def _depends_on_data(expression: Any) -> bool:
    return any(symbol_is_type(symbol, (SymT.UNBACKED_INT, SymT.UNBACKED_FLOAT)) for symbol in expression.free_symbols)


def is_from_data(number: Any) -> bool:
    return isinstance(number, SYMBOLIC) and _depends_on_data(number.node._expr)


def expression_of(number: Any) -> Any:
    # What PyTorch assumes about data is still to be checked, so it must not simplify the check away.
    return number.node._expr if is_from_data(number) else number.node.expr


@functools.lru_cache(maxsize=4096)
def _names_in(expression: Any) -> tuple[str, ...]:
    return tuple(sorted(symbol.name for symbol in expression.free_symbols))


def symbols_in(number: Any) -> tuple[str, ...]:
    return _names_in(expression_of(number)) if isinstance(number, SYMBOLIC) else ()


def bare_symbol(number: Any) -> str | None:
    return expression.name if isinstance(number, SYMBOLIC) and (expression := expression_of(number)).is_Symbol else None


def hint(extent: Any) -> int:
    """A value that `extent` may take."""
    if isinstance(extent, int):
        return extent
    if extent.node.hint is not None:
        return int(extent.node.hint)
    known, typical = extent.node.shape_env.backed_var_to_val, 17
    return int(extent.node.expr.xreplace({name: known.get(name, typical) for name in extent.node.expr.free_symbols}))


def encode(number: Any) -> Any:
    """Raises `NotImplementedError` for a function that the compiler lacks."""
    if isinstance(number, SYMBOLIC):
        formula = _encode(expression_of(number))
        return _as_real(formula) if isinstance(number, torch.SymFloat) else formula
    if isinstance(number, float):
        return {"real": struct.unpack("q", struct.pack("d", number))[0]}
    if not isinstance(number, int) or not -(2**63) <= number < 2**63:
        raise NotImplementedError(repr(number))
    return number


def _as_real(formula: Any) -> Any:
    return {"as": "float64", "of": [formula]}


@functools.lru_cache(maxsize=4096)
def _encode(expression: Any) -> Any:
    kind, parts = type(expression).__name__, expression.args
    if expression.is_Symbol:
        return {"symbol": expression.name}
    if expression in (sympy.true, sympy.false):
        return bool(expression)
    if expression.is_Number:
        return encode(int(expression) if expression.is_Integer else float(expression))
    if kind == "Piecewise":
        formula = _encode(parts[-1][0])
        for value, condition in reversed(parts[:-1]):
            formula = {"apply": "where", "of": [_encode(condition), _encode(value), formula]}
        return formula
    operands = [_encode(part) for part in parts]
    if kind in ("ToFloat", "Identity"):
        return _as_real(operands[0]) if kind == "ToFloat" else operands[0]
    if kind in _ROUNDINGS:
        rounded = {"apply": _ROUNDINGS[kind], "of": operands}
        return rounded if kind == "TruncToFloat" else {"as": "int64", "of": [rounded]}
    if kind.startswith("OpaqueUnaryFn_"):
        return {"apply": kind.removeprefix("OpaqueUnaryFn_"), "of": [_as_real(operands[0])]}
    if kind not in _OPS:
        raise NotImplementedError(kind)
    is_whole = all(part.is_integer for part in parts) and not (kind == "Pow" and parts[1].is_negative)
    if _OPS[kind] == "div" or not (is_whole or kind in ("And", "Or", "Not")):
        operands = [*map(_as_real, operands)]
    if len(operands) == 1:
        return {"apply": _OPS[kind], "of": operands}
    return functools.reduce(lambda left, right: {"apply": _OPS[kind], "of": [left, right]}, operands)


def evaluator(numbers: Iterable[Any]) -> Callable[[Symbols], tuple[Any, ...]]:
    return function_of(source_of(numbers), {})


def function_of(source: str, names: Mapping[str, Any]) -> Callable[[Symbols], Any]:
    """Evaluates a Python expression in symbols and `names`."""
    return functools.partial(eval, _compiled(source), {**_MODULES, **names})


def source_of(numbers: Iterable[Any]) -> str:
    return f"({''.join(f'{_source_of(number)},' for number in numbers)})"


def _source_of(number: Any) -> str:
    if not isinstance(number, SYMBOLIC):
        return repr(number)
    return f"{number.node.pytype.__name__}({PythonPrinter().doprint(expression_of(number))})"


@functools.lru_cache(maxsize=4096)
def _compiled(source: str) -> Any:
    return compile(source, "<sizes>", "eval")


def is_symbolic(numbers: Iterable[Any]) -> bool:
    return any(isinstance(number, SYMBOLIC) for number in numbers)


def bounds_of(ranges: Mapping[Any, Any]) -> dict[str, tuple[int | None, int | None]]:
    """What PyTorch's guards promise of each size. Very large bounds say nothing."""
    bounds = {}
    for symbol, known in ranges.items():
        if symbol.is_Symbol and symbol.is_integer and not _depends_on_data(symbol):
            low, high = (
                int(end) if end.is_Integer and abs(end) < 2**30 else None for end in (known.lower, known.upper)
            )
            bounds[symbol.name] = low, high
    return bounds
