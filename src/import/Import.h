/// Builds a graph from consecutive ops on tensors and buffers.
#pragma once

#include "analysis/Constness.h"
#include "import/GraphSymbols.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringMap.h"

namespace tw {

/// Whether a graph can hold all the operands and results of `op`.
bool hasGraphTypes(Operation *op);
/// Whether a graph can express `op`. For insertions, see Insertions.h.
bool isImportable(Operation *op);
/// Whether `op` computes nothing: it only gives a tensor another shape.
bool isView(Operation *op);
/// The buffers that an importable `op` writes.
SmallVector<Value> buffersWrittenBy(Operation *op);

class Importer {
public:
  struct Buffer {
    /// What it held before the graph ran, and what it holds now.
    TensorId initial, current;
  };

  /// `namesUsed` numbers the stages of a whole program.
  Importer(Graph &graph, llvm::StringMap<unsigned> &namesUsed,
           const Constness &constness, const ExtentFacts &facts);

  void add(Operation *op);
  /// For an insertion in a chain too long for guards.
  void addInPlace(tensor::InsertSliceOp op);
  /// Appends a stage that copies `source` to a new output.
  TensorId addOutput(TensorId source);
  TensorId tensorOf(Value value);

  Graph &graph;
  GraphSymbols symbols;
  /// What the graph takes from outside.
  llvm::MapVector<Value, TensorId> inputs;
  llvm::MapVector<Value, Buffer> buffers;
  llvm::MapVector<Value, Expr> scalars;

private:
  Expr scalarOf(Value value);
  std::optional<TensorId> importConstant(Value value, Operation *owner);
  TensorId importInput(Value value);
  SmallVector<Index, 4> shapeOf(Value value);
  SmallVector<Expr> bodyOf(Block &body, ArrayRef<Expr> arguments,
                           ArrayRef<Index> loops);
  TensorId append(Stage stage, Operation *owner);
  TensorId append(Stage stage, Operation *owner, StringRef kind);
  TensorId append(Operation *owner, ArrayRef<Index> shape,
                  function_ref<Expr(ArrayRef<Index>)> value);
  /// Records that `value`, a result or a written buffer, holds `tensor`.
  void define(Value value, TensorId tensor, Operation *owner);
  void requireShape(TensorId tensor, ArrayRef<Index> shape, Operation *owner);

  void addStructured(linalg::LinalgOp op);
  SmallVector<Index, 4> loopExtents(linalg::LinalgOp op);
  Stage structuredStage(linalg::LinalgOp op, ArrayRef<Index> extents,
                        unsigned output);
  void addSoftmax(linalg::SoftmaxOp op);

  TensorId importData(Operation *op);
  struct Slice {
    SmallVector<Index, 4> offsets, sizes, strides;
    /// The sizes that the smaller tensor has.
    SmallVector<Index, 4> shape;
  };
  /// Checks that the slice of `op` lies in `whole`.
  Slice sliceOf(OffsetSizeAndStrideOpInterface op, Value whole,
                const llvm::SmallBitVector &dropped);
  TensorId importSlice(tensor::ExtractSliceOp op);
  TensorId importInsertion(tensor::InsertSliceOp op);
  TensorId importExpand(tensor::ExpandShapeOp op);
  TensorId importCollapse(tensor::CollapseShapeOp op);
  TensorId importPad(tensor::PadOp op);
  TensorId importConcat(tensor::ConcatOp op);
  TensorId importPack(linalg::PackOp op);
  TensorId importUnpack(linalg::UnPackOp op);
  TensorId importWinograd(Operation *op);
  TensorId addJoined(Type element, ArrayRef<Index> shape);
  /// Copies `source`, which lacks the `dropped` dimensions, into `whole`.
  void addPart(Operation *owner, TensorId source, TensorId whole,
               ArrayRef<Index> corner, const llvm::SmallBitVector &dropped);
  /// A stage that reads `source` with a dimension of 1 for each `dropped` one.
  Stage withDimensions(TensorId source, const llvm::SmallBitVector &dropped);
  Expr generated(Block &body, ArrayRef<Index> at);

  llvm::StringMap<unsigned> &namesUsed;
  const Constness &constness;
  /// The op being added is another graph's too, and has taken its name there.
  bool isRepeating = false;
  DenseMap<Value, TensorId> tensors;
};

} // namespace tw
