#include "script/Model.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

namespace tw {
namespace {

using Indices = SmallVector<Index, 4>;

bool isArray(Value value) {
  return isa<TensorType, BaseMemRefType>(value.getType());
}

bool isSliceable(Type type) {
  if (auto buffer = dyn_cast<MemRefType>(type))
    return buffer.isStrided();
  return !isa<UnrankedTensorType, UnrankedMemRefType>(type);
}

unsigned rankOf(Value value) {
  return cast<ShapedType>(value.getType()).getRank();
}

Index loop(int number) { return Index::variable(number); }

/// A footprint is exact only if the signs of its strides show in their bounds.
Index strideOf(const Index &extent) { return max(assumeAtLeast(extent, 0), 0); }

Indices firstLoops(unsigned count) {
  return llvm::map_to_vector<4>(llvm::seq<int>(count), loop);
}

/// Calls `visit(loop, operand, dimension)` wherever a loop is an index alone.
void forEachPlainIndex(linalg::LinalgOp op,
                       function_ref<void(unsigned, Value, unsigned)> visit) {
  for (auto [operand, map] :
       llvm::zip_equal(op->getOperands(), op.getIndexingMapsArray()))
    for (auto [dimension, expr] : llvm::enumerate(map.getResults()))
      if (auto plain = dyn_cast<AffineDimExpr>(expr); plain && isArray(operand))
        visit(plain.getPosition(), operand, dimension);
}

class Describer {
public:
  Describer(Operation *op, Symbols &symbols) : model{op}, symbols(symbols) {}

  Model run() {
    llvm::TypeSwitch<Operation *>(model.op)
        .Case<linalg::LinalgOp, linalg::SoftmaxOp, linalg::PackOp,
              linalg::UnPackOp, linalg::WinogradFilterTransformOp,
              linalg::WinogradInputTransformOp,
              linalg::WinogradOutputTransformOp, tensor::PadOp,
              tensor::ConcatOp, tensor::ExpandShapeOp, tensor::CollapseShapeOp,
              tensor::ExtractSliceOp, tensor::CastOp, memref::CopyOp>(
            [&](auto op) { describe(op); });
    return std::move(model);
  }

private:
  void setLoops(Indices extents) {
    model.node.whole.assign(extents.size(), false);
    model.node.extents = std::move(extents);
  }

  Indices identity() const { return firstLoops(model.node.extents.size()); }

  Access &read(unsigned operand, Indices indices, Indices window = {}) {
    model.operands.push_back(&model.op->getOpOperand(operand));
    model.node.reads.push_back(
        {{std::move(indices), symbols.shape(model.op->getOperand(operand)),
          std::move(window)}});
    return model.node.reads.back().access;
  }

  /// Makes the latest read the destination of the next output.
  void writeInPlace(bool keepsInit) {
    unsigned init = model.operands.size() - 1;
    model.node.reads[init].isInit = true;
    model.node.writes.push_back(model.node.reads[init].access);
    Value value = model.op->getNumResults()
                      ? model.op->getResult(model.outputs.size())
                      : model.operand(init);
    model.outputs.push_back({value, init, keepsInit});
  }

  void writeResult(Indices indices) {
    Value result = model.op->getResult(0);
    model.node.writes.push_back({std::move(indices), symbols.shape(result)});
    model.outputs.push_back({result});
  }

  void loopOverResult() {
    setLoops(symbols.shape(model.op->getResult(0)));
    writeResult(identity());
  }

  /// An operand that lies at `start` in the result.
  void readPlaced(unsigned operand, ArrayRef<Index> start) {
    Indices indices = identity();
    for (auto [index, offset] : llvm::zip_equal(indices, start))
      index = index - offset;
    Access &access = read(operand, indices);
    access.clamped = true;
    access.fit = Access::Fit::NeverEmpty;
    access.extents = model.node.extents;
  }

