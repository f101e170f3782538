#include "mlir/Conversion/ComplexToStandard/ComplexToStandard.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "prepare/Expand.h"
#include "support/Types.h"

namespace tw {
namespace {

Value expand(OpBuilder &builder, complex::BitcastOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), builder);
  auto lanesOf = [](Type type) {
    auto pair = dyn_cast<ComplexType>(type);
    return VectorType::get(pair ? 2 : 1, pair ? pair.getElementType() : type);
  };
  SmallVector<Value> parts = {op.getOperand()};
  Type from = parts[0].getType(), to = op.getType();
  if (isa<ComplexType>(from))
    parts = {complex::ReOp::create(b, parts[0]),
             complex::ImOp::create(b, parts[0])};
  Value lanes = vector::FromElementsOp::create(b, lanesOf(from), parts);
  lanes = vector::BitCastOp::create(b, lanesOf(to), lanes);
  Value first = vector::ExtractOp::create(b, lanes, 0);
  if (!isa<ComplexType>(to))
    return first;
  return complex::CreateOp::create(b, to, first,
                                   vector::ExtractOp::create(b, lanes, 1));
}

/// Upstream lowers these only for vectors of one dimension.
template <typename Op>
  requires llvm::is_one_of<Op, math::AbsIOp, math::CountLeadingZerosOp,
                           math::CountTrailingZerosOp>::value
Value expand(OpBuilder &builder, Op op) {
  auto type = dyn_cast<VectorType>(op.getType());
  if (!type || type.getRank() == 1)
    return nullptr;
  ImplicitLocOpBuilder b(op.getLoc(), builder);
  Value row = vector::ShapeCastOp::create(
      b, VectorType::get(type.getNumElements(), type.getElementType()),
      op.getOperand());
  return vector::ShapeCastOp::create(b, type, Op::create(b, row));
}

/// Upstream subtracts two exponentials, which loses a small imaginary part.
template <typename Op>
  requires llvm::is_one_of<Op, complex::SinOp, complex::CosOp>::value
Value expand(OpBuilder &builder, Op op) {
  ImplicitLocOpBuilder b(op.getLoc(), builder);
  Value x = complex::ReOp::create(b, op.getComplex()),
        y = complex::ImOp::create(b, op.getComplex());
  Value own = math::SinOp::create(b, x), slope = math::CosOp::create(b, x);
  if (isa<complex::CosOp>(op))
    slope = arith::NegFOp::create(b, std::exchange(own, slope));
  Value real = arith::MulFOp::create(b, own, math::CoshOp::create(b, y));
  return complex::CreateOp::create(
      b, op.getType(), real,
      arith::MulFOp::create(b, slope, math::SinhOp::create(b, y)));
}

/// Upstream's routine is for integer types only.
Value expand(OpBuilder &builder, math::IPowIOp op) {
  if (!getElementTypeOrSelf(op.getType()).isIndex())
    return nullptr;
  ImplicitLocOpBuilder b(op.getLoc(), builder);
  Type word = shapedLike(op.getType(), b.getI64Type());
  Value base = arith::IndexCastOp::create(b, word, op.getLhs());
  Value exponent = arith::IndexCastOp::create(b, word, op.getRhs());
  return arith::IndexCastOp::create(b, op.getType(),
                                    math::IPowIOp::create(b, base, exponent));
}

Value floatLike(ImplicitLocOpBuilder &b, Value like, double value) {
  return arith::ConstantOp::create(
      b, inEveryLane(like.getType(),
                     b.getFloatAttr(getElementTypeOrSelf(like), value)));
}

/// A stage's op has one result.
Value expand(OpBuilder &builder, math::SincosOp op) {
  op.getCos().replaceAllUsesWith(
      math::CosOp::create(builder, op.getLoc(), op.getOperand()));
  return math::SinOp::create(builder, op.getLoc(), op.getOperand());
}

Value expand(OpBuilder &builder, math::ClampFOp op) {
  Value capped = arith::MinimumFOp::create(builder, op.getLoc(), op.getValue(),
                                           op.getMax());
  return arith::MaximumFOp::create(builder, op.getLoc(), capped, op.getMin());
}

Value expand(OpBuilder &builder, math::IsNormalOp op) {
  using namespace arith;
  ImplicitLocOpBuilder b(op.getLoc(), builder);
  Value size = math::AbsFOp::create(b, op.getOperand());
  auto type = cast<FloatType>(getElementTypeOrSelf(size));
  Value least =
      floatLike(b, size,
                APFloat::getSmallestNormalized(type.getFloatSemantics())
                    .convertToDouble());
  Value isLarge = CmpFOp::create(b, CmpFPredicate::OGE, size, least);
  return AndIOp::create(b, isLarge,
                        CmpFOp::create(b, CmpFPredicate::OLT, size,
                                       floatLike(b, size, INFINITY)));
}

