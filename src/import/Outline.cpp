#include "import/Outline.h"
#include "analysis/Storage.h"
#include "import/Import.h"
#include "import/Insertions.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Iterators.h"
#include "support/Ops.h"
#include "llvm/ADT/SetVector.h"

namespace tw {
namespace {

bool isBuffer(Value value) { return isa<MemRefType>(value.getType()); }

/// Whether bufferization will give `tensor` a dense buffer of its own.
bool isDense(Value tensor) {
  if (auto argument = dyn_cast<BlockArgument>(tensor))
    return isa<func::FuncOp>(argument.getOwner()->getParentOp());
  auto converted = tensor.getDefiningOp<bufferization::ToTensorOp>();
  auto type = converted ? dyn_cast<MemRefType>(converted.getBuffer().getType())
                        : nullptr;
  return type && type.getLayout().isIdentity();
}

MemRefType bufferTypeFor(Value tensor, bool dense) {
  auto type = cast<RankedTensorType>(tensor.getType());
  if (dense || type.getRank() == 0)
    return MemRefType::get(type.getShape(), type.getElementType());
  SmallVector<int64_t> strides(type.getRank(), ShapedType::kDynamic);
  strides.back() = 1;
  return MemRefType::get(
      type.getShape(), type.getElementType(),
      StridedLayoutAttr::get(type.getContext(), ShapedType::kDynamic, strides));
}

/// Ops that will become one graph.
class Run {
public:
  Run(Outlines &outlines, Constness &constness, const ExtentFacts &facts)
      : outlines(outlines), constness(constness),
        graph(std::make_unique<Graph>()),
        importer(*graph, outlines.namesUsed, constness, facts) {}

  void add(Operation *op, bool isInPlace) {
    if (isInPlace)
      importer.addInPlace(cast<tensor::InsertSliceOp>(op));
    else
      importer.add(op);
    ops.insert(op);
    written.insert_range(buffersWrittenBy(op));
  }

  bool owns(Value value) const { return ops.contains(value.getDefiningOp()); }

  /// Answers a `tensor.dim` of a value that will not exist.
  bool resolveExtent(tensor::DimOp query) {
    std::optional<int64_t> dimension = query.getConstantIndex();
    if (!owns(query.getSource()) || !dimension ||
        uint64_t(*dimension) >= uint64_t(query.getSource().getType().getRank()))
      return false;
    OpBuilder builder(query);
    Index extent =
        graph->tensors[importer.tensorOf(query.getSource())].shape[*dimension];
    query.replaceAllUsesWith(
        importer.symbols.materialize(builder, query.getLoc(), extent));
    query.erase();
    return true;
  }

  void replaceByCall();

  Outlines &outlines;
  Constness &constness;
  std::unique_ptr<Graph> graph;
  Importer importer;
  llvm::SetVector<Operation *> ops;
  llvm::SetVector<Value> written;
  /// Deallocations among the ops, which have to wait for the call.
  SmallVector<Operation *> postponed;

private:
  bool isPrivate(Value buffer) const;
  bool needsOutput(OpOperand &use) const;
  unsigned pass(Value value);
  void passInputs(OpBuilder &builder);
  void passResult(OpBuilder &builder, Value result);
  void resolveSymbols();

