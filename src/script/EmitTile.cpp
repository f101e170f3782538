#include "script/EmitTile.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/TypeSwitch.h"

namespace tw {
namespace {

/// A slice's type shows an inner tile that is a constant value, and the op must
/// then spell it as a constant too.
template <typename OpType> void fixKnownBlocks(OpType op, Value packed) {
  SmallVector<OpFoldResult> blocks = op.getMixedTiles();
  for (auto [block, extent] :
       llvm::zip_equal(blocks, cast<ShapedType>(packed.getType())
                                   .getShape()
                                   .take_back(blocks.size())))
    if (ShapedType::isStatic(extent))
      block = getAsIndexOpFoldResult(op.getContext(), extent);
  auto [fixed, dynamic] = decomposeMixedValues(blocks);
  op.setStaticInnerTiles(fixed);
  op.getInnerTilesMutable().assign(dynamic);
}

class TileEmitter {
public:
  TileEmitter(IndexBuilder &builder, const Model &model, const Box &tile,
              ArrayRef<Value> operands)
      : builder(builder), rewriter(builder.rewriter), model(model), tile(tile),
        operands(operands), written(model.writeBox(0, tile)),
        type(tensorType(sizesOf(written),
                        getElementTypeOrSelf(model.outputs[0].value))) {}

  Tile run() {
    return llvm::TypeSwitch<Operation *, Tile>(model.op)
        .Case<tensor::PadOp, tensor::ConcatOp, tensor::CastOp,
              tensor::ExtractSliceOp, tensor::ExpandShapeOp,
              tensor::CollapseShapeOp, linalg::UnPackOp,
              linalg::WinogradInputTransformOp>(
            [&](auto op) { return emit(op); })
        .Default([&](Operation *) { return cloned(operands); });
  }

private:
  Tile cloned(ArrayRef<Value> values) {
    Operation *copy = rewriter.clone(*model.op);
    rewriter.modifyOpInPlace(copy, [&] {
      for (auto [operand, value] : llvm::zip_equal(model.operands, values))
        copy->setOperand(operand->getOperandNumber(), value);
      for (Value result : copy->getResults())
        result.setType(values.back().getType());
      if (auto pack = dyn_cast<linalg::PackOp>(copy))
        fixKnownBlocks(pack, pack.getDest());
      if (auto unpack = dyn_cast<linalg::UnPackOp>(copy))
        fixKnownBlocks(unpack, unpack.getSource());
    });
    return {copy, copy->getResults()};
  }

  Tile finish(Value value) {
    value.getDefiningOp()->setDiscardableAttrs(
        model.op->getDiscardableAttrDictionary());
    return {value.getDefiningOp(), {builder.cast(value, type)}};
  }

  /// Where an operand that is placed inside the result meets the tile.
  struct Overlap {
    /// In the tile's coordinates. Right only when it is not empty.
    Box box;
    bool isAlwaysEmpty = false;
    /// Null if it never is.
    Value isEmpty;
  };

  Overlap overlapOf(unsigned read) {
    Access unclamped = model.node.reads[read].access;
    unclamped.clamped = false;
    Box wanted = footprint(unclamped, tile), held = model.readBox(read, tile);
    Overlap overlap{relativeTo(held, wanted)};
    for (auto [span, nearest, extent] :
         llvm::zip_equal(wanted, held, unclamped.shape)) {
      Index size = min(span.end(), extent) - max(span.offset, 0);
      overlap.isAlwaysEmpty |= size.bounds().high <= 0;
      if (span == nearest || size.bounds().low > 0)
        continue;
      Value none = builder.create<arith::CmpIOp>(
          arith::CmpIPredicate::sle, builder.value(size), builder.value(0));
      overlap.isEmpty =
          overlap.isEmpty ? builder.create<arith::OrIOp>(overlap.isEmpty, none)
                          : none;
    }
    return overlap;
  }

  /// The branches must build no indices: later ops could not see them.
  Value choose(Value condition, function_ref<Value()> whenTrue,
               function_ref<Value()> otherwise) {
    if (!condition)
      return otherwise();
    auto yield = [](function_ref<Value()> make) {
      return [make](OpBuilder &inner, Location at) {
        scf::YieldOp::create(inner, at, make());
      };
    };
    return builder
        .create<scf::IfOp>(condition, yield(whenTrue), yield(otherwise))
        .getResult(0);
  }