/// LLVM takes a rounding mode as a promise about the CPU's state, and rounds to
/// nearest. The wanted result is that one or its neighbour, whose bits differ
/// by one.
Value expand(OpBuilder &builder, arith::TruncFOp op) {
  using namespace arith;
  using enum CmpFPredicate;
  if (!op.getRoundingmode())
    return nullptr;
  ImplicitLocOpBuilder b(op.getLoc(), builder);
  Value x = op.getIn(), nearest = TruncFOp::create(b, op.getType(), x);
  Type word =
      b.getIntegerType(getElementTypeOrSelf(nearest).getIntOrFloatBitWidth());

  Value size = math::AbsFOp::create(b, x);
  auto sizeOf = [&](Value narrow) -> Value {
    return math::AbsFOp::create(b, ExtFOp::create(b, x.getType(), narrow));
  };
  auto stepIf = [&](CmpFPredicate relation, int64_t step) -> Value {
    Value applies = CmpFOp::create(b, relation, sizeOf(nearest), size);
    Value bits = BitcastOp::create(b, shapedLike(x.getType(), word), nearest);
    Value next = AddIOp::create(
        b, bits,
        ConstantOp::create(
            b, inEveryLane(bits.getType(), b.getIntegerAttr(word, step))));
    return BitcastOp::create(b, op.getType(),
                             SelectOp::create(b, applies, next, bits));
  };
  Value inner = stepIf(OGT, -1), outer = stepIf(OLT, 1);
  Value zero = floatLike(b, x, 0);
  switch (*op.getRoundingmode()) {
  case arith::RoundingMode::to_nearest_even:
    return nearest;
  case arith::RoundingMode::toward_zero:
    return inner;
  case arith::RoundingMode::upward:
    return SelectOp::create(b, CmpFOp::create(b, OGT, x, zero), outer, inner);
  case arith::RoundingMode::downward:
    return SelectOp::create(b, CmpFOp::create(b, OLT, x, zero), outer, inner);
  case arith::RoundingMode::to_nearest_away:
    Value below = SubFOp::create(b, size, sizeOf(inner));
    Value above = SubFOp::create(b, sizeOf(outer), size);
    return SelectOp::create(b, CmpFOp::create(b, OEQ, below, above), outer,
                            nearest);
  }
  llvm_unreachable("unknown rounding mode");
}

arith::AtomicRMWKind kindOf(vector::CombiningKind kind, bool isFloat) {
  // The names agree but for their last letters.
  std::string name = stringifyEnum(kind).str();
  for (const std::string &spelling :
       {name, name + (isFloat ? "f" : "i"), name.substr(0, name.size() - 1)})
    if (auto found = arith::symbolizeAtomicRMWKind(spelling))
      return *found;
  llvm_unreachable("unknown kind of reduction");
}

/// Upstream's folds lose the mask of a reduction over one lane. Here the idle
/// lanes hold what changes nothing.
Value expand(OpBuilder &builder, vector::MaskOp op) {
  Operation *inner = op.getMaskableOp();
  if (!isa_and_nonnull<vector::ReductionOp, vector::MultiDimReductionOp>(
          inner) ||
      op.hasPassthru())
    return nullptr;
  ImplicitLocOpBuilder b(op.getLoc(), builder);
  Value lanes = inner->getOperand(0);
  Type element = getElementTypeOrSelf(lanes);
  if (element.isIndex())
    return nullptr;
  auto kind =
      inner->getAttrOfType<vector::CombiningKindAttr>("kind").getValue();
  TypedAttr identity = arith::getIdentityValueAttr(
      kindOf(kind, isa<FloatType>(element)), element, b, op.getLoc());
  Value idle =
      arith::ConstantOp::create(b, inEveryLane(lanes.getType(), identity));
  inner->setOperand(0, arith::SelectOp::create(b, op.getMask(), lanes, idle));
  return b.clone(*inner)->getResult(0);
}

/// Leaves only ops that make complex numbers and take them apart.
LogicalResult lowerComplex(ModuleOp module) {
  MLIRContext *context = module.getContext();
  auto isComplex = [](Operation *op) {
    return isa_and_nonnull<complex::ComplexDialect>(op->getDialect());
  };
  // A named op's body must stay as it is.
  IRRewriter rewriter(context);
  module.walk([&](linalg::LinalgOp op) {
    rewriter.setInsertionPoint(op);
    if (llvm::any_of(llvm::make_pointer_range(*op.getBlock()), isComplex))
      (void)linalg::generalizeNamedOp(rewriter, op);
  });
  SmallVector<Operation *> ops;
  module.walk([&](Operation *op) {
    if (isComplex(op))
      ops.push_back(op);
  });
  if (ops.empty())
    return success();
  RewritePatternSet patterns(context);
  populateComplexToStandardConversionPatterns(patterns);
  ConversionTarget target(*context);
  target.addLegalDialect<arith::ArithDialect, math::MathDialect>();
  target.addLegalOp<complex::CreateOp, complex::ImOp, complex::ReOp>();
  return applyPartialConversion(ops, target, std::move(patterns));
}

} // namespace

LogicalResult expandArithmetic(ModuleOp module) {
  using namespace math;
  auto visit = [](OpBuilder &builder, auto op) { return expand(builder, op); };
  // Complex functions become real ones, some of which are expanded next.
  replaceEach<complex::BitcastOp, complex::CosOp, complex::SinOp>(module,
                                                                  visit);
  if (failed(lowerComplex(module)))
    return failure();
  replaceEach<arith::TruncFOp, vector::MaskOp, AbsIOp, ClampFOp,
              CountLeadingZerosOp, CountTrailingZerosOp, IPowIOp, IsNormalOp,
              SincosOp>(module, visit);
  return success();
}

} // namespace tw
