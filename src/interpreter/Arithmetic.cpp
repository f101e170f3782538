#include "interpreter/Arithmetic.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/TypeUtilities.h"
#include <cmath>

namespace tw::interpreter {
namespace {

using Op = const ScalarOp &;

/// Finds one op's entry. An entry names only the operands that it uses.
struct Lookup {
  template <typename Kind, typename Function> void real(Function) {
    if (name != Kind::getOperationName())
      return;
    found.real = [](double a, double b, double c) -> double {
      if constexpr (std::is_invocable_v<Function, double>)
        return Function()(a);
      else if constexpr (std::is_invocable_v<Function, double, double>)
        return Function()(a, b);
      else
        return Function()(a, b, c);
    };
  }
  template <typename Kind, typename Function> void general(Function) {
    if (name != Kind::getOperationName())
      return;
    found.general = [](Op op, Scalar a, Scalar b, Scalar c) -> Scalar {
      if constexpr (std::is_invocable_v<Function, Op, Scalar>)
        return Function()(op, a);
      else if constexpr (std::is_invocable_v<Function, Op, Scalar, Scalar>)
        return Function()(op, a, b);
      else
        return Function()(op, a, b, c);
    };
  }
  /// The function sees the operands as `Integer`s, and its result wraps.
  template <typename Kind, typename Integer, typename Function>
  void integer(Function) {
    general<Kind>([](Op op, Scalar a, Scalar b) {
      if constexpr (std::is_signed_v<Integer>)
        return op.out.wrap(Function()(Integer(a.bits), Integer(b.bits)));
      else
        return op.out.wrap(
            Function()(op.in.asUnsigned(a), op.in.asUnsigned(b)));
    });
  }
  /// As `integer`, with the checks that a division needs.
  template <typename Kind, typename Integer, typename Function>
  void division(Function) {
    general<Kind>([](Op op, Scalar a, Scalar b) {
      if (b.bits == 0)
        fault("divides by zero");
      if constexpr (std::is_unsigned_v<Integer>)
        return op.out.wrap(
            Function()(op.in.asUnsigned(a), op.in.asUnsigned(b)));
      else if (b.bits == -1 && a.bits == llvm::minIntN(op.in.width))
        fault("overflows: it divides the least integer by -1");
      else
        return op.out.wrap(Function()(a.bits, b.bits));
    });
  }

