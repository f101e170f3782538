#include "codegen/math/Real.h"
#include "codegen/Arithmetic.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/BuiltinOps.h"

namespace tw {
namespace {

using namespace arith;

const FloatFormat &formatOf(ArrayRef<Real> operands) {
  return *llvm::find_if(operands, [](Real x) { return x.format; })->format;
}

Value valueOf(Real x, const FloatFormat &format) {
  return x.format ? x.value
                  : splat(format.emitter, format.type,
                          FloatAttr::get(getElementTypeOrSelf(format.type),
                                         x.number));
}

Bits whole(int64_t number, const FloatFormat &format) {
  return {&format, splat(format.emitter, format.integers,
                         IntegerAttr::get(getElementTypeOrSelf(format.integers),
                                          number))};
}

template <typename Op, typename... Reals> Real apply(Reals... operands) {
  const FloatFormat &format = formatOf({operands...});
  return {format, format.emitter.create<Op>(valueOf(operands, format)...)};
}

template <typename Op, typename T> T combine(T a, T b) {
  return {a.format, a.format->emitter.template create<Op>(a.value, b.value)};
}

Mask compare(CmpFPredicate predicate, Real a, Real b) {
  const FloatFormat &format = formatOf({a, b});
  return {&format, format.emitter.create<CmpFOp>(predicate, valueOf(a, format),
                                                 valueOf(b, format))};
}

int widthOf(const FloatFormat &format) { return format.isDouble ? 64 : 32; }

/// The first half of the digits of `x`, and the rest.
Pair halves(Real x, const FloatFormat &format) {
  Real high =
      fromBits(bitsOf({format, valueOf(x, format)}) &
               whole(-(int64_t(2) << (format.fractionBits / 2)), format));
  return {high, x - high};
}

/// A function that applies the op `name` to one lane after another. It is cold,
/// so that its callers keep their values in registers.
LLVM::LLVMFuncOp laneByLane(ModuleOp module, StringRef name, Type type,
                            size_t arity) {
  auto vector = dyn_cast<VectorType>(type);
  Type element = getElementTypeOrSelf(type);
  int64_t lanes = vector ? vector.getNumElements() : 0;
  std::string symbol =
      (name + "." + Twine(lanes) + "." + Twine(storageBytes(element))).str();
  if (auto known = module.lookupSymbol<LLVM::LLVMFuncOp>(symbol))
    return known;

  auto b =
      ImplicitLocOpBuilder::atBlockBegin(module.getLoc(), module.getBody());
  auto function = LLVM::LLVMFuncOp::create(
      b, symbol,
      LLVM::LLVMFunctionType::get(type, SmallVector<Type>(arity, type)));
  function.setPassthroughAttr(b.getStrArrayAttr({"cold", "noinline"}));
  b.setInsertionPointToStart(function.addEntryBlock(b));
  auto call = [&](ValueRange operands) -> Value {
    return b.create(b.getLoc(), b.getStringAttr(name), operands, element)
        ->getResult(0);
  };
  Values arguments(function.getArguments());
  if (!vector) {
    LLVM::ReturnOp::create(b, call(arguments));
    return function;
  }
  auto number = [&](int64_t value) -> Value {
    return ConstantOp::create(b, b.getI64IntegerAttr(value));
  };
  auto loop =
      scf::ForOp::create(b, number(0), number(lanes), number(1), arguments[0]);
  LLVM::ReturnOp::create(b, loop.getResult(0));
  b.setInsertionPointToStart(loop.getBody());
  for (Value &argument : arguments)
    argument =
        LLVM::ExtractElementOp::create(b, argument, loop.getInductionVar());
  Value filled = LLVM::InsertElementOp::create(
      b, loop.getRegionIterArg(0), call(arguments), loop.getInductionVar());
  scf::YieldOp::create(b, filled);
  return function;
}

} // namespace

FloatFormat::FloatFormat(Emitter &emitter, Type type, bool hasFma)
    : emitter(emitter), type(type), hasFma(hasFma),
      isDouble(getElementTypeOrSelf(type).isF64()),
      fractionBits(isDouble ? 52 : 23), bias(isDouble ? 1023 : 127),
      rounding(std::ldexp(0.5, -fractionBits)) {
  integers = shapedLike(type, emitter.builder.getIntegerType(widthOf(*this)));
}

FloatFormat FloatFormat::widened() const {
  return {emitter, shapedLike(type, emitter.builder.getF64Type()), hasFma};
}

Real operator+(Real a, Real b) { return apply<AddFOp>(a, b); }
Real operator-(Real a, Real b) { return apply<SubFOp>(a, b); }
Real operator*(Real a, Real b) { return apply<MulFOp>(a, b); }
Real operator/(Real a, Real b) { return apply<DivFOp>(a, b); }
Real operator-(Real x) { return apply<NegFOp>(x); }
Real abs(Real x) { return apply<math::AbsFOp>(x); }
Real sqrt(Real x) { return apply<math::SqrtOp>(x); }
Real floor(Real x) { return apply<math::FloorOp>(x); }
Real withSignOf(Real size, Real sign) {
  return apply<math::CopySignOp>(size, sign);
}

Real multiplyAdd(Real a, Real b, Real c) {
  return formatOf({a, b}).hasFma ? apply<math::FmaOp>(a, b, c) : a * b + c;
}

Real polynomial(Real x, ArrayRef<double> coefficients) {
  Real sum = coefficients.back();
  for (double coefficient : llvm::reverse(coefficients.drop_back()))
    sum = multiplyAdd(sum, x, coefficient);
  return sum;
}

Real convert(Value value, const FloatFormat &format) {
  Emitter &e = format.emitter;
  if (!isa<FloatType>(getElementTypeOrSelf(value)))
    return {format, e.create<SIToFPOp>(format.type, value)};
  if (format.isDouble)
    return {format, e.create<ExtFOp>(format.type, value)};
  return {format, e.create<TruncFOp>(format.type, value)};
}

Mask operator<(Real a, Real b) { return compare(CmpFPredicate::OLT, a, b); }
Mask operator>(Real a, Real b) { return compare(CmpFPredicate::OGT, a, b); }
Mask operator>=(Real a, Real b) { return compare(CmpFPredicate::OGE, a, b); }
Mask operator==(Real a, Real b) { return compare(CmpFPredicate::OEQ, a, b); }
Mask operator&(Mask a, Mask b) { return combine<AndIOp>(a, b); }
Mask operator|(Mask a, Mask b) { return combine<OrIOp>(a, b); }
Mask operator!(Mask mask) {
  Emitter &e = mask.format->emitter;
  return combine<XOrIOp>(
      mask, {mask.format,
             splat(e, mask.value.getType(), e.builder.getBoolAttr(true))});
}

Real select(Mask mask, Real yes, Real no) {
  const FloatFormat &format = *mask.format;
  return {format, format.emitter.create<SelectOp>(
                      mask.value, valueOf(yes, format), valueOf(no, format))};
}

Real atMost(Real x, double high) { return select(x > high, high, x); }
Real atLeast(Real x, double low) { return select(x < low, low, x); }

Bits bitsOf(Real x) {
  return {x.format,
          x.format->emitter.create<BitcastOp>(x.format->integers, x.value)};
}
Bits bitsOf(double x, const FloatFormat &format) {
  return bitsOf({format, valueOf(x, format)});
}
Real fromBits(Bits bits) {
  const FloatFormat &format = *bits.format;
  return {format, format.emitter.create<BitcastOp>(format.type, bits.value)};
}
Bits operator+(Bits a, Bits b) { return combine<AddIOp>(a, b); }
Bits operator-(Bits a, Bits b) { return combine<SubIOp>(a, b); }
Bits operator&(Bits a, Bits b) { return combine<AndIOp>(a, b); }
Bits operator^(Bits a, Bits b) { return combine<XOrIOp>(a, b); }
Bits operator<<(Bits bits, int count) {
  return combine<ShLIOp>(bits, whole(count, *bits.format));
}
Bits operator>>(Bits bits, int count) {
  return combine<ShRUIOp>(bits, whole(count, *bits.format));
}

Mask hasBit(Bits bits, int number) {
  const FloatFormat &format = *bits.format;
  return {&format, format.emitter.create<CmpIOp>(
                       CmpIPredicate::slt,
                       (bits << (widthOf(format) - 1 - number)).value,
                       whole(0, format).value)};
}

Mask hasSign(Real x) { return hasBit(bitsOf(x), widthOf(*x.format) - 1); }

Real flipSign(Real x, Bits bits) {
  return fromBits(bitsOf(x) ^ (bits & bitsOf(-0.0, *x.format)));
}

Real numberFrom(Bits bits) {
  // Only AVX-512 converts integers of 64 bits.
  double base = std::ldexp(1, bits.format->fractionBits);
  return fromBits(bits ^ bitsOf(base, *bits.format)) - base;
}

Whole nearestWhole(Real x, double factor, int offset) {
  // Floats of this size are one apart.
  double shift = std::ldexp(1.5, x.format->fractionBits) + offset;
  Real shifted = multiplyAdd(x, factor, shift);
  return {shifted - shift, bitsOf(shifted)};
}

Pair exactProduct(Real a, Real b) {
  const FloatFormat &format = formatOf({a, b});
  Real product = a * b;
  if (format.hasFma)
    return {product, multiplyAdd(a, b, -product)};
  Pair x = halves(a, format), y = halves(b, format);
  return {product, x.high * y.high - product + x.high * y.low + x.low * y.high +
                       x.low * y.low};
}

Pair exactSum(Real large, Real small) {
  Real sum = large + small;
  return {sum, large - sum + small};
}

Pair operator*(Pair a, Pair b) {
  Pair product = exactProduct(a.high, b.high);
  return {product.high,
          multiplyAdd(a.high, b.low, multiplyAdd(a.low, b.high, product.low))};
}

Real cancellingMultiplyAdd(Real a, Real b, Real c) {
  if (formatOf({a, b}).hasFma)
    return multiplyAdd(a, b, c);
  Pair product = exactProduct(a, b);
  return c + product.high + product.low;
}

Real orFromLibm(Real usual, Mask isRare, StringRef name,
                ArrayRef<Real> operands) {
  const FloatFormat &format = *usual.format;
  Emitter &e = format.emitter;
  auto choice = e.create<scf::IfOp>(format.type, anyLane(e, isRare.value),
                                    /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(e.builder);
  e.builder.setInsertionPointToStart(choice.elseBlock());
  e.create<scf::YieldOp>(usual.value);
  e.builder.setInsertionPointToStart(choice.thenBlock());
  auto call = e.create<LLVM::CallOp>(
      laneByLane(choice->getParentOfType<ModuleOp>(), name, format.type,
                 operands.size()),
      llvm::map_to_vector(operands, [](Real x) { return x.value; }));
  e.create<scf::YieldOp>(
      select(isRare, {format, call.getResult()}, usual).value);
  return {format, choice.getResult(0)};
}

} // namespace tw
