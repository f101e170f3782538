// Values: how operands and results enter the graph.
#include "import/Import.h"
#include "import/Body.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Matchers.h"
#include "script/WinogradDecompose.h"
#include "support/Diagnostics.h"
#include "llvm/Support/SaveAndRestore.h"

namespace tw {
namespace {

bool isSupported(Type type) {
  if (auto tensor = dyn_cast<RankedTensorType>(type))
    return !tensor.getEncoding() && storageBytes(tensor.getElementType());
  if (auto buffer = dyn_cast<MemRefType>(type))
    return buffer.isStrided() && storageBytes(buffer.getElementType());
  return storageBytes(type);
}

/// The loops that index an output, or nothing if it is not written once per
/// element.
std::optional<uint64_t> outputLoops(linalg::LinalgOp op, OpOperand &init) {
  uint64_t loops = 0;
  for (auto [expr, extent] : llvm::zip_equal(
           op.getMatchingIndexingMap(&init).getResults(), op.getShape(&init))) {
    if (expr == 0 && extent == 1)
      continue;
    auto loop = dyn_cast<AffineDimExpr>(expr);
    if (!loop || (loops >> loop.getPosition() & 1))
      return std::nullopt;
    loops |= uint64_t(1) << loop.getPosition();
  }
  return loops;
}

bool dependsOn(Value value, Value argument, DenseSet<Value> &seen) {
  Operation *op = value.getDefiningOp();
  if (!op || op->getBlock() != argument.getParentBlock())
    return value == argument;
  return seen.insert(value).second &&
         llvm::any_of(op->getOperands(), [&](Value operand) {
           return dependsOn(operand, argument, seen);
         });
}

/// Whether what is stored in `init`, or an assertion on the way, needs `other`.
bool needs(linalg::LinalgOp op, OpOperand &init, OpOperand &other) {
  SmallVector<Value> roots = {op.getMatchingYieldValue(&init)->get()};
  for (auto check : op.getBlock()->getOps<cf::AssertOp>())
    roots.push_back(check.getArg());
  DenseSet<Value> seen;
  return llvm::any_of(roots, [&](Value root) {
    return dependsOn(root, op.getMatchingBlockArgument(&other), seen);
  });
}

/// Whether each output can be computed apart: in any order of its elements, or
/// as a scan, from outputs that are carried along just one of its loops.
bool hasSeparableOutputs(linalg::LinalgOp op) {
  for (OpOperand &init : op.getDpsInitsMutable()) {
    std::optional<uint64_t> loops = outputLoops(op, init);
    if (!loops || !isa<ShapedType>(init.get().getType()))
      return false;
    bool reduces = unsigned(llvm::popcount(*loops)) < op.getNumLoops();
    AffineMap map = op.getMatchingIndexingMap(&init);
    uint64_t carried = 0;
    for (OpOperand &other : op->getOpOperands()) {
      if (&other == &init)
        continue;
      bool sameMap = op.getMatchingIndexingMap(&other) == map;
      // An op that reads the buffer it writes sees its own earlier writes.
      if (other.get() == init.get() && isa<MemRefType>(init.get().getType()) &&
          (reduces || !sameMap || op.isDpsInit(&other)))
        return false;
      if (op.isDpsInit(&other) && needs(op, init, other))
        carried |= *loops ^ outputLoops(op, other).value_or(0);
    }
    if (llvm::popcount(carried) > (reduces ? 0 : 1))
      return false;
  }
  return true;
}

bool isImportableStructured(linalg::LinalgOp op) {
  return op.getNumLoops() < 64 && op.getNumDpsInits() > 0 &&
         op.getShapesToLoopsMap() && isSimpleBody(*op.getBlock()) &&
         llvm::all_of(op.getIndexingMapsArray(),
                      [](AffineMap map) { return map.getNumSymbols() == 0; }) &&
         hasSeparableOutputs(op);
}

ElementsAttr constantElements(Value value) {
  ElementsAttr elements;
  if (auto reference = value.getDefiningOp<memref::GetGlobalOp>()) {
    auto global = SymbolTable::lookupNearestSymbolFrom<memref::GlobalOp>(
        reference, reference.getNameAttr());
    return global ? global.getConstantInitValue() : nullptr;
  }
  matchPattern(value, m_Constant(&elements));
  return elements;
}

} // namespace

bool isView(Operation *op) {
  // A graph that read through this slice would seem to read other trips' tiles.
  if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op))
    if (auto shared = dyn_cast<BlockArgument>(slice.getSource()))
      return !isa<scf::ForallOp>(shared.getOwner()->getParentOp());
  return isa<tensor::CastOp, tensor::ExtractSliceOp, tensor::ExpandShapeOp,
             tensor::CollapseShapeOp, tensor::EmptyOp>(op);
}

