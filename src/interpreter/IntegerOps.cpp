// Arithmetic on integers of any width.
#include "interpreter/OpTable.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Index/IR/IndexOps.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace tw::interpreter {
namespace {

using namespace llvm::APIntOps;
using Op = OpTable::Op;
using In = OpTable::In;
using Integer = const APInt &;

template <typename... Kinds, typename Function>
void unary(OpTable &table, Function) {
  table.general<Kinds...>([](Op op, In a) {
    return Format::fromInteger(Function()(op.in.toInteger(a), op.out.width));
  });
}

template <typename... Kinds, typename Function>
void binary(OpTable &table, Function) {
  table.general<Kinds...>([](Op op, In a, In b) {
    return Format::fromInteger(
        Function()(op.in.toInteger(a), op.in.toInteger(b)));
  });
}

template <typename... Kinds, typename Function>
void shift(OpTable &table, Function) {
  table.general<Kinds...>([](Op op, In a, In b) {
    APInt distance = op.in.toInteger(b);
    if (distance.uge(op.in.width))
      return Scalar(0, op.poison);
    return Format::fromInteger(Function()(op.in.toInteger(a), distance));
  });
}

/// The two results are the halves of what the function gives at twice the
/// width.
template <typename Kind, typename Function>
void extended(OpTable &table, Function) {
  table.general<Kind>([](Op op, In a, In b) {
    APInt whole =
        Function()(op.in.toInteger(a), op.in.toInteger(b), 2 * op.in.width);
    return Format::fromInteger(
        whole.extractBits(op.out.width, op.variant * op.in.width));
  });
}

Integer divisor(Integer b) {
  if (b.isZero())
    fault("divides by zero");
  return b;
}

Integer signedDivisor(Integer a, Integer b) {
  if (b.isAllOnes() && a.isMinSignedValue())
    fault("overflows: it divides the least integer by -1");
  return divisor(b);
}

APInt power(Integer base, Integer exponent) {
  if (exponent.isNegative() && !divisor(base).isOne() && !base.isAllOnes())
    return APInt::getZero(base.getBitWidth());
  APInt result(base.getBitWidth(), 1), square = base;
  for (unsigned bit = 0; bit < exponent.getActiveBits(); ++bit) {
    if (exponent[bit])
      result *= square;
    square = square * square;
  }
  return result;
}

void addDivisions(OpTable &table) {
  using enum APInt::Rounding;
  binary<arith::DivSIOp, index::DivSOp>(
      table, [](Integer a, Integer b) { return a.sdiv(signedDivisor(a, b)); });
  binary<arith::RemSIOp, index::RemSOp>(
      table, [](Integer a, Integer b) { return a.srem(signedDivisor(a, b)); });
  binary<arith::DivUIOp, index::DivUOp>(
      table, [](Integer a, Integer b) { return a.udiv(divisor(b)); });
  binary<arith::RemUIOp, index::RemUOp>(
      table, [](Integer a, Integer b) { return a.urem(divisor(b)); });
  binary<arith::CeilDivUIOp, index::CeilDivUOp>(
      table,
      [](Integer a, Integer b) { return RoundingUDiv(a, divisor(b), UP); });
  binary<arith::CeilDivSIOp, index::CeilDivSOp>(
      table, [](Integer a, Integer b) {
        return RoundingSDiv(a, signedDivisor(a, b), UP);
      });
  binary<arith::FloorDivSIOp, index::FloorDivSOp>(
      table, [](Integer a, Integer b) {
        return RoundingSDiv(a, signedDivisor(a, b), DOWN);
      });
}

} // namespace

void addIntegerOps(OpTable &table) {
  using namespace arith;
  addDivisions(table);
  binary<AddIOp, index::AddOp>(table, std::plus());
  binary<SubIOp, index::SubOp>(table, std::minus());
  binary<MulIOp, index::MulOp>(table, std::multiplies());
  binary<AndIOp, index::AndOp>(table, std::bit_and());
  binary<OrIOp, index::OrOp>(table, std::bit_or());
  binary<XOrIOp, index::XOrOp>(table, std::bit_xor());
  binary<MaxSIOp, index::MaxSOp>(
      table, [](Integer a, Integer b) { return smax(a, b); });
  binary<MaxUIOp, index::MaxUOp>(
      table, [](Integer a, Integer b) { return umax(a, b); });
  binary<MinSIOp, index::MinSOp>(
      table, [](Integer a, Integer b) { return smin(a, b); });
  binary<MinUIOp, index::MinUOp>(
      table, [](Integer a, Integer b) { return umin(a, b); });
  binary<math::IPowIOp>(table,
                        [](Integer a, Integer b) { return power(a, b); });

  shift<ShLIOp, index::ShlOp>(table,
                              [](Integer a, Integer b) { return a.shl(b); });
  shift<ShRSIOp, index::ShrSOp>(table,
                                [](Integer a, Integer b) { return a.ashr(b); });
  shift<ShRUIOp, index::ShrUOp>(table,
                                [](Integer a, Integer b) { return a.lshr(b); });

  extended<AddUIExtendedOp>(table, [](Integer a, Integer b, unsigned width) {
    return a.zext(width) + b.zext(width);
  });
  extended<MulUIExtendedOp>(table, [](Integer a, Integer b, unsigned width) {
    return a.zext(width) * b.zext(width);
  });
  extended<MulSIExtendedOp>(table, [](Integer a, Integer b, unsigned width) {
    return a.sext(width) * b.sext(width);
  });

  unary<ExtSIOp, TruncIOp, IndexCastOp, index::CastSOp>(
      table, [](Integer a, unsigned width) { return a.sextOrTrunc(width); });
  unary<ExtUIOp, IndexCastUIOp, index::CastUOp>(
      table, [](Integer a, unsigned width) { return a.zextOrTrunc(width); });
  unary<math::AbsIOp>(table, [](Integer a, unsigned) { return a.abs(); });
  unary<math::CtPopOp>(table, [](Integer a, unsigned width) {
    return APInt(width, a.popcount());
  });
  unary<math::CountLeadingZerosOp>(table, [](Integer a, unsigned width) {
    return APInt(width, a.countl_zero());
  });
  unary<math::CountTrailingZerosOp>(table, [](Integer a, unsigned width) {
    return APInt(width, a.countr_zero());
  });

  table.general<CmpIOp, index::CmpOp>([](Op op, In a, In b) {
    return Scalar::ofFlag(applyCmpPredicate(
        CmpIPredicate(op.variant), op.in.toInteger(a), op.in.toInteger(b)));
  });
}

} // namespace tw::interpreter