  void describe(linalg::LinalgOp op) {
    Indices extents(op.getNumLoops());
    forEachPlainIndex(op, [&](unsigned loop, Value value, unsigned dimension) {
      extents[loop] = symbols.extent(value, dimension);
    });
    setLoops(extents);
    SmallVector<AffineMap> maps = op.getIndexingMapsArray();
    for (OpOperand &operand : op->getOpOperands()) {
      if (!isArray(operand.get()))
        continue;
      Indices indices;
      for (AffineExpr expr : maps[operand.getOperandNumber()].getResults())
        indices.push_back(toIndex(expr, identity()));
      Access &access = read(operand.getOperandNumber(), indices);
      access.fit = Access::Fit::WholeIfUntiled;
      access.extents = extents;
      if (op.isDpsInit(&operand))
        writeInPlace(op.payloadUsesValueFromOperand(&operand) ||
                     !writesAll(access));
    }
    for (auto [number, type] : llvm::enumerate(op.getIteratorTypesArray()))
      model.node.whole[number] =
          type != utils::IteratorType::parallel ||
          llvm::any_of(model.node.writes, [&](const Access &write) {
            return !ownsDimension(write, number);
          });
  }

  bool writesAll(const Access &write) const {
    return tileWriting(write, model.node.extents, wholeBox(write.shape)) &&
           llvm::none_of(llvm::seq<int>(model.node.extents.size()), [&](int i) {
             return !ownsDimension(write, i) &&
                    !provablyAtMost(1, model.node.extents[i]);
           });
  }

  /// Whether the loop runs along one dimension of `write`, and only there.
  static bool ownsDimension(const Access &write, int number) {
    auto uses = [&](const Index &index) { return index.uses(number); };
    if (llvm::count_if(write.indices, uses) != 1)
      return false;
    const Index &index = *llvm::find_if(write.indices, uses);
    return index == loop(number) || (index + loop(number)).constant();
  }

  void describeCopy() {
    setLoops(symbols.shape(model.op->getOperand(0)));
    read(0, identity());
    read(1, identity());
    writeInPlace(/*keepsInit=*/false);
  }

  void describe(memref::CopyOp) { describeCopy(); }

  void describe(linalg::SoftmaxOp op) {
    describeCopy();
    model.node.whole[op.getDimension()] = true;
  }

  void describe(tensor::CastOp) {
    loopOverResult();
    read(0, identity());
  }

  void describe(tensor::PadOp op) {
    loopOverResult();
    readPlaced(0, llvm::map_to_vector(op.getMixedLowPad(), [&](auto low) {
                 return symbols.of(low);
               }));
  }

  void describe(tensor::ConcatOp op) {
    loopOverResult();
    Indices start(model.node.extents.size());
    for (auto [number, input] : llvm::enumerate(op.getInputs())) {
      readPlaced(number, start);
      start[op.getDim()] =
          start[op.getDim()] + symbols.extent(input, op.getDim());
    }
  }

  void describe(tensor::ExtractSliceOp op) {
    loopOverResult();
    llvm::SmallBitVector dropped = op.getDroppedDims();
    SmallVector<OpFoldResult> strides = op.getMixedStrides();
    Indices indices;
    int next = 0;
    for (auto [dimension, offset] : llvm::enumerate(op.getMixedOffsets()))
      indices.push_back(symbols.of(offset) +
                        (dropped[dimension]
                             ? Index(0)
                             : symbols.of(strides[dimension]) * loop(next++)));
    read(0, indices).extents = model.node.extents;
  }

  /// Loops over the side with more dimensions, and gives the other's indices.
  Indices linearise(Value expanded, ArrayRef<ReassociationIndices> groups) {
    setLoops(symbols.shape(expanded));
    Indices joined;
    for (const ReassociationIndices &group : groups) {
      Index position = 0;
      for (int64_t number : group)
        position =
            position * strideOf(model.node.extents[number]) + loop(number);
      joined.push_back(position);
      model.node.contiguous.push_back(group);
    }
    return joined;
  }

  void describe(tensor::ExpandShapeOp op) {
    read(0, linearise(op.getResult(), op.getReassociationIndices()));
    writeResult(identity());
  }

