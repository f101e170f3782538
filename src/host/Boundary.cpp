#include "host/Boundary.h"
#include "codegen/Emitter.h"
#include "codegen/Runtime.h"
#include "graph/Layout.h"
#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/MemRef/Transforms/Transforms.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SCF/Transforms/Patterns.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "reader/Entry.h"
#include "runtime/Runtime.h"
#include "support/Ops.h"

namespace tw {
namespace {

MemRefType denseType(ShapedType type) {
  return MemRefType::get(type.getShape(), type.getElementType());
}

OpFoldResult multiplyAdd(ImplicitLocOpBuilder &b, OpFoldResult x,
                         OpFoldResult y, OpFoldResult z) {
  auto value = [&](OpFoldResult folded) {
    return getValueOrCreateConstantIndexOp(b, b.getLoc(), folded);
  };
  return getAsOpFoldResult(b.createOrFold<arith::AddIOp>(
      b.createOrFold<arith::MulIOp>(value(x), value(y)), value(z)));
}

/// Strides and an offset that satisfy `type`, and the elements that they span.
struct Placement {
  SmallVector<OpFoldResult> sizes, strides;
  OpFoldResult offset, span;
};

Placement place(ImplicitLocOpBuilder &b, MemRefType type, Value shaped) {
  auto [strides, offset] = type.getStridesAndOffset();
  Placement placement{SmallVector<OpFoldResult>(type.getRank()),
                      SmallVector<OpFoldResult>(type.getRank())};
  OpFoldResult zero = b.getIndexAttr(0), next = b.getIndexAttr(1);
  int64_t first = ShapedType::isDynamic(offset) ? 0 : offset;
  placement.offset = b.getIndexAttr(first);
  placement.span = b.getIndexAttr(first + 1);
  for (int64_t i = type.getRank(); i-- > 0;) {
    placement.sizes[i] =
        type.isDynamicDim(i)
            ? OpFoldResult(linalg::createOrFoldDimOp(b, b.getLoc(), shaped, i))
            : b.getIndexAttr(type.getDimSize(i));
    bool isFree = ShapedType::isDynamic(strides[i]);
    placement.strides[i] =
        isFree
            ? OpFoldResult(getValueOrCreateConstantIndexOp(b, b.getLoc(), next))
            : b.getIndexAttr(strides[i]);
    next = multiplyAdd(b, placement.strides[i], placement.sizes[i], zero);
    placement.span = multiplyAdd(b, placement.strides[i], placement.sizes[i],
                                 placement.span);
  }
  return placement;
}

/// Whether a dense buffer can stand for one of `type` as it is.
bool allowsDense(MemRefType type) {
  auto [strides, offset] = type.getStridesAndOffset();
  for (auto [stride, dense] :
       llvm::zip_equal(strides, denseType(type).getStridesAndOffset().first))
    if (ShapedType::isStatic(stride) && stride != dense)
      return false;
  return offset == 0 || ShapedType::isDynamic(offset);
}

void forEachReturn(
    func::FuncOp function,
    function_ref<void(ImplicitLocOpBuilder &, func::ReturnOp)> visit) {
  for (Block &block : function.getBody())
    if (auto exit = dyn_cast<func::ReturnOp>(block.getTerminator())) {
      ImplicitLocOpBuilder builder(exit.getLoc(), exit);
      visit(builder, exit);
    }
}

/// Lets `argument` arrive dense. With `isPrivate`, the caller's is not written.
void adaptBuffer(func::FuncOp function, BlockArgument argument,
                 bool isPrivate) {
  auto type = cast<MemRefType>(argument.getType());
  if (type == denseType(type) && !isPrivate)
    return;
  SmallVector<OpOperand *> uses =
      llvm::to_vector(llvm::make_pointer_range(argument.getUses()));
  argument.setType(denseType(type));
  auto b = ImplicitLocOpBuilder::atBlockBegin(argument.getLoc(),
                                              argument.getOwner());
  Value view = argument;
  if (!allowsDense(type)) {
    Placement placement = place(b, type, argument);
    Value storage =
        memref::AllocOp::create(b, placement.span, type.getElementType());
    view = memref::ReinterpretCastOp::create(
        b, type, storage, placement.offset, placement.sizes, placement.strides);
  } else if (isPrivate) {
    view = memref::AllocOp::create(
        b, memref::getMixedSizes(b, b.getLoc(), argument),
        type.getElementType());
  }
  if (view != argument)
    memref::CopyOp::create(b, argument, view);
  if (view != argument && !isPrivate)
    forEachReturn(function, [&](ImplicitLocOpBuilder &atExit, func::ReturnOp) {
      memref::CopyOp::create(atExit, view, argument);
    });
  if (view.getType() != type)
    view = memref::CastOp::create(b, type, view);
  for (OpOperand *use : uses)
    use->set(view);
}

/// Adapts the arguments, and has `deliver` put each result into the buffer that
/// `destinationFor` gives its type. A null type means that it has none.
void adapt(func::FuncOp function, bool isPrivate,
           function_ref<MemRefType(Type)> destinationFor,
           function_ref<void(ImplicitLocOpBuilder &, Value, Value)> deliver) {
  Block &entry = function.front();
  function.removeArgAttrsAttr();
  function.removeResAttrsAttr();
  size_t count = entry.getNumArguments();
  SmallVector<Value> destinations;
  for (Type result : function.getResultTypes()) {
    MemRefType type = destinationFor(result);
    destinations.push_back(type ? entry.addArgument(type, function.getLoc())
                                : Value());
  }
  forEachReturn(function,
                [&](ImplicitLocOpBuilder &builder, func::ReturnOp exit) {
                  for (auto [result, destination] :
                       llvm::zip_equal(exit.getOperands(), destinations))
                    if (destination)
                      deliver(builder, result, destination);
                  exit->setOperands({});
                });
  for (BlockArgument argument : entry.getArguments().take_front(count))
    if (isa<MemRefType>(argument.getType()))
      adaptBuffer(function, argument, isPrivate);
  function.setType(
      FunctionType::get(function.getContext(), entry.getArgumentTypes(), {}));
  for (BlockArgument argument : entry.getArguments())
    if (isa<TensorType>(argument.getType()))
      function.setArgAttr(argument.getArgNumber(), "bufferization.writable",
                          BoolAttr::get(function.getContext(), false));
}

/// A result of dynamic shape arrives as its first element.
MemRefType resultBuffer(Type type) {
  auto shaped = dyn_cast<ShapedType>(type);
  return shaped && shaped.hasStaticShape()
             ? denseType(shaped)
             : MemRefType::get({}, getElementTypeOrSelf(type));
}

void copyResult(ImplicitLocOpBuilder &b, Value result, Value destination) {
  if (isa<MemRefType>(result.getType()))
    memref::CopyOp::create(b, result, destination);
  else
    bufferization::MaterializeInDestinationOp::create(
        b, Type(), result, destination,
        /*restrict=*/false, /*writable=*/true);
}

void storeResult(ImplicitLocOpBuilder &b, Value result, Value destination) {
  auto type = dyn_cast<ShapedType>(result.getType());
  if (!type) {
    memref::StoreOp::create(b, result, destination, ValueRange());
    return;
  }
  if (!type.hasStaticShape()) {
    Placement placement = place(b, denseType(type), result);
    destination = memref::ReinterpretCastOp::create(
        b, denseType(type), destination, placement.offset, placement.sizes,
        placement.strides);
  }
  copyResult(b, result, destination);
}

MemRefType extentsBuffer(Type type) {
  auto shaped = dyn_cast<ShapedType>(type);
  if (!shaped || shaped.hasStaticShape())
    return nullptr;
  return MemRefType::get({shaped.getRank()}, IndexType::get(type.getContext()));
}

void storeExtents(ImplicitLocOpBuilder &b, Value result, Value destination) {
  SmallVector<Value> extents;
  for (int64_t i = 0; i < cast<ShapedType>(result.getType()).getRank(); ++i)
    extents.push_back(linalg::createOrFoldDimOp(b, b.getLoc(), result, i));
  for (auto [i, extent] : llvm::enumerate(extents))
    memref::StoreOp::create(b, extent, destination,
                            arith::ConstantIndexOp::create(b, i).getResult());
}

/// Whether the code between structured ops reads an integer that one computed.
bool readsComputedIntegers(func::FuncOp function) {
  return anyOp(function, [](Operation *op) {
    auto read = dyn_cast<tensor::ExtractOp>(op);
    return read && read.getType().isIntOrIndex() &&
           !read.getType().isInteger(1) &&
           !op->getParentOfType<linalg::LinalgOp>() &&
           !isa<BlockArgument>(read.getTensor()) &&
           !matchPattern(read.getTensor(), m_Constant());
  });
}

void deliverLate(ImplicitLocOpBuilder &b, Value result, Value destination) {
  MemRefType extentsType = extentsBuffer(result.getType());
  if (!extentsType)
    return storeResult(b, result, destination);
  auto type = cast<ShapedType>(result.getType());
  Value elements = memref::AllocOp::create(
      b, place(b, denseType(type), result).sizes, type.getElementType());
  copyResult(b, result, elements);
  Value extents = memref::AllocOp::create(b, extentsType);
  storeExtents(b, elements, extents);

  SmallVector<Value> addresses;
  for (Value buffer : {destination, elements, extents})
    addresses.push_back(
        memref::ExtractAlignedPointerAsIndexOp::create(b, buffer));
  auto module =
      elements.getParentBlock()->getParentOp()->getParentOfType<ModuleOp>();
  auto deliver = module.lookupSymbol<func::FuncOp>("twDeliver");
  if (!deliver) {
    deliver = func::FuncOp::create(b.getLoc(), "twDeliver",
                                   b.getFunctionType(TypeRange(addresses), {}));
    deliver.setPrivate();
    module.push_back(deliver);
  }
  func::CallOp::create(b, deliver, addresses);
}

/// Gives `shapes` a body that says of each dynamic result that it comes late.
void announceLateResults(func::FuncOp shapes) {
  SmallVector<Type> types;
  for (Type type : shapes.getArgumentTypes())
    types.push_back(isa<ShapedType>(type) ? denseType(cast<ShapedType>(type))
                                          : type);
  size_t arguments = types.size();
  for (Type result : shapes.getResultTypes())
    if (MemRefType extents = extentsBuffer(result))
      types.push_back(extents);
  shapes.setType(FunctionType::get(shapes.getContext(), types, {}));
  auto b =
      ImplicitLocOpBuilder::atBlockEnd(shapes.getLoc(), shapes.addEntryBlock());
  for (Value extents : shapes.getArguments().drop_front(arguments))
    memref::StoreOp::create(
        b, arith::ConstantIndexOp::create(b, TW_LATE_EXTENT), extents,
        arith::ConstantIndexOp::create(b, 0).getResult());
  func::ReturnOp::create(b);
}

/// Asking for extents must not change the program's state. The function works
/// on copies of the globals, or restores those that its callees may write.
void protectGlobals(func::FuncOp function) {
  auto b =
      ImplicitLocOpBuilder::atBlockBegin(function.getLoc(), &function.front());
  SymbolTableCollection tables;
  llvm::MapVector<Attribute, SmallVector<memref::GetGlobalOp>> references;
  for (func::FuncOp reached : reachableFunctions(function))
    reached.walk([&](memref::GetGlobalOp op) {
      if (!tables
               .lookupNearestSymbolFrom<memref::GlobalOp>(op, op.getNameAttr())
               .getConstant())
        references[op.getNameAttr()].push_back(op);
    });
  for (auto &[name, ops] : references) {
    Value global = b.clone(*ops.front())->getResult(0);
    Value copy = memref::AllocOp::create(b, ops.front().getType());
    memref::CopyOp::create(b, global, copy);
    if (function->isAncestor(ops.back()))
      for (memref::GetGlobalOp op : ops)
        op.replaceAllUsesWith(copy);
    else
      forEachReturn(function,
                    [&](ImplicitLocOpBuilder &atExit, func::ReturnOp) {
                      memref::CopyOp::create(atExit, copy, global);
                    });
  }
}

/// Leaves only what the extents need. Graphs answer for their own results, but
/// loops have to be seen through here.
void keepOnlyShapes(func::FuncOp function) {
  auto module = function->getParentOfType<ModuleOp>();
  bool hasLoops = false;
  function.walk([&](Operation *op) {
    auto call = dyn_cast<func::CallOp>(op);
    hasLoops |= isa<LoopLikeOpInterface>(op);
    if (isa<vector::PrintOp>(op) ||
        (call && call.use_empty() &&
         module.lookupSymbol<func::FuncOp>(call.getCallee()).isExternal()))
      op->erase();
  });
  if (!hasLoops)
    return;
  RewritePatternSet patterns(function.getContext());
  memref::populateResolveRankedShapedTypeResultDimsPatterns(patterns);
  scf::populateSCFForLoopCanonicalizationPatterns(patterns);
  scf::ForallOp::getCanonicalizationPatterns(patterns, function.getContext());
  (void)applyPatternsGreedily(function, std::move(patterns));
}

} // namespace

Boundary adaptToC(func::FuncOp entry, bool allowsLateResults) {
  bool isDynamic = llvm::any_of(entry.getResultTypes(), extentsBuffer);
  bool isLate = isDynamic && allowsLateResults && readsComputedIntegers(entry);
  OpBuilder builder(entry);
  auto shapes = cast<func::FuncOp>(isDynamic && !isLate
                                       ? builder.clone(*entry)
                                       : builder.cloneWithoutRegions(*entry));
  shapes.setName("tw.shapes");
  entry.setName("tw.call");
  if (shapes.isExternal()) {
    shapes.removeArgAttrsAttr();
    shapes.removeResAttrsAttr();
    if (!isLate)
      shapes.setType(builder.getFunctionType({}, {}));
    announceLateResults(shapes);
  } else {
    adapt(shapes, /*isPrivate=*/true, extentsBuffer, storeExtents);
    protectGlobals(shapes);
    keepOnlyShapes(shapes);
  }
  adapt(entry, /*isPrivate=*/false, resultBuffer,
        isLate ? deliverLate : storeResult);
  return {entry, shapes};
}

void addSlotWrapper(func::FuncOp function, StringRef name) {
  OpBuilder builder(function);
  Location loc = function.getLoc();
  Type pointer = LLVM::LLVMPointerType::get(function.getContext());
  auto wrapper = func::FuncOp::create(builder, loc, name,
                                      builder.getFunctionType(pointer, {}));
  Block &body = *wrapper.addEntryBlock();
  Emitter e(body, loc, nullptr);
  LLVMTypeConverter converter(function.getContext());
  int64_t nextSlot = 0;
  auto take = [&](Type type) {
    return e.loadSlot(body.getArgument(0), nextSlot++, type);
  };

  SmallVector<Value> arguments;
  for (Type type : function.getArgumentTypes()) {
    Type lowered = converter.convertType(type);
    Value value;
    if (auto buffer = dyn_cast<MemRefType>(type)) {
      auto descriptor = MemRefDescriptor::poison(e.builder, loc, lowered);
      // Releasing a null pointer does nothing, so the caller's memory is safe.
      descriptor.setAllocatedPtr(e.builder, loc,
                                 e.create<LLVM::ZeroOp>(pointer));
      descriptor.setAlignedPtr(e.builder, loc, take(pointer));
      descriptor.setConstantOffset(e.builder, loc, 0);
      SmallVector<Index> shape;
      for (int64_t extent : buffer.getShape()) {
        shape.push_back(ShapedType::isDynamic(extent)
                            ? e.bind(take(builder.getI64Type()))
                            : extent);
        if (ShapedType::isDynamic(extent))
          e.when(e.isLess(shape.back(), 0), [&] {
            emitFailure(e.builder, loc, function->getParentOfType<ModuleOp>(),
                        "an extent is negative");
          });
      }
      for (auto [i, stride] :
           llvm::enumerate(Layout::rowMajor(shape).strides)) {
        descriptor.setSize(e.builder, loc, i, e.index(shape[i]));
        descriptor.setStride(e.builder, loc, i, e.index(stride));
      }
      value = descriptor;
    } else {
      value = take(lowered);
    }
    arguments.push_back(
        lowered == type
            ? value
            : e.create<UnrealizedConversionCastOp>(type, value).getResult(0));
  }
  e.create<func::CallOp>(function, arguments);
  e.create<func::ReturnOp>();
  function.setPrivate();
}

} // namespace tw