bool hasGraphTypes(Operation *op) {
  return llvm::all_of(op->getOperandTypes(), isSupported) &&
         llvm::all_of(op->getResultTypes(), isSupported);
}

bool isImportable(Operation *op) {
  if (!hasGraphTypes(op))
    return false;
  if (auto structured = dyn_cast<linalg::LinalgOp>(op))
    return isImportableStructured(structured);
  if (isa<tensor::PadOp, tensor::GenerateOp>(op))
    return isSimpleBody(op->getRegion(0).front());
  if (isWinogradTransform(op))
    return isPlainTransform(op);
  if (isa<bufferization::MaterializeInDestinationOp>(op))
    return op->getNumResults() == 0;
  return isView(op) ||
         isa<linalg::SoftmaxOp, linalg::PackOp, linalg::UnPackOp,
             tensor::ConcatOp, tensor::SplatOp, memref::CopyOp>(op);
}

SmallVector<Value> buffersWrittenBy(Operation *op) {
  if (isa<memref::CopyOp>(op))
    return {op->getOperand(1)};
  auto writer = dyn_cast<DestinationStyleOpInterface>(op);
  if (!writer)
    return {};
  return llvm::filter_to_vector(
      ValueRange(writer.getDpsInits()),
      [](Value init) { return isa<MemRefType>(init.getType()); });
}

Importer::Importer(Graph &graph, llvm::StringMap<unsigned> &namesUsed,
                   const Constness &constness, const ExtentFacts &facts)
    : graph(graph),
      symbols(graph, facts,
              [this](Value value) -> std::optional<SmallVector<Index, 4>> {
                Operation *op = value.getDefiningOp();
                if (!tensors.count(value) &&
                    !(op && isView(op) && isImportable(op)))
                  return std::nullopt;
                return shapeOf(value);
              }),
      namesUsed(namesUsed), constness(constness) {}

void Importer::add(Operation *op) {
  if (auto structured = dyn_cast<linalg::LinalgOp>(op))
    return addStructured(structured);
  if (auto softmax = dyn_cast<linalg::SoftmaxOp>(op))
    return addSoftmax(softmax);
  if (isa<memref::CopyOp, bufferization::MaterializeInDestinationOp>(op))
    return define(op->getOperand(1), tensorOf(op->getOperand(0)), op);
  define(op->getNumResults() ? op->getResult(0) : buffersWrittenBy(op)[0],
         importData(op), op);
}

void Importer::requireShape(TensorId tensor, ArrayRef<Index> shape,
                            Operation *owner) {
  for (auto [has, needs] : llvm::zip_equal(graph.tensors[tensor].shape, shape))
    symbols.requireEqual(has, needs, owner);
}

void Importer::define(Value value, TensorId tensor, Operation *owner) {
  auto type = cast<ShapedType>(value.getType());
  if (isa<MemRefType>(type)) {
    requireShape(tensor, shapeOf(value), owner);
    buffers[value].current = tensor;
    return;
  }
  for (auto [extent, declared] :
       llvm::zip_equal(graph.tensors[tensor].shape, type.getShape()))
    if (ShapedType::isStatic(declared))
      symbols.requireEqual(extent, declared, owner);
  tensors[value] = tensor;
}

SmallVector<Index, 4> Importer::shapeOf(Value value) {
  return llvm::map_to_vector<4>(
      graph.tensors[tensorOf(value)].shape,
      [&](const Index &extent) { return symbols.resolve(extent); });
}

