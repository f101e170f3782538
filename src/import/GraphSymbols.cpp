#include "import/GraphSymbols.h"
#include "analysis/IndexOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "support/Diagnostics.h"

namespace tw {

Index GraphSymbols::symbol(Source source, Symbol guess, Bounds bounds) {
  auto [entry, isNew] =
      known.try_emplace({source.value, source.kind, source.dimension});
  if (isNew) {
    sources.push_back(source);
    graph.symbols.push_back(guess);
    entry->second = Index::variable(-int(sources.size()), bounds);
  }
  return entry->second;
}

Index GraphSymbols::extentOf(Value shaped, unsigned dimension) {
  auto type = cast<ShapedType>(shaped.getType());
  if (!type.isDynamicDim(dimension))
    return type.getDimSize(dimension);
  if (auto shape = modelledShape(shaped))
    return (*shape)[dimension];
  if (auto view = shaped.getDefiningOp<memref::SubViewOp>())
    if (view.getSourceType().getRank() == type.getRank())
      return of(view.getMixedSizes()[dimension]);
  if (auto allocation = shaped.getDefiningOp<memref::AllocOp>())
    return of(allocation.getMixedSizes()[dimension]);
  // An earlier graph's result.
  if (auto result = shaped.getDefiningOp<bufferization::ToTensorOp>();
      result && result.getBuffer().getDefiningOp<memref::AllocOp>())
    return extentOf(result.getBuffer(), dimension);

  Extent leader = facts.leaderOf({shaped, dimension});
  Bounds bounds = facts.boundsOf(leader);
  if (bounds.low == bounds.high)
    return bounds.low;
  Symbol guess{0, facts.likelySizes(leader)};
  if (auto argument = dyn_cast<BlockArgument>(leader.first);
      argument && isa<func::FuncOp>(argument.getOwner()->getParentOp()))
    guess.origin = {argument.getArgNumber(), leader.second};
  return symbol({leader.first, Source::Extent, leader.second}, guess, bounds);
}

Index GraphSymbols::of(OpFoldResult folded, int depth) {
  // Larger ones would grow without end where they are used twice.
  constexpr size_t mostVariables = 48;
  if (std::optional<int64_t> constant = getConstantIntValue(folded))
    return *constant;
  auto value = cast<Value>(folded);
  if (auto found = integers.find(value); found != integers.end())
    return found->second;
  std::optional<Index> index;
  if (Operation *op = depth > 0 ? value.getDefiningOp() : nullptr) {
    auto asked = readExtentOp(op);
    index = asked ? extentOf(asked->first, asked->second)
                  : readIndexOp(
                        op, [&](Value input) { return of(input, depth - 1); });
  }
  size_t variables = 0;
  if (index)
    index->forEachVariable([&](int) { ++variables; });
  if (!index || variables > mostVariables)
    index = symbol({value, Source::Itself, 0}, {0, {16, 256, 2048}},
                   index ? index->bounds() : Bounds());
  return integers[value] = *index;
}

SmallVector<Index, 4> GraphSymbols::of(ArrayRef<OpFoldResult> values) {
  return llvm::map_to_vector<4>(values,
                                [&](OpFoldResult value) { return of(value); });
}

SmallVector<Index, 4> GraphSymbols::shapeOf(Value shaped) {
  SmallVector<Index, 4> shape;
  for (int64_t i = 0; i < cast<ShapedType>(shaped.getType()).getRank(); ++i)
    shape.push_back(extentOf(shaped, i));
  return shape;
}

SmallVector<Index, 4> GraphSymbols::stridesOf(Value buffer) {
  auto type = cast<MemRefType>(buffer.getType());
  if (type.getLayout().isIdentity())
    return Layout::rowMajor(shapeOf(buffer)).strides;
  unsigned rank = type.getRank();
  SmallVector<int64_t> fixed = type.getStridesAndOffset().first;
  SmallVector<Index, 4> strides;
  for (unsigned i = 0; i < rank; ++i)
    strides.push_back(
        ShapedType::isDynamic(fixed[i])
            ? symbol(
                  {buffer, Source::Stride, i},
                  {0, {512 * (rank - i), 1024 * (rank - i), 2048 * (rank - i)}})
            : Index(fixed[i]));
  return strides;
}

Index GraphSymbols::resolve(const Index &index) const {
  if (bindings.empty())
    return index;
  return index.substitute([&](int id) -> std::optional<Index> {
    auto binding = bindings.find(id);
    if (binding == bindings.end())
      return std::nullopt;
    return resolve(binding->second);
  });
}

void GraphSymbols::addCheck(const Index &a, const Index &b, bool equal,
                            Operation *op) {
  for (const Check &check : checks)
    if (check.a == a && check.b == b && check.equal == equal)
      return;
  checks.push_back(
      {a, b, equal, op->getLoc(),
       ("the extents of '" + op->getName().getStringRef() + "' disagree")
           .str()});
}

void GraphSymbols::requireEqual(const Index &first, const Index &second,
                                Operation *op) {
  Index a = resolve(first), b = resolve(second);
  if (a == b)
    return;
  addCheck(a, b, /*equal=*/true, op);
  if (std::optional<int> id = b.asVariable(); id && !a.uses(*id))
    bindings[*id] = a;
  else if (std::optional<int> id = a.asVariable(); id && !b.uses(*id))
    bindings[*id] = b;
}

void GraphSymbols::requireAtMost(const Index &first, const Index &second,
                                 Operation *op) {
  Index a = resolve(first), b = resolve(second);
  if (!provablyAtMost(a, b))
    addCheck(a, b, /*equal=*/false, op);
}

Value GraphSymbols::materialize(OpBuilder &builder, Location loc,
                                const Index &index) const {
  if (std::optional<int64_t> constant = index.constant())
    return arith::ConstantIndexOp::create(builder, loc, *constant);
  std::optional<int> id = index.asVariable();
  if (!id)
    return integers
        .try_emplace(emitIndexOp(builder, loc, index,
                                 [&](const Index &part) {
                                   return materialize(builder, loc, part);
                                 }),
                     index)
        .first->first;
  auto [value, kind, dimension] = sources[-1 - *id];
  if (kind == Source::Itself)
    return value;
  if (kind == Source::Stride)
    return memref::ExtractStridedMetadataOp::create(builder, loc, value)
        .getStrides()[dimension];
  if (isa<TensorType>(value.getType()))
    return tensor::DimOp::create(builder, loc, value, dimension);
  return memref::DimOp::create(builder, loc, value, dimension);
}

void GraphSymbols::emitChecks(OpBuilder &builder) const {
  for (const Check &check : checks) {
    Value a = materialize(builder, check.loc, check.a);
    Value b = materialize(builder, check.loc, check.b);
    Value holds = arith::CmpIOp::create(builder, check.loc,
                                        check.equal ? arith::CmpIPredicate::eq
                                                    : arith::CmpIPredicate::sle,
                                        a, b);
    cf::AssertOp::create(builder, check.loc, holds, check.message);
  }
}

} // namespace tw
