#include "import/GraphSymbols.h"
#include "analysis/IndexOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "support/Diagnostics.h"

namespace tw {

Index GraphSymbols::symbol(Source source, int64_t typical) {
  auto [entry, isNew] =
      known.try_emplace({source.value, source.kind, source.dimension});
  if (isNew) {
    Bounds bounds;
    if (source.kind == Source::Extent)
      bounds.low = 0;
    sources.push_back(source);
    graph.symbols.push_back({0, typical});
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
  bool isBatch = dimension == 0 && type.getRank() > 2;
  return symbol({shaped, Source::Extent, dimension}, isBatch ? 2
                                                     : type.getRank() > 3
                                                         ? 64
                                                         : 1024);
}

Index GraphSymbols::of(OpFoldResult folded, int depth) {
  if (std::optional<int64_t> constant = getConstantIntValue(folded))
    return *constant;
  auto value = cast<Value>(folded);
  Operation *op = depth > 0 ? value.getDefiningOp() : nullptr;
  if (auto asked = op ? readExtentOp(op) : std::nullopt)
    return extentOf(asked->first, asked->second);
  auto operand = [&](Value input) { return of(input, depth - 1); };
  if (std::optional<Index> index = op ? readIndexOp(op, operand) : std::nullopt)
    return *index;
  return symbol({value, Source::Itself, 0}, 256);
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
            ? symbol({buffer, Source::Stride, i}, int64_t(1024) * (rank - i))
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
    return emitIndexOp(builder, loc, index, [&](const Index &part) {
      return materialize(builder, loc, part);
    });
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
