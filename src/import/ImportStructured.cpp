// Structured ops and softmax as stages.
#include "import/Import.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "symbolic/Footprint.h"

namespace tw {
namespace {

SmallVector<Index, 4> applyMap(AffineMap map, ArrayRef<Index> loops) {
  return llvm::map_to_vector<4>(
      map.getResults(), [&](AffineExpr expr) { return toIndex(expr, loops); });
}

/// Drops the accumulators that the stored value does not need.
void keepNeededAccumulators(Graph &graph, Stage &stage) {
  SmallVector<unsigned> needed;
  auto note = [&](Expr root) {
    for (Expr node : nodesOf(root))
      if (node->kind == ExprNode::Accumulator &&
          !llvm::is_contained(needed, node->id))
        needed.push_back(node->id);
  };
  note(stage.stores[0].value);
  for (size_t next = 0; next < needed.size(); ++next)
    note(stage.accumulators[needed[next]].update);
  stage.accumulators = llvm::map_to_vector<1>(
      needed, [&](unsigned id) { return stage.accumulators[id]; });
  graph.rewrite(stage, [&](Expr, ExprNode &node) -> Expr {
    if (node.kind == ExprNode::Accumulator)
      node.id = llvm::find(needed, node.id) - needed.begin();
    return nullptr;
  });
}

} // namespace

SmallVector<Index, 4> Importer::loopExtents(linalg::LinalgOp op) {
  SmallVector<std::optional<Index>> found(op.getNumLoops());
  SmallVector<std::pair<AffineExpr, Index>> computed;
  for (OpOperand &operand : op->getOpOperands()) {
    if (!isa<ShapedType>(operand.get().getType()))
      continue;
    for (auto [expr, extent] :
         llvm::zip_equal(op.getMatchingIndexingMap(&operand).getResults(),
                         shapeOf(operand.get()))) {
      auto loop = dyn_cast<AffineDimExpr>(expr);
      if (!loop)
        computed.emplace_back(expr, extent);
      else if (std::optional<Index> &known = found[loop.getPosition()])
        symbols.requireEqual(*known, extent, op);
      else
        known = extent;
    }
  }
  SmallVector<Index, 4> extents, loops;
  // 0 when a loop is empty: then nothing is read, and any operand will do.
  Index runs = 1;
  for (const std::optional<Index> &extent : found) {
    extents.push_back(symbols.resolve(*extent));
    loops.push_back(Index::variable(loops.size()));
    runs = min(runs, extents.back());
  }
  for (auto &[expr, extent] : computed) {
    Access access{{toIndex(expr, loops)}, {extent}};
    Span span = footprint(access, wholeBox(extents))[0];
    symbols.requireAtMost(0, runs * span.offset, op);
    symbols.requireAtMost(runs * span.end(), extent, op);
  }
  return extents;
}

Stage Importer::structuredStage(linalg::LinalgOp op, ArrayRef<Index> extents,
                                unsigned output) {
  // The stage's parallel loops are the output's dimensions, in order.
  OpOperand *init = op.getDpsInitOperand(output);
  Stage stage;
  SmallVector<std::optional<Index>> placed(extents.size());
  auto addLoop = [&](std::optional<unsigned> loop) {
    stage.extents.push_back(loop ? extents[*loop] : 1);
    if (loop)
      placed[*loop] = stage.loop(stage.extents.size() - 1);
  };
  for (AffineExpr expr : op.getMatchingIndexingMap(init).getResults()) {
    auto loop = dyn_cast<AffineDimExpr>(expr);
    addLoop(loop ? std::optional(loop.getPosition()) : std::nullopt);
  }
  stage.parallelLoops = stage.extents.size();
  SmallVector<Index> loops;
  for (unsigned loop = 0; loop < extents.size(); ++loop) {
    if (!placed[loop] && extents[loop] != 1)
      addLoop(loop);
    loops.push_back(placed[loop].value_or(0));
  }
  bool reduces = stage.extents.size() > stage.parallelLoops;

  auto read = [&](OpOperand &operand) {
    if (!isa<ShapedType>(operand.get().getType()))
      return scalarOf(operand.get());
    return graph.load(tensorOf(operand.get()),
                      applyMap(op.getMatchingIndexingMap(&operand), loops));
  };
  auto argumentFor = [&](OpOperand *operand) {
    if (!op.isDpsInit(operand))
      return read(*operand);
    ExprNode running{
        ExprNode::Accumulator, getElementTypeOrSelf(operand->get()),
        unsigned(operand->getOperandNumber() - op.getNumDpsInputs())};
    // Where this output has a loop that the other lacks, it is a scan.
    for (auto [loop, position] : llvm::enumerate(loops))
      if (!reduces && position != 0 &&
          !op.getMatchingIndexingMap(operand).isFunctionOfDim(loop))
        running.indices = {position};
    return reduces || !running.indices.empty()
               ? graph.pool.intern(std::move(running))
               : read(*operand);
  };
  SmallVector<Expr> arguments =
      llvm::map_to_vector(op.getOpOperandsMatchingBBargs(), argumentFor);
  SmallVector<Expr> yielded = bodyOf(*op.getBlock(), arguments, loops);

  Type element = yielded[output]->type;
  Expr value = reduces ? graph.pool.leaf(ExprNode::Accumulator, element, output)
                       : yielded[output];
  if (contains(value, ExprNode::Accumulator))
    for (auto [operand, update] :
         llvm::zip_equal(op.getDpsInitsMutable(), yielded))
      stage.accumulators.push_back({read(operand), update});
  stage.stores.push_back({stage.parallelPoint(), value});
  stage.result = graph.addTensor(element, stage.parallelExtents());
  keepNeededAccumulators(graph, stage);
  return stage;
}

void Importer::addStructured(linalg::LinalgOp op) {
  SmallVector<Index, 4> extents = loopExtents(op);
  // All outputs are read before any is written.
  SmallVector<TensorId> results;
  for (int64_t output = 0; output < op.getNumDpsInits(); ++output)
    results.push_back(append(structuredStage(op, extents, output), op));
  for (auto [init, result] : llvm::zip_equal(op.getDpsInitsMutable(), results))
    define(isa<MemRefType>(init.get().getType()) ? init.get()
                                                 : op.getTiedOpResult(&init),
           result, op);
}

void Importer::addSoftmax(linalg::SoftmaxOp op) {
  ExprPool &pool = graph.pool;
  TensorId input = tensorOf(op.getInput());
  requireShape(input, shapeOf(op.getOutput()), op);
  SmallVector<Index, 4> shape = shapeOf(op.getInput());
  size_t axis = op.getDimension();
  Type element = graph.tensors[input].element;
  Type wide = element.isF64() ? element : Float32Type::get(op.getContext());

  auto rowOf = [&](ArrayRef<Index> point) {
    SmallVector<Index, 4> row(point);
    row.erase(row.begin() + axis);
    return row;
  };
  auto read = [&](TensorId tensor, ArrayRef<Index> at) {
    return pool.convertFloat(graph.load(tensor, at), wide);
  };
  auto reduce = [&](TensorId tensor, double start, auto combine) {
    Expr running = pool.leaf(ExprNode::Accumulator, wide, 0);
    Stage stage =
        graph.makeStage(rowOf(shape), [&](ArrayRef<Index>) { return running; });
    stage.extents.push_back(shape[axis]);
    SmallVector<Index, 4> at = stage.parallelPoint();
    at.insert(at.begin() + axis, stage.loop(stage.parallelLoops));
    stage.accumulators.push_back(
        {pool.number(wide, start),
         pool.op<decltype(combine)>({running, read(tensor, at)})});
    return append(std::move(stage), op);
  };

  TensorId peak = reduce(input, -INFINITY, arith::MaximumFOp());
  TensorId power = append(op, shape, [&](ArrayRef<Index> at) {
    return pool.op<math::ExpOp>(
        pool.op<arith::SubFOp>({read(input, at), read(peak, rowOf(at))}));
  });
  TensorId total = reduce(power, 0, arith::AddFOp());
  TensorId result = append(op, shape, [&](ArrayRef<Index> at) {
    return pool.convertFloat(
        pool.op<arith::DivFOp>({read(power, at), read(total, rowOf(at))}),
        getElementTypeOrSelf(op.getOutput()));
  });
  define(op->getNumResults() ? Value(op->getResult(0)) : op.getOutput(), result,
         op);
}

} // namespace tw