  /// Gives `region` the pad's body, which still sees positions in the whole.
  void copyPadding(tensor::PadOp op, Region &region,
                   ArrayRef<OpFoldResult> offsets) {
    OpBuilder::InsertionGuard guard(rewriter);
    Block &body = op.getRegion().front();
    Block *block = rewriter.createBlock(
        &region, {}, body.getArgumentTypes(),
        SmallVector<Location>(body.getNumArguments(), builder.location));
    IRMapping mapping;
    for (auto [whole, local, offset] :
         llvm::zip_equal(body.getArguments(), block->getArguments(), offsets))
      if (!whole.use_empty())
        mapping.map(whole, builder.create<arith::AddIOp>(
                               local, getValueOrCreateConstantIndexOp(
                                          rewriter, builder.location, offset)));
    for (Operation &inner : body)
      rewriter.clone(inner, mapping);
  }

  Tile emit(tensor::PadOp op) {
    Overlap overlap = overlapOf(0);
    IndexBuilder::Slice place = builder.folded(tile, /*whole=*/{});
    auto onlyPadding = [&]() -> Value {
      SmallVector<Value> sizes = decomposeMixedValues(place.sizes).second;
      auto padding = builder.create<tensor::GenerateOp>(type, sizes);
      copyPadding(op, padding.getBody(), place.offsets);
      return padding;
    };
    if (overlap.isAlwaysEmpty)
      return finish(onlyPadding());

    SmallVector<OpFoldResult> low, high;
    for (auto [inside, span] : llvm::zip_equal(overlap.box, tile)) {
      low.push_back(builder.folded(inside.offset));
      high.push_back(builder.folded(span.size - inside.end()));
    }
    Tile padded;
    Value result = choose(overlap.isEmpty, onlyPadding, [&] {
      auto pad = builder.create<tensor::PadOp>(Type(), operands[0], low, high,
                                               op.getNofold());
      copyPadding(op, pad.getRegion(), place.offsets);
      padded = finish(pad);
      return padded.results[0];
    });
    return {padded.op, {result}};
  }

  Tile emit(tensor::ConcatOp) {
    Value joined = builder.empty(sizesOf(tile), type.getElementType());
    for (auto [read, piece] : llvm::enumerate(operands)) {
      Overlap overlap = overlapOf(read);
      if (overlap.isAlwaysEmpty)
        continue;
      builder.folded(overlap.box, joined);
      joined = choose(
          overlap.isEmpty, [&] { return joined; },
          [&] { return builder.insert(piece, joined, overlap.box); });
    }
    return finish(joined);
  }

  Tile emit(tensor::CastOp) {
    return finish(builder.create<tensor::CastOp>(type, operands[0]));
  }

  Tile emit(tensor::ExtractSliceOp op) {
    Box local = model.readBox(0, tile);
    llvm::SmallBitVector dropped = op.getDroppedDims();
    const Span *kept = tile.begin();
    for (auto [dimension, span] : llvm::enumerate(local)) {
      Index first =
          model.node.reads[0].access.indices[dimension].substitute([&](int id) {
            return id < 0 ? std::nullopt : std::optional(tile[id].offset);
          });
      span = {first - span.offset, dropped[dimension] ? 1 : (kept++)->size};
    }
    IndexBuilder::Slice slice = builder.folded(local, operands[0]);
    return finish(builder.create<tensor::ExtractSliceOp>(
        type, operands[0], slice.offsets, slice.sizes, op.getMixedStrides()));
  }

  Tile emit(tensor::ExpandShapeOp op) {
    Value source =
        builder.cast(operands[0], tensor::CollapseShapeOp::inferCollapsedType(
                                      type, op.getReassociationIndices()));
    return finish(builder.create<tensor::ExpandShapeOp>(
        type, source, op.getReassociationIndices(),
        builder.folded(sizesOf(tile))));
  }

  Tile emit(tensor::CollapseShapeOp op) {
    return finish(builder.create<tensor::CollapseShapeOp>(
        operands[0], op.getReassociationIndices()));
  }

  /// A tile that may start inside a block unpacks whole blocks, then crops.
  Tile emit(linalg::UnPackOp) {
    Access corners = *model.sourceInverse;
    corners.clamped = false;
    Box blocks = footprint(corners, model.readBox(0, tile));
    Box inside = relativeTo(tile, blocks);
    if (llvm::all_of(inside, [](const Span &span) { return span.offset == 0; }))
      return cloned(operands);
    Tile whole = cloned(
        {operands[0], builder.empty(sizesOf(blocks), type.getElementType())});
    return {whole.op, {builder.slice(whole.results[0], inside)}};
  }