  void describe(tensor::CollapseShapeOp op) {
    writeResult(linearise(op.getSrc(), op.getReassociationIndices()));
    read(0, identity());
    const Indices &extents = model.node.extents;
    Access inverse{Indices(extents.size()), extents};
    for (auto [dimension, group] : llvm::enumerate(model.node.contiguous)) {
      Index rest = loop(dimension);
      for (int64_t number : llvm::reverse(group)) {
        bool isOutermost = number == group.front();
        inverse.indices[number] =
            isOutermost ? rest : mod(rest, extents[number]);
        rest = floorDiv(rest, extents[number]);
      }
    }
    inverse.fit = Access::Fit::WholeIfUntiled;
    inverse.extents = model.node.writes[0].shape;
    model.node.inverse = std::move(inverse);
  }

  /// How a pack or an unpack lays a plain tensor out in blocks.
  struct Blocks {
    /// Per plain dimension, a block's size and its outer dimension.
    Indices sizes;
    SmallVector<int64_t> outerOf;
    /// The window of one whole block of the packed tensor.
    Indices window;

    /// From the outer dimensions to the plain tensor.
    Indices corners() const {
      Indices indices;
      for (auto [size, outer] : llvm::zip_equal(sizes, outerOf))
        indices.push_back(loop(outer) * size);
      return indices;
    }
  };

  template <typename OpType> Blocks blocksOf(OpType op, unsigned rank) {
    Blocks blocks{Indices(rank, 1), to_vector(llvm::seq<int64_t>(rank)),
                  Indices(rank, 1)};
    for (auto [outer, plain] : llvm::enumerate(op.getOuterDimsPerm()))
      blocks.outerOf[plain] = outer;
    for (auto [plain, size] :
         llvm::zip_equal(op.getInnerDimsPos(), op.getMixedTiles()))
      blocks.window.push_back(blocks.sizes[plain] = strideOf(symbols.of(size)));
    return blocks;
  }

  void describe(linalg::PackOp op) {
    unsigned rank = op.getSourceRank();
    Blocks blocks = blocksOf(op, rank);
    Indices packed = symbols.shape(op.getDest());
    setLoops({packed.begin(), packed.begin() + rank});
    Access &source = read(0, blocks.corners(), blocks.sizes);
    source.clamped = op.getPaddingValue() != nullptr;
    source.extents = model.node.extents;
    Indices outer = identity();
    outer.resize(packed.size());
    std::copy(packed.begin() + rank, packed.end(),
              blocks.window.begin() + rank);
    read(1, outer, blocks.window);
    writeInPlace(/*keepsInit=*/false);
  }

  void describe(linalg::UnPackOp op) {
    unsigned rank = op.getDestRank();
    Blocks blocks = blocksOf(op, rank);
    setLoops(symbols.shape(op.getDest()));
    Indices outer(blocks.window.size());
    for (unsigned plain = 0; plain < rank; ++plain)
      outer[blocks.outerOf[plain]] = floorDiv(loop(plain), blocks.sizes[plain]);
    read(0, outer, blocks.window).extents = model.node.extents;
    read(1, identity());
    writeInPlace(/*keepsInit=*/false);
    model.sourceInverse = {blocks.corners(), model.node.extents, blocks.sizes,
                           /*clamped=*/true};
  }

  void describe(linalg::WinogradFilterTransformOp op) {
    setLoops(symbols.shape(op.getFilter()));
    model.node.whole[1] = model.node.whole[2] = true;
    read(0, identity());
    Indices points = symbols.shape(op.getOutput());
    read(1, {0, 0, loop(3), loop(0)}, {points[0], points[1], 1, 1});
    writeInPlace(/*keepsInit=*/false);
  }

  /// Reads the image in tiles of `m` that reach
  /// `halo` further. An axis with a single point is not transformed.
  void readImageTiles(unsigned operand, int64_t m, int64_t halo) {
    auto along = [&](unsigned axis, int64_t size) {
      return model.node.extents[axis] == 1 ? 1 : size;
    };
    read(operand,
         {loop(4), loop(2) * along(0, m), loop(3) * along(1, m), loop(5)},
         {1, along(0, m + halo), along(1, m + halo), 1});
    model.node.whole[0] = model.node.whole[1] = true;
  }

