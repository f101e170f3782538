#include "script/IndexBuilder.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace tw {
namespace {

unsigned positionIn(SmallVectorImpl<Value> &values, Value value) {
  if (!llvm::is_contained(values, value))
    values.push_back(value);
  return llvm::find(values, value) - values.begin();
}

/// Divides `term` by `step`, if it is a multiple as written.
bool divide(Index::Term &term, const Index &step) {
  if (!step.constant() && (step.terms().size() != 1 || step.constantPart()))
    return false;
  Index::Term divisor =
      step.constant() ? Index::Term{*step.constant()} : step.terms().front();
  if (divisor.coefficient <= 0 || term.coefficient % divisor.coefficient != 0)
    return false;
  Index::Term quotient{term.coefficient / divisor.coefficient, term.atoms};
  for (const auto &atom : divisor.atoms) {
    auto *match = llvm::find_if(quotient.atoms, [&](const auto &other) {
      return Index::of({1, {other}}) == Index::of({1, {atom}});
    });
    if (match == quotient.atoms.end())
      return false;
    quotient.atoms.erase(match);
  }
  term = std::move(quotient);
  return true;
}

} // namespace

RankedTensorType tensorType(ArrayRef<Index> shape, Type element) {
  SmallVector<int64_t> extents;
  for (const Index &extent : shape)
    extents.push_back(extent.constant().value_or(ShapedType::kDynamic));
  return RankedTensorType::get(extents, element);
}

IndexBuilder IndexBuilder::nested() const {
  IndexBuilder inner(rewriter, location, symbols);
  inner.enclosing = this;
  inner.lastAbbreviation = lastAbbreviation;
  return inner;
}

bool IndexBuilder::isVisible(Value value) const {
  Block *block = rewriter.getInsertionBlock();
  Block::iterator point = rewriter.getInsertionPoint();
  while (block && block != value.getParentBlock()) {
    point = block->getParentOp()->getIterator();
    block = block->getParentOp()->getBlock();
  }
  Operation *definition = value.getDefiningOp();
  return block && (!definition || point == block->end() ||
                   definition->isBeforeInBlock(&*point));
}

Value IndexBuilder::value(const Index &index) {
  for (const IndexBuilder *scope = this; scope; scope = scope->enclosing)
    if (auto known = scope->built.find(index); known != scope->built.end())
      return known->second;
  Value result = symbols.originOf(index);
  if (!result || !isVisible(result))
    result = build(index);
  return built[index] = result;
}

Value IndexBuilder::build(const Index &index) {
  if (std::optional<int64_t> constant = index.constant())
    return create<arith::ConstantIndexOp>(*constant);
  if (std::optional<int> id = index.asVariable();
      id && symbols.meaning(*id).kind != Symbols::Meaning::Trip)
    return variable(*id);
  if (const Atom *atom = asAtom(index, Atom::Min))
    return affineOp<affine::AffineMinOp>({atom->left, atom->right});
  if (const Atom *atom = asAtom(index, Atom::Max))
    return affineOp<affine::AffineMaxOp>({atom->left, atom->right});
  return affineOp<affine::AffineApplyOp>(index);
}

Value IndexBuilder::variable(int id) {
  const Symbols::Meaning &meaning = symbols.meaning(id);
  if (meaning.kind == Symbols::Meaning::Scalar)
    return meaning.value;
  if (meaning.kind == Symbols::Meaning::Extent) {
    Value axis = value(meaning.dimension);
    if (isa<TensorType>(meaning.value.getType()))
      return create<tensor::DimOp>(meaning.value, axis);
    return create<memref::DimOp>(meaning.value, axis);
  }
  // Each is defined by earlier ones. Building those first keeps the stack flat
  // however long the chain is.
  while (lastAbbreviation > id + 1)
    if (symbols.meaning(--lastAbbreviation).kind == meaning.kind)
      value(Index::variable(lastAbbreviation));
  return value(meaning.definition);
}

AffineExpr IndexBuilder::symbol(Value value, Operands &operands) {
  // The verifier refuses an `affine.for`'s own variable as a symbol.
  if (affine::isValidDim(value) && !affine::isValidSymbol(value))
    value = create<arith::AddIOp>(value, this->value(0));
  return rewriter.getAffineSymbolExpr(positionIn(operands.symbols, value));
}

AffineExpr IndexBuilder::distance(const Symbols::Meaning &loop,
                                  Operands &operands) {
  AffineExpr induction =
      rewriter.getAffineDimExpr(positionIn(operands.dimensions, loop.value));
  return induction - expression(loop.start, operands);
}