  Tile emit(linalg::WinogradInputTransformOp op) {
    Tile result = emitInputTransform(builder, operands[0], operands[1],
                                     sizesOf(model.readBox(0, tile)),
                                     sizesOf(tile), op.getFmr());
    result.op->setDiscardableAttrs(op->getDiscardableAttrDictionary());
    return result;
  }

  IndexBuilder &builder;
  RewriterBase &rewriter;
  const Model &model;
  const Box &tile;
  ArrayRef<Value> operands;
  Box written;
  RankedTensorType type;
};

/// The branch of a guard in `block` that holds all the uses of `op`.
Block *onlyBranchUsing(Operation &op, Block *block) {
  Block *branch = nullptr;
  for (Operation *user : op.getUsers()) {
    while (user->getBlock() != block &&
           user->getParentOp()->getBlock() != block)
      user = user->getParentOp();
    if (user->getBlock() == block || !isa<scf::IfOp>(user->getParentOp()) ||
        (branch && branch != user->getBlock()))
      return nullptr;
    branch = user->getBlock();
  }
  return branch;
}

} // namespace

Tile emitTile(IndexBuilder &builder, const Model &model, const Box &tile,
              ArrayRef<Value> operands) {
  builder.location = model.op->getLoc();
  if (isa<linalg::LinalgOp>(model.op))
    return emitStructuredTile(builder, model, tile, operands);
  return TileEmitter(builder, model, tile, operands).run();
}

Tile emitSlicedTile(IndexBuilder &builder, const Model &model,
                    const Box &wanted, ArrayRef<Value> given) {
  // Upstream gives idle threads empty tiles beyond the end, and the window of
  // such a tile is not empty.
  Box tile = wanted;
  for (auto [span, extent] : llvm::zip_equal(tile, model.node.extents))
    if (asAtom(span.size, Atom::Max) && span.size.bounds().low <= 0)
      span.offset = min(span.offset, extent);
  SmallVector<Value> operands(given);
  operands.resize(model.operands.size());
  for (auto [read, operand] : llvm::enumerate(operands))
    if (!operand)
      operand = builder.slice(model.operand(read), model.readBox(read, tile));
  return emitTile(builder, model, tile, operands);
}

Tile emitInputTransform(IndexBuilder &builder, Value image, Value destination,
                        ArrayRef<Index> imageShape, ArrayRef<Index> shape,
                        linalg::WinogradConv2DFmr variant) {
  for (unsigned axis : {0, 1}) {
    const Index &lines = imageShape[1 + axis];
    if (shape[axis] != 1 || lines.constant())
      continue;
    auto loop = builder.create<scf::ForOp>(
        builder.value(0), builder.value(lines), builder.value(1), destination);
    OpBuilder::InsertionGuard guard(builder.rewriter);
    builder.rewriter.setInsertionPointToStart(loop.getBody());
    IndexBuilder inner = builder.nested();
    Counter line = builder.symbols.newCounter(lines);
    builder.symbols.bind(line, loop.getInductionVar(), 1);
    Box from = wholeBox(imageShape), to = wholeBox(shape);
    from[1 + axis] = to[2 + axis] = {line.index(), 1};
    Value carried = loop.getRegionIterArg(0), source = inner.slice(image, from);
    Tile part = emitInputTransform(inner, source, inner.slice(carried, to),
                                   sizesOf(from), sizesOf(to), variant);
    inner.create<scf::YieldOp>(inner.insert(part.results[0], carried, to));
    return {part.op, {loop.getResult(0)}};
  }
  auto op = builder.create<linalg::WinogradInputTransformOp>(
      destination.getType(), image, destination, variant);
  return {op, {op.getResult()}};
}

void tidyTiles(RewriterBase &rewriter, Operation *before, Operation *keep) {
  Block *block = rewriter.getInsertionBlock();
  Block::iterator first =
      before ? std::next(before->getIterator()) : block->begin();
  SmallVector<Operation *> ops = to_vector(llvm::make_pointer_range(
      llvm::make_range(first, rewriter.getInsertionPoint())));
  for (Operation *op : llvm::reverse(ops)) {
    if ((keep && op->isAncestor(keep)) || !wouldOpBeTriviallyDead(op))
      continue;
    // Guards stay side by side: nested, a chain of pads would be as deep as it
    // is long.
    if (op->use_empty())
      rewriter.eraseOp(op);
    else if (Block *branch = onlyBranchUsing(*op, block);
             branch && !isa<scf::IfOp>(op) && isMemoryEffectFree(op))
      rewriter.moveOpBefore(op, &branch->front());
  }
}

} // namespace tw
