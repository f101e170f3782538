#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "script/EmitTile.h"

namespace tw {
namespace {

/// `index` as an expression of the loops alone, if it is one.
AffineExpr toAffine(const Index &index, MLIRContext *context) {
  AffineExpr sum = getAffineConstantExpr(0, context);
  for (const Index::Term &term : index.terms()) {
    const Atom &atom = *term.atoms.front();
    AffineExpr part;
    if (term.atoms.size() != 1)
      return {};
    if (atom.kind == Atom::Variable && atom.id >= 0)
      part = getAffineDimExpr(atom.id, context);
    else if (atom.kind == Atom::FloorDiv || atom.kind == Atom::Mod)
      part = atom.right.constant() ? toAffine(atom.left, context) : nullptr;
    if (!part)
      return {};
    if (atom.kind == Atom::FloorDiv)
      part = part.floorDiv(*atom.right.constant());
    else if (atom.kind == Atom::Mod)
      part = part % *atom.right.constant();
    sum = sum + part * term.coefficient;
  }
  return sum + index.constantPart();
}

/// An op's indexing, seen from inside one tile.
///
/// A map has no way to name the tile's offset or size. Where an index still
/// depends on them, the body reads that operand itself.
class LocalIndexing {
public:
  LocalIndexing(const Model &model, const Box &tile)
      : model(model), tile(tile), op(cast<linalg::LinalgOp>(model.op)),
        maps(op.getIndexingMapsArray()) {
    for (auto [loop, span] : llvm::enumerate(tile)) {
      Index local = Index::counter(loop, span.size);
      positions.push_back(runsBackwards(loop) ? span.end() - 1 - local
                                              : span.offset + local);
    }
    for (unsigned read = 0; read < model.operands.size(); ++read)
      rebase(read);
  }

  /// The indices of a read within its footprint, by the tile's own loops.
  SmallVector<Index> localIndices(unsigned read) const {
    SmallVector<Index> indices;
    for (auto [index, span] : llvm::zip_equal(
             model.node.reads[read].access.indices, model.readBox(read, tile)))
      indices.push_back(index.substitute([&](int loop) {
        return std::optional(positions[loop]);
      }) - span.offset);
    return indices;
  }

  const Model &model;
  const Box &tile;
  linalg::LinalgOp op;
  /// Per loop, the original's index by the tile's own.
  SmallVector<Index> positions;
  SmallVector<AffineMap> maps;
  /// The reads that the body must do.
  SmallVector<unsigned> gathered;

private:
  /// The body cannot write an output itself. So where an output is reversed in
  /// a tile of varying size, the loop is turned round instead.
  bool runsBackwards(int loop) const {
    if (tile[loop].size.constant() || model.node.whole[loop])
      return false;
    return llvm::any_of(model.node.writes, [&](const Access &write) {
      return llvm::any_of(write.indices, [&](const Index &index) {
        return index.coefficientOf(loop) == Index(-1);
      });
    });
  }

  void rebase(unsigned read) {
    AffineMap &map = maps[model.operands[read]->getOperandNumber()];
    SmallVector<AffineExpr> results(map.getResults());
    Box box = model.readBox(read, tile);
    bool isGathered = false;
    for (auto [dimension, local] : llvm::enumerate(localIndices(read))) {
      AffineExpr &result = results[dimension];
      // A loop that is an index alone takes its extent from the operand.
      std::optional<int> alone = local.asVariable();
      bool fits =
          !alone || (*alone >= 0 && box[dimension].size == tile[*alone].size);
      if (local == model.node.reads[read].access.indices[dimension] &&
          (fits || !isa<AffineDimExpr>(result)))
        continue;
      AffineExpr rebased = fits ? toAffine(local, op->getContext()) : nullptr;
      isGathered |= !rebased;
      if (rebased || !isa<AffineDimExpr>(result))
        result = rebased ? rebased : getAffineConstantExpr(0, op->getContext());
    }
    map = AffineMap::get(map.getNumDims(), 0, results, op->getContext());
    if (isGathered)
      gathered.push_back(read);
  }
};

/// Builds indices in an op's body, where the loops are `linalg.index` ops.
class BodyIndices {
public:
  explicit BodyIndices(IndexBuilder &outer) : builder(outer.nested()) {}