  SmallVector<Value> arguments;
  SmallVector<std::pair<Value, Value>> results;
};

/// Whether nothing outside the run sees the buffer's contents.
bool Run::isPrivate(Value buffer) const {
  Operation *allocation = buffer.getDefiningOp();
  return isa_and_nonnull<memref::AllocOp, memref::AllocaOp>(allocation) &&
         allocation->getBlock() == ops.front()->getBlock() &&
         llvm::all_of(buffer.getUsers(), [&](Operation *user) {
           return ops.contains(user) ||
                  isa<memref::DeallocOp, memref::DimOp>(user);
         });
}

/// A later graph makes weights anew, so that it can fold and pack them.
bool Run::needsOutput(OpOperand &use) const {
  Operation *maker = use.get().getDefiningOp(), *user = use.getOwner();
  if (ops.contains(maker->getBlock()->findAncestorOpInBlock(*user)))
    return false;
  if (isa<tensor::ExtractOp>(user))
    user = user->getParentOp();
  return !constness.makesWeights(maker) || !isImportable(user);
}

unsigned Run::pass(Value value) {
  arguments.push_back(value);
  return arguments.size() - 1;
}

void Run::passInputs(OpBuilder &builder) {
  for (auto [value, id] : importer.inputs) {
    Tensor &tensor = graph->tensors[id];
    if (!isBuffer(value)) {
      Value buffer = bufferization::ToBufferOp::create(
          builder, value.getLoc(), bufferTypeFor(value, isDense(value)), value,
          /*read_only=*/true);
      if (!isDense(value))
        tensor.layout.strides = importer.symbols.stridesOf(buffer);
      tensor.argument = pass(buffer);
    } else if (isPrivate(value)) {
      Stage blank = graph->makeStage(tensor.shape, [&](ArrayRef<Index>) {
        return graph->pool.number(tensor.element, 0);
      });
      blank.result = id;
      tensor.role = Tensor::Temporary;
      tensor.layout = Layout::rowMajor(tensor.shape);
      graph->stages.insert(graph->stages.begin(), std::move(blank));
    } else {
      tensor.argument = pass(value);
      if (!written.contains(value))
        continue;
      Tensor &output =
          graph->tensors[importer.addOutput(importer.buffers[value].current)];
      output.layout = tensor.layout;
      output.argument = tensor.argument;
      output.overwrites = id;
    }
  }
}

void Run::passResult(OpBuilder &builder, Value result) {
  Tensor &output =
      graph->tensors[importer.addOutput(importer.tensorOf(result))];
  MemRefType type = bufferTypeFor(result, /*dense=*/true);
  SmallVector<Value> sizes;
  for (auto [dimension, extent] : llvm::enumerate(output.shape))
    if (type.isDynamicDim(dimension))
      sizes.push_back(
          importer.symbols.materialize(builder, result.getLoc(), extent));
  Value buffer = memref::AllocOp::create(builder, result.getLoc(), type, sizes);
  output.argument = pass(buffer);
  results.emplace_back(result, buffer);
}

void Run::resolveSymbols() {
  auto resolve = [&](MutableArrayRef<Index> indices) {
    for (Index &index : indices)
      index = importer.symbols.resolve(index);
  };
  for (Tensor &tensor : graph->tensors) {
    resolve(tensor.shape);
    resolve(tensor.layout.strides);
    resolve(tensor.layout.size);
    resolve(tensor.corner);
  }
  for (Stage &stage : graph->stages) {
    resolve(stage.extents);
    SmallVector<Index, 4> loops = stage.loops();
    for (Store &store : stage.stores)
      for (Index &index : store.indices)
        index = atLoops(index, loops);
    graph->rewrite(stage, [&](Expr, ExprNode &node) -> Expr {
      resolve(node.indices);
      for (Index &index : node.indices)
        index = atLoops(index, loops);
      return nullptr;
    });
  }
}

void Run::replaceByCall() {
  Location loc = ops.back()->getLoc();
  OpBuilder builder(ops.back());
  builder.setInsertionPointAfter(ops.back());
  importer.symbols.emitChecks(builder);
  passInputs(builder);
  for (Operation *op : ops)
    for (Value result : op->getResults())
      if (llvm::any_of(result.getUses(),
                       [&](OpOperand &use) { return needsOutput(use); }))
        passResult(builder, result);
  SmallVector<unsigned> parameters;
  for (auto [value, expr] : importer.scalars)
    parameters.push_back(pass(value));
  for (auto [number, symbol] : llvm::enumerate(graph->symbols))
    symbol.argument = pass(importer.symbols.materialize(
        builder, loc, Index::variable(-1 - int(number))));
  if (!graph->symbols.empty())
    resolveSymbols();

  auto callee = func::FuncOp::create(
      loc, "tw.graph." + std::to_string(outlines.graphs.size()),
      builder.getFunctionType(ValueRange(arguments).getTypes(), {}));
  callee.setPrivate();
  ops.back()->getParentOfType<ModuleOp>().push_back(callee);
  Operation *call = func::CallOp::create(builder, loc, callee, arguments);
  for (auto [result, buffer] : results)
    result.replaceUsesWithIf(
        bufferization::ToTensorOp::create(builder, loc, result.getType(),
                                          buffer, /*restrict=*/true,
                                          /*writable=*/true),
        [&](OpOperand &use) { return needsOutput(use); });
  for (Operation *deallocation : postponed)
    if (deallocation->isBeforeInBlock(call))
      deallocation->moveAfter(call);
  for (Operation *op : llvm::reverse(ops))
    if (op->use_empty()) {
      constness.forget(op);
      op->erase();
    }
  outlines.graphs.push_back({callee, std::move(graph), parameters});
}

/// Has `op` read a copy of its source, which may overlap what it writes.
void readFromSpare(Operation *op) {
  OpBuilder builder(op);
  op->setOperand(0, denseCopy(builder, op->getLoc(), op->getOperand(0)));
}

class Outliner {
public:
  Outliner(func::FuncOp function, bool isEntry, Outlines &outlines)
      : isEntry(isEntry), outlines(outlines),
        constness(function, isImportable) {
    function.walk(
        [&](bufferization::ToTensorOp) { tensorsMayBeBuffers = true; });
  }