TensorId Importer::tensorOf(Value value) {
  if (auto found = tensors.find(value); found != tensors.end())
    return found->second;
  if (auto found = buffers.find(value); found != buffers.end())
    return found->second.current;
  Operation *op = value.getDefiningOp();
  if (op && isView(op) && isImportable(op)) {
    add(op);
    return tensors.lookup(value);
  }
  // Weights that an earlier graph has made are made again, to be folded here.
  if (constness.isKnown(op) && !op->hasTrait<OpTrait::ConstantLike>() &&
      (isRepeating || constness.makesWeights(op))) {
    llvm::SaveAndRestore repeating(isRepeating, true);
    add(op);
    return tensors.lookup(value);
  }
  std::optional<TensorId> constant = importConstant(value, op);
  TensorId tensor = constant ? *constant : importInput(value);
  if (isa<MemRefType>(value.getType()))
    buffers[value] = {tensor, tensor};
  else
    tensors[value] = tensor;
  return tensor;
}

TensorId Importer::importInput(Value value) {
  TensorId id =
      graph.addTensor(getElementTypeOrSelf(value), symbols.shapeOf(value));
  Tensor &tensor = graph.tensors[id];
  tensor.role = Tensor::Input;
  if (isa<MemRefType>(value.getType()))
    tensor.layout.strides = symbols.stridesOf(value);
  inputs[value] = id;
  return id;
}

std::optional<TensorId> Importer::importConstant(Value value,
                                                 Operation *owner) {
  ElementsAttr elements = constantElements(value);
  if (!elements)
    return std::nullopt;
  SmallVector<Index, 4> shape = symbols.shapeOf(value);
  ArrayRef<char> data;
  if (auto dense = dyn_cast<DenseElementsAttr>(elements)) {
    if (dense.isSplat())
      return append(owner, shape, [&](ArrayRef<Index>) {
        return graph.pool.constant(
            cast<TypedAttr>(dense.getSplatValue<Attribute>()));
      });
    data = dense.getRawData();
    if (dense.getElementType().isInteger(1)) {
      auto bits = dense.getValues<bool>();
      data = *graph.ownedData.emplace_back(
          std::make_shared<std::vector<char>>(bits.begin(), bits.end()));
    }
  } else if (auto resource = dyn_cast<DenseResourceElementsAttr>(elements)) {
    data = resource.getData();
  }
  Type element = elements.getElementType();
  if (int64_t(data.size()) != elements.getNumElements() * storageBytes(element))
    return std::nullopt;
  TensorId id = graph.addTensor(element, shape);
  graph.tensors[id].role = Tensor::Constant;
  graph.tensors[id].data = data;
  return id;
}

Expr Importer::scalarOf(Value value) {
  Type type = value.getType();
  if (type.isIndex())
    return graph.pool.position(type, symbols.of(value));
  TypedAttr constant;
  if (matchPattern(value, m_Constant(&constant)) &&
      isa<IntegerAttr, FloatAttr>(constant))
    return graph.pool.constant(constant);
  Expr parameter = graph.pool.leaf(ExprNode::Parameter, type, scalars.size());
  return scalars.insert({value, parameter}).first->second;
}

SmallVector<Expr> Importer::bodyOf(Block &body, ArrayRef<Expr> arguments,
                                   ArrayRef<Index> loops) {
  return importBody(graph, body, arguments, loops,
                    {[&](Value value) { return scalarOf(value); },
                     [&](Value value) { return tensorOf(value); }});
}

TensorId Importer::append(Stage stage, Operation *owner) {
  return append(std::move(stage), owner,
                isRepeating ? "weights" : owner->getName().stripDialect());
}

TensorId Importer::append(Stage stage, Operation *owner, StringRef kind) {
  stage.name = (kind + "_" + Twine(namesUsed[kind]++)).str();
  if (!isView(owner) &&
      !isa<arith::ConstantOp, bufferization::MaterializeInDestinationOp>(owner))
    stage.sources = {{owner->getName().getStringRef().str(),
                      formatLocation(owner->getLoc())}};
  return graph.stages.emplace_back(std::move(stage)).result;
}

TensorId Importer::append(Operation *owner, ArrayRef<Index> shape,
                          function_ref<Expr(ArrayRef<Index>)> value) {
  return append(graph.makeStage(shape, value), owner);
}

TensorId Importer::addOutput(TensorId source) {
  Stage copy =
      graph.makeStage(graph.tensors[source].shape, [&](ArrayRef<Index> at) {
        return graph.load(source, at);
      });
  copy.name = "output_" + std::to_string(namesUsed["output"]++);
  graph.tensors[copy.result].role = Tensor::Output;
  return graph.stages.emplace_back(std::move(copy)).result;
}

} // namespace tw