  void describe(linalg::WinogradInputTransformOp op) {
    auto [m, r] = linalg::getFmrFromWinogradConv2DFmr(op.getFmr());
    setLoops(symbols.shape(op.getOutput()));
    readImageTiles(0, m, r - 1);
    read(1, identity());
    writeInPlace(/*keepsInit=*/false);
  }

  void describe(linalg::WinogradOutputTransformOp op) {
    int64_t m = linalg::getFmrFromWinogradConv2DFmr(op.getFmr()).first;
    setLoops(symbols.shape(op.getValue()));
    read(0, identity());
    readImageTiles(1, m, 0);
    writeInPlace(/*keepsInit=*/true);
  }

  Model model;
  Symbols &symbols;
};

} // namespace

bool worksOnBuffers(Operation *op) {
  return llvm::any_of(op->getOperandTypes(), llvm::IsaPred<BaseMemRefType>);
}

bool hasStaticShapes(Operation *op) {
  return llvm::all_of(op->getOperandTypes(), [](Type type) {
    return !isa<ShapedType>(type) || cast<ShapedType>(type).hasStaticShape();
  });
}

bool isMovable(Operation *op) {
  return isMemoryEffectFree(op) || isa<linalg::WinogradFilterTransformOp,
                                       linalg::WinogradInputTransformOp,
                                       linalg::WinogradOutputTransformOp>(op);
}

bool isTensorView(Operation *op) {
  return isa<tensor::CastOp, tensor::ExtractSliceOp, tensor::ExpandShapeOp,
             tensor::CollapseShapeOp>(op);
}

bool isModelled(Operation *op) {
  if (!llvm::all_of(op->getOperandTypes(), isSliceable) ||
      !llvm::all_of(op->getResultTypes(), isSliceable))
    return false;
  if (worksOnBuffers(op))
    return op->getNumResults() == 0 &&
           llvm::none_of(op->getOperandTypes(), llvm::IsaPred<TensorType>) &&
           isa<linalg::LinalgOp, linalg::SoftmaxOp, memref::CopyOp>(op);
  if (isa<tensor::ExpandShapeOp, tensor::CollapseShapeOp>(op))
    return !llvm::is_contained(
        cast<ShapedType>(op->getResultTypes()[0]).getShape(), 0);
  if (isa<linalg::WinogradInputTransformOp, linalg::WinogradOutputTransformOp>(
          op)) {
    Value points = op->getOperand(isa<linalg::WinogradInputTransformOp>(op));
    return ShapedType::isStaticShape(
        cast<ShapedType>(points.getType()).getShape().take_front(2));
  }
  return op->getNumResults() != 0 &&
         (isTensorView(op) ||
          isa<linalg::LinalgOp, linalg::SoftmaxOp, linalg::PackOp,
              linalg::UnPackOp, linalg::WinogradFilterTransformOp,
              tensor::PadOp, tensor::ConcatOp>(op));
}

void equateExtents(Operation *op, Symbols &symbols) {
  if (auto structured = dyn_cast<linalg::LinalgOp>(op)) {
    SmallVector<std::pair<Value, unsigned>> first(structured.getNumLoops());
    forEachPlainIndex(structured, [&](unsigned loop, Value value,
                                      unsigned dimension) {
      if (!first[loop].first)
        first[loop] = {value, dimension};
      symbols.equate(first[loop].first, first[loop].second, value, dimension);
    });
  } else if (isa<linalg::SoftmaxOp, memref::CopyOp>(op)) {
    for (unsigned i = 0; i < rankOf(op->getOperand(0)); ++i)
      symbols.equate(op->getOperand(0), i, op->getOperand(1), i);
  } else if (auto concat = dyn_cast<tensor::ConcatOp>(op)) {
    for (Value input : concat.getInputs())
      for (unsigned i = 0; i < rankOf(input); ++i)
        if (i != concat.getDim())
          symbols.equate(concat.getInputs()[0], i, input, i);
  }
}

Model describe(Operation *op, Symbols &symbols) {
  return Describer(op, symbols).run();
}

} // namespace tw