AffineExpr IndexBuilder::factor(const Index::Term &lone, Operands &operands) {
  const Atom &atom = *lone.atoms.front();
  Index index = Index::of(lone);
  if (atom.kind == Atom::Variable &&
      symbols.meaning(atom.id).kind == Symbols::Meaning::Trip) {
    const Symbols::Meaning &loop = symbols.meaning(atom.id);
    AffineExpr travelled = distance(loop, operands);
    return travelled.floorDiv(loop.step.constant()
                                  ? expression(loop.step, operands)
                                  : symbol(value(loop.step), operands));
  }
  if (atom.kind != Atom::FloorDiv && atom.kind != Atom::Mod)
    return symbol(value(index), operands);
  AffineExpr dividend = expression(atom.left, operands);
  // Like `Index`, this divides by one where an extent is zero.
  AffineExpr divisor = atom.right.constant()
                           ? expression(atom.right, operands)
                           : symbol(value(max(atom.right, 1)), operands);
  return atom.kind == Atom::Mod ? dividend % divisor
                                : dividend.floorDiv(divisor);
}

AffineExpr IndexBuilder::expression(Index::Term term, Operands &operands) {
  AffineExpr result = rewriter.getAffineConstantExpr(1);
  // A counter times its loop's step is the induction variable.
  for (auto [position, atom] : llvm::enumerate(term.atoms)) {
    if (atom->kind != Atom::Variable ||
        symbols.meaning(atom->id).kind != Symbols::Meaning::Trip)
      continue;
    const Symbols::Meaning &loop = symbols.meaning(atom->id);
    Index::Term rest = term;
    rest.atoms.erase(rest.atoms.begin() + position);
    if (!divide(rest, loop.step))
      continue;
    result = distance(loop, operands);
    term = std::move(rest);
    break;
  }
  for (const auto &atom : term.atoms) {
    AffineExpr next = result.isSymbolicOrConstant()
                          ? factor({1, {atom}}, operands)
                          : symbol(value(Index::of({1, {atom}})), operands);
    result = result * next;
  }
  return result * term.coefficient;
}

AffineExpr IndexBuilder::expression(const Index &index, Operands &operands) {
  AffineExpr sum = rewriter.getAffineConstantExpr(0);
  for (const Index::Term &term : index.terms())
    sum = sum + expression(term, operands);
  return sum + index.constantPart();
}

template <typename OpType>
Value IndexBuilder::affineOp(ArrayRef<Index> results) {
  Operands operands;
  SmallVector<AffineExpr> expressions;
  for (const Index &result : results)
    expressions.push_back(expression(result, operands));
  auto map = AffineMap::get(operands.dimensions.size(), operands.symbols.size(),
                            expressions, rewriter.getContext());
  if (map.isIdentity() && operands.symbols.empty() && results.size() == 1)
    return operands.dimensions.front();
  operands.dimensions.append(operands.symbols);
  return create<OpType>(map, operands.dimensions);
}

OpFoldResult IndexBuilder::folded(const Index &index) {
  if (std::optional<int64_t> constant = index.constant())
    return rewriter.getIndexAttr(*constant);
  return value(index);
}

SmallVector<OpFoldResult> IndexBuilder::folded(ArrayRef<Index> indices) {
  return llvm::map_to_vector(indices,
                             [&](const Index &index) { return folded(index); });
}

IndexBuilder::Slice IndexBuilder::folded(const Box &box, Value whole) {
  Slice slice;
  for (auto [dimension, span] : llvm::enumerate(box)) {
    // The verifier refuses a static offset at the end, even of an empty slice.
    bool isAtEnd =
        whole &&
        span.offset ==
            llvm::cast<ShapedType>(whole.getType()).getDimSize(dimension);
    slice.offsets.push_back(isAtEnd ? value(span.offset) : folded(span.offset));
    slice.sizes.push_back(folded(span.size));
    slice.strides.push_back(rewriter.getIndexAttr(1));
  }
  return slice;
}

Value IndexBuilder::slice(Value source, const Box &box) {
  auto [offsets, sizes, strides] = folded(box, source);
  if (isa<TensorType>(source.getType()))
    return create<tensor::ExtractSliceOp>(source, offsets, sizes, strides);
  return create<memref::SubViewOp>(source, offsets, sizes, strides);
}

Value IndexBuilder::narrow(Value tensor, const Box &held, const Box &wanted) {
  if (held != wanted && symbols.abbreviate(held) != symbols.abbreviate(wanted))
    return slice(tensor, relativeTo(wanted, held));
  auto type = llvm::cast<RankedTensorType>(tensor.getType());
  return cast(
      tensor,
      type.clone(
          tensorType(sizesOf(wanted), type.getElementType()).getShape()));
}

Value IndexBuilder::insert(Value tile, Value destination, const Box &box) {
  auto [offsets, sizes, strides] = folded(box, destination);
  return create<tensor::InsertSliceOp>(tile, destination, offsets, sizes,
                                       strides);
}

Value IndexBuilder::empty(ArrayRef<Index> shape, Type element) {
  return create<tensor::EmptyOp>(folded(shape), element);
}

Value IndexBuilder::cast(Value tensor, Type type) {
  return tensor.getType() == type ? tensor
                                  : create<tensor::CastOp>(type, tensor);
}

} // namespace tw