  Value value(const Index &index) {
    return builder.value(index.substitute([&](int id) -> std::optional<Index> {
      if (id < 0)
        return std::nullopt;
      auto [entry, isNew] = loops.try_emplace(id);
      if (isNew)
        entry->second =
            builder.symbols.of(builder.create<linalg::IndexOp>(id).getResult());
      return entry->second;
    }));
  }

private:
  IndexBuilder builder;
  std::map<int, Index> loops;
};

void rewriteBody(IndexBuilder &builder, const LocalIndexing &local,
                 linalg::LinalgOp copy, ArrayRef<Value> operands) {
  RewriterBase &rewriter = builder.rewriter;
  SmallVector<linalg::IndexOp> counters;
  copy->walk([&](linalg::IndexOp index) {
    if (index->getParentOfType<linalg::LinalgOp>() == copy)
      counters.push_back(index);
  });
  if (counters.empty() && local.gathered.empty())
    return;

  OpBuilder::InsertionGuard guard(rewriter);
  rewriter.setInsertionPointToStart(copy.getBlock());
  BodyIndices body(builder);
  for (linalg::IndexOp counter : counters)
    rewriter.replaceAllUsesWith(counter,
                                body.value(local.positions[counter.getDim()]));
  for (unsigned read : local.gathered) {
    SmallVector<Value> indices;
    for (const Index &index : local.localIndices(read))
      indices.push_back(body.value(index));
    Value source = operands[read], element;
    if (isa<TensorType>(source.getType()))
      element = builder.create<tensor::ExtractOp>(source, indices);
    else
      element = builder.create<memref::LoadOp>(source, indices);
    unsigned number = local.model.operands[read]->getOperandNumber();
    rewriter.replaceAllUsesWith(copy.getBlock()->getArgument(number), element);
  }
  for (linalg::IndexOp counter : counters)
    rewriter.eraseOp(counter);
}

} // namespace

bool canEmitTile(const Model &model, const Box &tile) {
  return !isa<linalg::LinalgOp>(model.op) ||
         llvm::none_of(LocalIndexing(model, tile).gathered, [&](unsigned read) {
           return model.node.reads[read].isInit;
         });
}

Tile emitStructuredTile(IndexBuilder &builder, const Model &model,
                        const Box &tile, ArrayRef<Value> operands) {
  RewriterBase &rewriter = builder.rewriter;
  LocalIndexing local(model, tile);
  linalg::LinalgOp op = local.op;
  SmallVector<Value> all(op->getOperands());
  for (auto [operand, value] : llvm::zip_equal(model.operands, operands))
    all[operand->getOperandNumber()] = value;
  ValueRange inputs = ValueRange(all).take_front(op.getNumDpsInputs());
  ValueRange outputs = ValueRange(all).drop_front(inputs.size());
  TypeRange types = op->getNumResults() ? TypeRange(outputs) : TypeRange();

  Operation *copy;
  // A named op's body is implied, so a change to it would not be printed.
  bool keepsBody =
      local.gathered.empty() &&
      (!op.hasIndexSemantics() ||
       isa<linalg::GenericOp, linalg::MapOp, linalg::ReduceOp>(op));
  if (keepsBody && local.maps == op.getIndexingMapsArray()) {
    copy = mlir::clone(rewriter, op.getOperation(), types, all);
  } else {
    auto generic = builder.create<linalg::GenericOp>(
        types, inputs, outputs, local.maps, op.getIteratorTypesArray());
    rewriter.cloneRegionBefore(op->getRegion(0), generic.getRegion(),
                               generic.getRegion().end());
    NamedAttrList attributes(op->getDiscardableAttrDictionary());
    attributes.erase(linalg::LinalgDialect::kMemoizedIndexingMapsAttrName);
    generic->setDiscardableAttrs(attributes);
    copy = generic;
  }
  rewriteBody(builder, local, cast<linalg::LinalgOp>(copy), operands);
  return {copy, copy->getResults()};
}

} // namespace tw