  void outlineIn(Block &block) {
    for (Operation &op : llvm::make_early_inc_range(block))
      if (isa<memref::CopyOp, linalg::SoftmaxOp>(op) &&
          isBuffer(op.getOperand(0)) &&
          conflict(op.getOperand(1), op.getOperand(0)))
        readFromSpare(&op);
    DenseMap<Operation *, size_t> insertions = findBuildingInsertions(block);
    std::optional<Run> run;
    auto close = [&] {
      if (!run)
        return;
      run->replaceByCall();
      outlines.graphs.back().runsOnce = isEntry && block.isEntryBlock() &&
                                        isa<func::FuncOp>(block.getParentOp());
      run.reset();
    };
    for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block))) {
      if (auto query = dyn_cast<tensor::DimOp>(op);
          query && run && run->resolveExtent(query))
        continue;
      if (auto check = dyn_cast<cf::AssertOp>(op);
          check && block.isEntryBlock() &&
          isa<func::FuncOp>(block.getParentOp()))
        facts.learn(check);
      // A view of a value from outside is read through, and stays.
      bool isFreeView = isView(op) && !(run && usesResults(*run, op));
      if (!isFreeView && (insertions.contains(op) || canImport(op))) {
        if (run && !canJoin(*run, op))
          close();
        if (!run)
          run.emplace(outlines, constness, facts);
        run->add(op, insertions.lookup(op) > maxGuardedParts);
      } else if (run && isa<memref::DeallocOp>(op)) {
        run->postponed.push_back(op);
      } else {
        if (run && (usesResults(*run, op) || disturbs(*run, op)))
          close();
        if (!isa<linalg::LinalgOp>(op))
          for (Region &region : op->getRegions())
            for (Block &nested : region)
              outlineIn(nested);
      }
    }
    close();
  }

  /// Those that stayed for later graphs.
  void dropUnusedWeights(func::FuncOp function) {
    function.walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
      if (constness.isKnown(op) && op->use_empty())
        op->erase();
    });
  }

private:
  bool mayOverlap(Value a, Value b) const {
    // Made anew, as outlining erases what it would remember.
    Symbols symbols;
    Storage storage(symbols);
    Value first = storage.originOf(a), second = storage.originOf(b);
    if (first == second)
      return storage.mayOverlap(storage.viewOf(a), storage.viewOf(b));
    if (Storage::isNewerThan(first, second) ||
        Storage::isNewerThan(second, first))
      return false;
    // Coarser than `mayAlias`, which would search the module each time.
    auto either = [&](Storage::Kind kind) {
      return Storage::kindOf(first) == kind || Storage::kindOf(second) == kind;
    };
    return either(Storage::Kind::Unknown) ||
           (!isEntry && either(Storage::Kind::Argument) &&
            !either(Storage::Kind::Allocation));
  }

  /// Whether two different views, one of them written, may share elements.
  bool conflict(ArrayRef<Value> written, ArrayRef<Value> touched) const {
    return llvm::any_of(written, [&](Value a) {
      return llvm::any_of(touched,
                          [&](Value b) { return a != b && mayOverlap(a, b); });
    });
  }

  static SmallVector<Value> buffersOf(Operation *op) {
    return llvm::filter_to_vector(op->getOperands(), isBuffer);
  }

  bool canImport(Operation *op) const {
    if (isa<linalg::LinalgOp, memref::CopyOp>(op))
      (void)memref::foldMemRefCast(op);
    return isImportable(op) && !conflict(buffersWrittenBy(op), buffersOf(op));
  }

  bool canJoin(Run &run, Operation *op) const {
    SmallVector<Value> writes = buffersWrittenBy(op);
    bool isResult =
        isa<bufferization::MaterializeInDestinationOp>(op) && isEntry;
    bool onTensors = op->getNumResults() > 0;
    if (tensorsMayBeBuffers && !isResult &&
        onTensors != (run.ops.back()->getNumResults() > 0))
      return false;
    if (writes.empty())
      return true;
    return !conflict(writes, llvm::to_vector(run.importer.buffers.keys())) &&
           !conflict(run.written.getArrayRef(), buffersOf(op));
  }

  static bool usesResults(const Run &run, Operation *op) {
    return anyOp(op, [&](Operation *nested) {
      return llvm::any_of(nested->getOperands(),
                          [&](Value value) { return run.owns(value); });
    });
  }

  /// Whether the run must not be moved past `op`.
  static bool disturbs(const Run &run, Operation *op) {
    if (op->hasTrait<OpTrait::IsTerminator>() ||
        isa<bufferization::ToTensorOp, bufferization::ToBufferOp>(op))
      return true;
    return !isa<cf::AssertOp, memref::AllocOp, memref::AllocaOp>(op) &&
           !isMemoryEffectFree(op);
  }

  bool isEntry;
  Outlines &outlines;
  Constness constness;
  ExtentFacts facts;
  bool tensorsMayBeBuffers = false;
};

} // namespace

void outlineGraphs(func::FuncOp function, bool isEntry, Outlines &outlines) {
  Outliner outliner(function, isEntry, outlines);
  for (Block &block : function.getBody())
    outliner.outlineIn(block);
  outliner.dropUnusedWeights(function);
}

} // namespace tw
