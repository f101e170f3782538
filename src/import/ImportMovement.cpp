// Ops that only move data, as stages that copy it.
#include "import/Import.h"
#include "import/Insertions.h"
#include "llvm/ADT/TypeSwitch.h"

namespace tw {
namespace {

/// How `pack` and `unpack` relate a packed tensor to a plain one.
struct Packing {
  /// Per outer dimension of the packed tensor, the plain one's dimension.
  SmallVector<int64_t> outer;
  ArrayRef<int64_t> inner;
  /// Per dimension of the plain tensor; 1 where it is not tiled.
  SmallVector<Index> tiles;
};

template <typename Op>
Packing packingOf(Op op, size_t rank, GraphSymbols &symbols) {
  Packing packing{SmallVector<int64_t>(op.getOuterDimsPerm()),
                  op.getInnerDimsPos(), SmallVector<Index>(rank, 1)};
  if (packing.outer.empty())
    packing.outer = llvm::to_vector(llvm::seq<int64_t>(rank));
  for (auto [dimension, tile] :
       llvm::zip_equal(packing.inner, op.getMixedTiles())) {
    packing.tiles[dimension] = symbols.of(tile);
    symbols.requireAtMost(1, packing.tiles[dimension], op);
  }
  return packing;
}

} // namespace

TensorId Importer::importData(Operation *op) {
  auto shapeFrom = [&](ValueRange dynamic) {
    auto type = cast<ShapedType>(op->getResult(0).getType());
    SmallVector<Index, 4> shape =
        symbols.of(getMixedValues(type.getShape(), dynamic, op->getContext()));
    for (const Index &extent : shape)
      symbols.requireAtMost(0, extent, op);
    return shape;
  };
  return llvm::TypeSwitch<Operation *, TensorId>(op)
      .Case([&](tensor::CastOp cast) { return tensorOf(cast.getSource()); })
      .Case([&](tensor::EmptyOp empty) {
        return append(
            op, shapeFrom(empty.getDynamicSizes()), [&](ArrayRef<Index>) {
              return graph.pool.number(empty.getType().getElementType(), 0);
            });
      })
      .Case([&](tensor::SplatOp splat) {
        return append(
            op, shapeFrom(splat.getDynamicSizes()),
            [&](ArrayRef<Index>) { return scalarOf(splat.getInput()); });
      })
      .Case([&](tensor::GenerateOp generate) {
        return append(op, shapeFrom(generate.getDynamicExtents()),
                      [&](ArrayRef<Index> at) {
                        return generated(generate.getBody().front(), at);
                      });
      })
      .Case([&](tensor::ExtractSliceOp slice) { return importSlice(slice); })
      .Case([&](tensor::InsertSliceOp part) { return importInsertion(part); })
      .Case([&](tensor::ExpandShapeOp expand) { return importExpand(expand); })
      .Case([&](tensor::CollapseShapeOp collapse) {
        return importCollapse(collapse);
      })
      .Case([&](tensor::PadOp pad) { return importPad(pad); })
      .Case([&](tensor::ConcatOp concat) { return importConcat(concat); })
      .Case([&](linalg::PackOp pack) { return importPack(pack); })
      .Case([&](linalg::UnPackOp unpack) { return importUnpack(unpack); })
      .Default([&](Operation *) { return importWinograd(op); });
}

Expr Importer::generated(Block &body, ArrayRef<Index> at) {
  Type index = IndexType::get(body.getParent()->getContext());
  SmallVector<Expr> arguments =
      llvm::map_to_vector(at, [&](const Index &position) {
        return graph.pool.position(index, position);
      });
  return bodyOf(body, arguments, {})[0];
}

Importer::Slice Importer::sliceOf(OffsetSizeAndStrideOpInterface op,
                                  Value whole,
                                  const llvm::SmallBitVector &dropped) {
  SmallVector<Index, 4> extents = shapeOf(whole);
  Slice slice{symbols.of(op.getMixedOffsets()), symbols.of(op.getMixedSizes()),
              symbols.of(op.getMixedStrides())};
  for (auto [i, extent, first, size, stride] :
       llvm::enumerate(extents, slice.offsets, slice.sizes, slice.strides)) {
    if (!dropped[i])
      slice.shape.push_back(size);
    Index reads = min(size, 1);
    Index last = first + (size - 1) * stride;
    symbols.requireAtMost(0, size, op);
    symbols.requireAtMost(0, reads * min(first, last), op);
    symbols.requireAtMost(reads * (max(first, last) + 1), extent, op);
  }
  return slice;
}

TensorId Importer::importSlice(tensor::ExtractSliceOp op) {
  TensorId source = tensorOf(op.getSource());
  llvm::SmallBitVector dropped = op.getDroppedDims();
  Slice slice = sliceOf(op, op.getSource(), dropped);
  return append(op, slice.shape, [&](ArrayRef<Index> at) {
    SmallVector<Index, 4> indices = slice.offsets;
    for (size_t i = 0; i < indices.size(); ++i)
      if (!dropped[i])
        indices[i] = indices[i] + at.consume_front() * slice.strides[i];
    return graph.load(source, indices);
  });
}

Stage Importer::withDimensions(TensorId source,
                               const llvm::SmallBitVector &dropped) {
  SmallVector<Index, 4> shape = graph.tensors[source].shape;
  for (int dimension : dropped.set_bits())
    shape.insert(shape.begin() + dimension, 1);
  return graph.makeStage(shape, [&](ArrayRef<Index> at) {
    SmallVector<Index, 4> indices;
    for (auto [i, index] : llvm::enumerate(at))
      if (!dropped[i])
        indices.push_back(index);
    return graph.load(source, indices);
  });
}

TensorId Importer::addJoined(Type element, ArrayRef<Index> shape) {
  TensorId whole = graph.addTensor(element, shape);
  graph.tensors[whole].role = Tensor::Joined;
  return whole;
}

void Importer::addPart(Operation *owner, TensorId source, TensorId whole,
                       ArrayRef<Index> corner,
                       const llvm::SmallBitVector &dropped) {
  Stage copy = withDimensions(source, dropped);
  graph.makePart(copy, whole, corner);
  append(std::move(copy), owner, "part");
}

void Importer::addInPlace(tensor::InsertSliceOp op) {
  TensorId source = tensorOf(op.getSource()), whole = tensorOf(op.getDest());
  Slice slice = sliceOf(op, op.getDest(), op.getDroppedDims());
  requireShape(source, slice.shape, op);
  // A chain starts from a copy, which others may not see.
  if (!op.getDest().getDefiningOp<tensor::InsertSliceOp>() ||
      graph.tensors[whole].role != Tensor::Joined) {
    size_t rank = slice.sizes.size();
    TensorId blank = std::exchange(
        whole, addJoined(graph.tensors[whole].element, shapeOf(op.getDest())));
    if (!op.getDest().getDefiningOp<tensor::EmptyOp>())
      addPart(op, blank, whole, SmallVector<Index>(rank),
              llvm::SmallBitVector(rank));
  }
  addPart(op, source, whole, slice.offsets, op.getDroppedDims());
  define(op.getResult(), whole, op);
}

TensorId Importer::importInsertion(tensor::InsertSliceOp op) {
  TensorId source = tensorOf(op.getSource()), rest = tensorOf(op.getDest());
  llvm::SmallBitVector dropped = op.getDroppedDims();
  Slice slice = sliceOf(op, op.getDest(), dropped);
  requireShape(source, slice.shape, op);
  // A guard needs a dimension for each way of missing the slice.
  if (dropped.any())
    source = append(withDimensions(source, dropped), op);
  SmallVector<Index, 4> shape = shapeOf(op.getDest());
  return append(op, shape, [&](ArrayRef<Index> at) {
    SmallVector<Index, 4> indices;
    for (auto [position, extent, first, stride] :
         llvm::zip_equal(at, shape, slice.offsets, slice.strides)) {
      // Between two strides, the index is thrown out of range.
      Index distance = position - first;
      indices.push_back(floorDiv(distance, stride) -
                        mod(distance, stride) * extent);
    }
    return graph.load(source, indices, graph.load(rest, at));
  });
}

TensorId Importer::importExpand(tensor::ExpandShapeOp op) {
  TensorId source = tensorOf(op.getSrc());
  SmallVector<Index, 4> shape = symbols.of(op.getMixedOutputShape());
  SmallVector<Index, 4> merged = shapeOf(op.getSrc());
  return append(op, shape, [&](ArrayRef<Index> at) {
    SmallVector<Index, 4> indices;
    for (auto [group, extent] :
         llvm::zip_equal(op.getReassociationIndices(), merged)) {
      Index flat;
      for (int64_t dimension : group)
        flat = flat * shape[dimension] + at[dimension];
      indices.push_back(flat);
      symbols.requireEqual(
          extent, product(ArrayRef(shape).slice(group.front(), group.size())),
          op);
    }
    return graph.load(source, indices);
  });
}

TensorId Importer::importCollapse(tensor::CollapseShapeOp op) {
  TensorId source = tensorOf(op.getSrc());
  SmallVector<Index, 4> split = shapeOf(op.getSrc()), shape;
  SmallVector<ReassociationIndices, 4> groups = op.getReassociationIndices();
  for (const ReassociationIndices &group : groups)
    shape.push_back(
        product(ArrayRef(split).slice(group.front(), group.size())));
  return append(op, shape, [&](ArrayRef<Index> at) {
    SmallVector<Index, 4> indices(split.size());
    for (auto [group, flat] : llvm::zip_equal(groups, at))
      llvm::copy(
          delinearize(flat, ArrayRef(split).slice(group.front(), group.size())),
          indices.begin() + group.front());
    return graph.load(source, indices);
  });
}

TensorId Importer::importPad(tensor::PadOp op) {
  TensorId source = tensorOf(op.getSource());
  SmallVector<Index, 4> low = symbols.of(op.getMixedLowPad());
  SmallVector<Index, 4> shape = symbols.of(op.getMixedHighPad());
  for (auto [padded, before, extent] :
       llvm::zip_equal(shape, low, shapeOf(op.getSource()))) {
    padded = before + extent + padded;
    symbols.requireAtMost(0, padded, op);
  }
  return append(op, shape, [&](ArrayRef<Index> at) {
    SmallVector<Index, 4> indices;
    for (auto [position, before] : llvm::zip_equal(at, low))
      indices.push_back(position - before);
    return graph.load(source, indices, generated(op.getRegion().front(), at));
  });
}

TensorId Importer::importConcat(tensor::ConcatOp op) {
  size_t axis = op.getDim();
  SmallVector<Index, 4> shape = shapeOf(op.getInputs().front());
  shape[axis] = 0;
  SmallVector<std::pair<TensorId, Index>> parts;
  for (Value input : op.getInputs()) {
    parts.emplace_back(tensorOf(input), shape[axis]);
    SmallVector<Index, 4> expected = shape;
    expected[axis] = shapeOf(input)[axis];
    requireShape(parts.back().first, expected, op);
    shape[axis] = shape[axis] + expected[axis];
  }
  if (parts.size() > maxGuardedParts) {
    // Later concatenations keep their numbers.
    ++namesUsed[op->getName().stripDialect()];
    TensorId whole = addJoined(op.getType().getElementType(), shape);
    for (auto &[part, start] : parts) {
      SmallVector<Index> corner(shape.size());
      corner[axis] = start;
      addPart(op, part, whole, corner, llvm::SmallBitVector(shape.size()));
    }
    return whole;
  }
  return append(op, shape, [&](ArrayRef<Index> at) {
    Expr value = graph.pool.number(op.getType().getElementType(), 0);
    for (auto &[part, start] : parts) {
      SmallVector<Index, 4> indices(at);
      indices[axis] = indices[axis] - start;
      value = graph.load(part, indices, value);
    }
    return value;
  });
}

TensorId Importer::importPack(linalg::PackOp op) {
  TensorId source = tensorOf(op.getSource());
  size_t rank = op.getSourceRank();
  Packing packing = packingOf(op, rank, symbols);
  SmallVector<Index, 4> shape = shapeOf(op.getDest());
  for (auto [i, dimension] : llvm::enumerate(packing.inner))
    symbols.requireEqual(shape[rank + i], packing.tiles[dimension], op);
  Expr padding = op.getPaddingValue()
                     ? scalarOf(op.getPaddingValue())
                     : graph.pool.number(graph.tensors[source].element, 0);
  return append(op, shape, [&](ArrayRef<Index> at) {
    SmallVector<Index, 4> indices(rank);
    for (int64_t dimension : packing.outer)
      indices[dimension] = at.consume_front() * packing.tiles[dimension];
    for (int64_t dimension : packing.inner)
      indices[dimension] = indices[dimension] + at.consume_front();
    return graph.load(source, indices, padding);
  });
}

TensorId Importer::importUnpack(linalg::UnPackOp op) {
  TensorId source = tensorOf(op.getSource());
  size_t rank = op.getDestRank();
  Packing packing = packingOf(op, rank, symbols);
  SmallVector<Index, 4> packed = shapeOf(op.getSource());
  SmallVector<Index, 4> shape = shapeOf(op.getDest());
  for (auto [i, dimension] : llvm::enumerate(packing.outer))
    symbols.requireAtMost(shape[dimension],
                          packed[i] * packing.tiles[dimension], op);
  for (auto [i, dimension] : llvm::enumerate(packing.inner))
    symbols.requireEqual(packed[rank + i], packing.tiles[dimension], op);
  return append(op, shape, [&](ArrayRef<Index> at) {
    SmallVector<Index, 4> indices;
    for (int64_t dimension : packing.outer)
      indices.push_back(floorDiv(at[dimension], packing.tiles[dimension]));
    for (int64_t dimension : packing.inner)
      indices.push_back(mod(at[dimension], packing.tiles[dimension]));
    return graph.load(source, indices);
  });
}

} // namespace tw