  StringRef name;
  ScalarOp found;
};

double maximum(double a, double b) {
  if (std::isnan(a) || std::isnan(b))
    return NAN;
  return a > b || (a == b && std::signbit(b)) ? a : b;
}

void floatOps(Lookup &table) {
  using namespace arith;
  using namespace math;
  table.real<AddFOp>([](double a, double b) { return a + b; });
  table.real<SubFOp>([](double a, double b) { return a - b; });
  table.real<MulFOp>([](double a, double b) { return a * b; });
  table.real<DivFOp>([](double a, double b) { return a / b; });
  table.real<RemFOp>([](double a, double b) { return std::fmod(a, b); });
  table.real<NegFOp>([](double a) { return -a; });
  table.real<MaximumFOp>([](double a, double b) { return maximum(a, b); });
  table.real<MinimumFOp>([](double a, double b) { return -maximum(-a, -b); });
  table.real<MaxNumFOp>([](double a, double b) { return std::fmax(a, b); });
  table.real<MinNumFOp>([](double a, double b) { return std::fmin(a, b); });
  table.real<FmaOp>(
      [](double a, double b, double c) { return std::fma(a, b, c); });
  table.real<vector::FMAOp>(
      [](double a, double b, double c) { return std::fma(a, b, c); });
  table.real<ClampFOp>([](double a, double low, double high) {
    return maximum(-maximum(-a, -high), low);
  });
  table.real<CopySignOp>(
      [](double a, double b) { return std::copysign(a, b); });
  table.real<PowFOp>([](double a, double b) { return std::pow(a, b); });
  table.real<Atan2Op>([](double a, double b) { return std::atan2(a, b); });
  table.real<AbsFOp>([](double a) { return std::abs(a); });
  table.real<CeilOp>([](double a) { return std::ceil(a); });
  table.real<FloorOp>([](double a) { return std::floor(a); });
  table.real<RoundOp>([](double a) { return std::round(a); });
  table.real<RoundEvenOp>([](double a) { return std::nearbyint(a); });
  table.real<TruncOp>([](double a) { return std::trunc(a); });
  table.real<SqrtOp>([](double a) { return std::sqrt(a); });
  table.real<RsqrtOp>([](double a) { return 1 / std::sqrt(a); });
  table.real<CbrtOp>([](double a) { return std::cbrt(a); });
  table.real<ExpOp>([](double a) { return std::exp(a); });
  table.real<Exp2Op>([](double a) { return std::exp2(a); });
  table.real<ExpM1Op>([](double a) { return std::expm1(a); });
  table.real<LogOp>([](double a) { return std::log(a); });
  table.real<Log2Op>([](double a) { return std::log2(a); });
  table.real<Log10Op>([](double a) { return std::log10(a); });
  table.real<Log1pOp>([](double a) { return std::log1p(a); });
  table.real<ErfOp>([](double a) { return std::erf(a); });
  table.real<ErfcOp>([](double a) { return std::erfc(a); });
  table.real<SinOp>([](double a) { return std::sin(a); });
  table.real<CosOp>([](double a) { return std::cos(a); });
  table.real<TanOp>([](double a) { return std::tan(a); });
  table.real<AsinOp>([](double a) { return std::asin(a); });
  table.real<AcosOp>([](double a) { return std::acos(a); });
  table.real<AtanOp>([](double a) { return std::atan(a); });
  table.real<SinhOp>([](double a) { return std::sinh(a); });
  table.real<CoshOp>([](double a) { return std::cosh(a); });
  table.real<TanhOp>([](double a) { return std::tanh(a); });
  table.real<AsinhOp>([](double a) { return std::asinh(a); });
  table.real<AcoshOp>([](double a) { return std::acosh(a); });
  table.real<AtanhOp>([](double a) { return std::atanh(a); });
  table.general<SincosOp>([](Op op, Scalar a) {
    return Scalar::ofReal(op.rounding.round(op.variant ? std::cos(a.real())
                                                       : std::sin(a.real())));
  });
  table.general<FPowIOp>([](Op op, Scalar a, Scalar b) {
    return Scalar::ofReal(op.rounding.round(std::pow(a.real(), b.bits)));
  });
}

Scalar integerPower(Op op, Scalar base, Scalar exponent) {
  if (exponent.bits < 0 && base.bits == 0)
    fault("divides by zero");
  if (exponent.bits < 0 && base.bits != 1 && base.bits != -1)
    return {};
  uint64_t power = 1, square = base.bits;
  for (uint64_t left = exponent.bits; left; left >>= 1, square *= square)
    if (left & 1)
      power *= square;
  return op.out.wrap(power);
}

void integerOps(Lookup &table) {
  using namespace arith;
  using S = int64_t;
  using U = uint64_t;
  table.integer<AddIOp, U>(std::plus());
  table.integer<SubIOp, U>(std::minus());
  table.integer<MulIOp, U>(std::multiplies());
  table.integer<AndIOp, U>(std::bit_and());
  table.integer<OrIOp, U>(std::bit_or());
  table.integer<XOrIOp, U>(std::bit_xor());
  table.integer<MaxSIOp, S>([](S a, S b) { return std::max(a, b); });
  table.integer<MaxUIOp, U>([](U a, U b) { return std::max(a, b); });
  table.integer<MinSIOp, S>([](S a, S b) { return std::min(a, b); });
  table.integer<MinUIOp, U>([](U a, U b) { return std::min(a, b); });
  table.division<DivSIOp, S>(std::divides());
  table.division<DivUIOp, U>(std::divides());
  table.division<RemSIOp, S>(std::modulus());
  table.division<RemUIOp, U>(std::modulus());
  table.division<CeilDivUIOp, U>(
      [](U a, U b) { return llvm::divideCeil(a, b); });
  table.division<CeilDivSIOp, S>(
      [](S a, S b) { return llvm::divideCeilSigned(a, b); });
  table.division<FloorDivSIOp, S>(
      [](S a, S b) { return llvm::divideFloorSigned(a, b); });

  table.general<ShLIOp>([](Op op, Scalar a, Scalar b) {
    return U(b.bits) < op.in.width ? op.out.wrap(U(a.bits) << b.bits)
                                   : Scalar{0, op.poison};
  });
  table.general<ShRSIOp>([](Op op, Scalar a, Scalar b) {
    return U(b.bits) < op.in.width ? Scalar{a.bits >> b.bits}
                                   : Scalar{0, op.poison};
  });
  table.general<ShRUIOp>([](Op op, Scalar a, Scalar b) {
    return U(b.bits) < op.in.width ? op.out.wrap(op.in.asUnsigned(a) >> b.bits)
                                   : Scalar{0, op.poison};
  });

  table.general<AddUIExtendedOp>([](Op op, Scalar a, Scalar b) {
    __uint128_t sum = __uint128_t(op.in.asUnsigned(a)) + op.in.asUnsigned(b);
    return op.out.wrap(sum >> (op.variant * op.in.width));
  });
  table.general<MulUIExtendedOp>([](Op op, Scalar a, Scalar b) {
    __uint128_t whole = __uint128_t(op.in.asUnsigned(a)) * op.in.asUnsigned(b);
    return op.out.wrap(whole >> (op.variant * op.in.width));
  });
  table.general<MulSIExtendedOp>([](Op op, Scalar a, Scalar b) {
    return op.out.wrap(__int128_t(a.bits) * b.bits >>
                       (op.variant * op.in.width));
  });

  table.general<math::IPowIOp>(
      [](Op op, Scalar a, Scalar b) { return integerPower(op, a, b); });
  table.general<math::AbsIOp>([](Op op, Scalar a) {
    return op.out.wrap(a.bits < 0 ? -U(a.bits) : a.bits);
  });
  table.general<math::CtPopOp>([](Op op, Scalar a) {
    return op.out.wrap(std::popcount(op.in.asUnsigned(a)));
  });
  table.general<math::CountLeadingZerosOp>([](Op op, Scalar a) {
    return op.out.wrap(op.in.width - std::bit_width(op.in.asUnsigned(a)));
  });
  table.general<math::CountTrailingZerosOp>([](Op op, Scalar a) {
    return op.out.wrap(a.bits ? std::countr_zero(U(a.bits)) : op.in.width);
  });
}

void tests(Lookup &table) {
  table.general<arith::SelectOp>(
      [](Op, Scalar a, Scalar b, Scalar c) { return a.bits ? b : c; });
  table.general<arith::CmpIOp>([](Op op, Scalar a, Scalar b) {
    return Scalar::ofFlag(arith::applyCmpPredicate(
        arith::CmpIPredicate(op.variant), APInt(op.in.width, a.bits, true),
        APInt(op.in.width, b.bits, true)));
  });
  table.general<arith::CmpFOp>([](Op op, Scalar a, Scalar b) {
    return Scalar::ofFlag(
        arith::applyCmpPredicate(arith::CmpFPredicate(op.variant),
                                 APFloat(a.real()), APFloat(b.real())));
  });
  table.general<math::IsNaNOp>(
      [](Op, Scalar a) { return Scalar::ofFlag(std::isnan(a.real())); });
  table.general<math::IsInfOp>(
      [](Op, Scalar a) { return Scalar::ofFlag(std::isinf(a.real())); });
  table.general<math::IsFiniteOp>(
      [](Op, Scalar a) { return Scalar::ofFlag(std::isfinite(a.real())); });
  table.general<math::IsNormalOp>([](Op op, Scalar a) {
    APInt bits(op.in.width, op.in.toBits(a));
    return Scalar::ofFlag(APFloat(*op.in.semantics, bits).isNormal());
  });
}

Scalar integerToFloat(Op op, Scalar a, bool isSigned) {
  APFloat value(*op.out.semantics);
  value.convertFromAPInt(APInt(op.in.width, a.bits, /*isSigned=*/true),
                         isSigned, APFloat::rmNearestTiesToEven);
  return Scalar::ofReal(value.convertToDouble());
}

Scalar floatToInteger(Op op, Scalar a, bool isSigned) {
  double whole = std::trunc(op.in.round(a.real()));
  double end = std::ldexp(1.0, op.out.width - isSigned);
  if (!(whole >= (isSigned ? -end : 0) && whole < end))
    return {0, op.poison};
  return op.out.wrap(isSigned ? uint64_t(int64_t(whole)) : uint64_t(whole));
}

void casts(Lookup &table) {
  using namespace arith;
  auto bySign = [](Op op, Scalar a) { return op.out.wrap(a.bits); };
  auto byZero = [](Op op, Scalar a) {
    return op.out.wrap(op.in.asUnsigned(a));
  };
  auto byBits = [](Op op, Scalar a) {
    return op.out.fromBits(op.in.toBits(a));
  };
  table.general<ExtSIOp>(bySign);
  table.general<TruncIOp>(bySign);
  table.general<IndexCastOp>(bySign);
  table.general<ExtUIOp>(byZero);
  table.general<IndexCastUIOp>(byZero);
  table.general<BitcastOp>(byBits);
  table.general<UnrealizedConversionCastOp>(byBits);
  table.real<ExtFOp>([](double a) { return a; });
  table.general<TruncFOp>(
      [](Op op, Scalar a) { return Scalar::ofReal(op.out.round(a.real())); });
  table.general<SIToFPOp>(
      [](Op op, Scalar a) { return integerToFloat(op, a, true); });
  table.general<UIToFPOp>(
      [](Op op, Scalar a) { return integerToFloat(op, a, false); });
  table.general<FPToSIOp>(
      [](Op op, Scalar a) { return floatToInteger(op, a, true); });
  table.general<FPToUIOp>(
      [](Op op, Scalar a) { return floatToInteger(op, a, false); });
}

std::optional<ScalarOp> lookUp(StringRef name, Type in, Type out,
                               Precision precision) {
  Lookup table{name};
  for (auto *family : {floatOps, integerOps, tests, casts})
    family(table);
  ScalarOp &op = table.found;
  if (!op.real && !op.general)
    return std::nullopt;
  op.in = Format::of(in);
  op.out = Format::of(out);
  if (precision == Precision::AsWritten)
    op.rounding = op.out;
  return op;
}

} // namespace

Format Format::of(Type type) {
  type = getElementTypeOrSelf(type);
  if (type.isIndex())
    return {};
  if (!type.isIntOrFloat() || type.getIntOrFloatBitWidth() == 0 ||
      type.getIntOrFloatBitWidth() > 64) {
    std::string name;
    llvm::raw_string_ostream(name) << type;
    fault("uses the type '" + name + "', which the interpreter does not know");
  }
  auto real = dyn_cast<FloatType>(type);
  return {type.getIntOrFloatBitWidth(),
          real ? &real.getFloatSemantics() : nullptr};
}

Scalar Format::fromBits(uint64_t bits) const {
  if (!semantics)
    return wrap(bits);
  if (width == 32)
    return Scalar::ofReal(std::bit_cast<float>(uint32_t(bits)));
  return Scalar::ofReal(
      APFloat(*semantics, APInt(width, bits)).convertToDouble());
}

uint64_t Format::toBits(Scalar value) const {
  if (!semantics)
    return asUnsigned(value);
  APFloat real(value.real());
  bool inexact;
  real.convert(*semantics, APFloat::rmNearestTiesToEven, &inexact);
  return real.bitcastToAPInt().getZExtValue();
}

double Format::roundNarrow(double value) const {
  return fromBits(toBits(Scalar::ofReal(value))).real();
}

std::optional<ScalarOp> ScalarOp::of(OpResult result, Precision precision,
                                     uint32_t poison) {
  Operation *op = result.getOwner();
  if (op->getNumOperands() == 0)
    return std::nullopt;
  if (auto narrowing = dyn_cast<arith::TruncFOp>(op))
    if (narrowing.getRoundingmode().value_or(
            arith::RoundingMode::to_nearest_even) !=
        arith::RoundingMode::to_nearest_even)
      return std::nullopt;
  std::optional<ScalarOp> found =
      lookUp(op->getName().getStringRef(), op->getOperand(0).getType(),
             result.getType(), precision);
  if (!found)
    return std::nullopt;
  found->variant = result.getResultNumber();
  if (auto compare = dyn_cast<arith::CmpIOp>(op))
    found->variant = unsigned(compare.getPredicate());
  if (auto compare = dyn_cast<arith::CmpFOp>(op))
    found->variant = unsigned(compare.getPredicate());
  found->selects = isa<arith::SelectOp>(op);
  found->poison = poison;
  return found;
}

ScalarOp binaryOp(StringRef name, Type type, Precision precision) {
  return *lookUp(name, type, type, precision);
}

} // namespace tw::interpreter
