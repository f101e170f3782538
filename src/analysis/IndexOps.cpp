#include "analysis/IndexOps.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace tw {
namespace {

using namespace arith;

Index readAffine(Operation *op, function_ref<Index(Value)> operand) {
  AffineMap map = op->getAttrOfType<AffineMapAttr>("map").getValue();
  SmallVector<Index> inputs = llvm::map_to_vector(op->getOperands(), operand);
  std::optional<Index> result;
  for (AffineExpr expr : map.getResults()) {
    Index next =
        toIndex(expr, inputs, ArrayRef(inputs).drop_front(map.getNumDims()));
    result = !result                        ? next
             : isa<affine::AffineMinOp>(op) ? min(*result, next)
                                            : max(*result, next);
  }
  return *result;
}

/// Simplifying takes for granted that nothing wraps around, as a hash of an
/// index does on purpose.
bool isModest(const Index &index) {
  constexpr uint64_t largest = uint64_t(1) << 31;
  bool isBounded = true;
  for (const Index::Term &term : index.terms()) {
    if (llvm::AbsoluteValue(term.coefficient) > largest ||
        term.atoms.size() > 3)
      return false;
    for (const auto &atom : term.atoms)
      isBounded &= atom->bounds.high != Bounds::infinity;
  }
  Bounds bounds = index.bounds();
  return llvm::AbsoluteValue(index.constantPart()) <= largest &&
         index.terms().size() <= 8 && nestingOf(index) <= 6 &&
         (!isBounded ||
          (bounds.low != -Bounds::infinity && bounds.high != Bounds::infinity));
}

/// An `Index` divides by positive numbers, and rounds down.
std::optional<Index> readDivision(Operation *op, const Index &a,
                                  const Index &b) {
  if (b.bounds().low < 1 ||
      (!isa<FloorDivSIOp, CeilDivSIOp>(op) && !provablyAtMost(0, a)))
    return std::nullopt;
  return isa<RemSIOp, RemUIOp>(op)           ? mod(a, b)
         : isa<CeilDivSIOp, CeilDivUIOp>(op) ? ceilDiv(a, b)
                                             : floorDiv(a, b);
}

Value emitAtom(ImplicitLocOpBuilder &b, const Atom &atom,
               function_ref<Value(const Index &)> part) {
  Value left = part(atom.left);
  if (atom.kind == Atom::Min)
    return MinSIOp::create(b, left, part(atom.right));
  if (atom.kind == Atom::Max)
    return MaxSIOp::create(b, left, part(atom.right));
  Value right = part(max(atom.right, 1));
  if (atom.left.bounds().low >= 0)
    return atom.kind == Atom::Mod ? Value(RemUIOp::create(b, left, right))
                                  : Value(DivUIOp::create(b, left, right));
  // Complementing a negative dividend makes the division round down.
  Value sign = ShRSIOp::create(b, left, part(63));
  Value quotient = XOrIOp::create(
      b, DivUIOp::create(b, XOrIOp::create(b, left, sign), right), sign);
  if (atom.kind == Atom::FloorDiv)
    return quotient;
  return SubIOp::create(b, left, MulIOp::create(b, quotient, right));
}

} // namespace

std::optional<Index> readIndexOp(Operation *op,
                                 function_ref<Index(Value)> operand) {
  if (isa<affine::AffineApplyOp, affine::AffineMinOp, affine::AffineMaxOp>(op))
    return readAffine(op, operand);
  if (!isa<AddIOp, SubIOp, MulIOp, MinSIOp, MaxSIOp, FloorDivSIOp, CeilDivSIOp,
           DivSIOp, DivUIOp, CeilDivUIOp, RemSIOp, RemUIOp>(op))
    return std::nullopt;
  Index a = operand(op->getOperand(0)), b = operand(op->getOperand(1));
  if (isa<AddIOp, SubIOp>(op))
    return isa<AddIOp>(op) ? a + b : a - b;
  if (!isModest(a) || !isModest(b))
    return std::nullopt;
  return isa<MulIOp>(op)    ? a * b
         : isa<MinSIOp>(op) ? min(a, b)
         : isa<MaxSIOp>(op) ? max(a, b)
                            : readDivision(op, a, b);
}

std::optional<std::pair<Value, unsigned>> readExtentOp(Operation *op) {
  if (!isa<tensor::DimOp, memref::DimOp>(op))
    return std::nullopt;
  auto type = cast<ShapedType>(op->getOperand(0).getType());
  std::optional<int64_t> dimension = getConstantIntValue(op->getOperand(1));
  if (!type.hasRank() || !dimension ||
      uint64_t(*dimension) >= uint64_t(type.getRank()))
    return std::nullopt;
  return std::pair<Value, unsigned>(op->getOperand(0), *dimension);
}

Value emitIndexOp(OpBuilder &builder, Location loc, const Index &index,
                  function_ref<Value(const Index &)> part) {
  ImplicitLocOpBuilder b(loc, builder);
  Index::Term last = index.terms().back();
  Index addend = index.constantPart() != 0 ? Index(index.constantPart())
                                           : index - Index::of(last);
  if (addend != 0) {
    Value first = part(index - addend);
    return AddIOp::create(b, first, part(addend));
  }
  if (last.coefficient == 1 && last.atoms.size() == 1)
    return emitAtom(b, *last.atoms[0], part);
  Value factor = part(Index::of({1, {last.atoms.pop_back_val()}}));
  return MulIOp::create(b, factor, part(Index::of(last)));
}

} // namespace tw
