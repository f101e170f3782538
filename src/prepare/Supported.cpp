#include "prepare/Supported.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/TypeUtilities.h"
#include "reader/Entry.h"
#include "support/Types.h"
#include "llvm/Support/Regex.h"

namespace tw {
namespace {

constexpr StringLiteral acceptedDialects[] = {
    "affine",  "arith", "bufferization", "builtin", "cf",
    "complex", "func",  "index",         "linalg",  "math",
    "memref",  "scf",   "tensor",        "ub",      "vector"};

/// The functions of mlir-runner's support libraries that the runtime has.
bool isRunnerFunction(StringRef name) {
  return llvm::Regex("^((printMemref(Shape)?|verifyMemRef)"
                     "(B?F16|[FC]32|[FC]64|I8|I16|I32|I64|Ind)|"
                     "printMemref([0-4]dF32|1d(F64|C32|C64|I8|I32|I64|Ind)|"
                     "Vector4x4xf32)|"
                     "print(I64|U64|F32|F64|Open|Close|Comma|Newline|Flops)|"
                     "rtclock|nanoTime)$")
      .match(name);
}

bool isSupported(Type type) {
  if (auto vector = dyn_cast<VectorType>(type); vector && vector.isScalable())
    return false;
  if (auto vector = dyn_cast<VectorType>(type))
    if (auto integer = dyn_cast<IntegerType>(vector.getElementType());
        integer && !integer.isSignless() && integer.getWidth() % 8)
      return false;
  if (auto tensor = dyn_cast<RankedTensorType>(type);
      tensor && tensor.getEncoding())
    return false;
  if (auto shaped = dyn_cast<ShapedType>(type))
    return isSupported(shaped.getElementType());
  if (auto complex = dyn_cast<ComplexType>(type))
    return isa<FloatType>(complex.getElementType()) &&
           isSupported(complex.getElementType());
  if (type.isInteger())
    return type.getIntOrFloatBitWidth() > 0;
  if (auto function = dyn_cast<FunctionType>(type))
    return llvm::none_of(
        llvm::concat<const Type>(function.getInputs(), function.getResults()),
        llvm::IsaPred<TensorType>);
  return type.isIndex() ||
         isa<Float16Type, BFloat16Type, Float32Type, Float64Type>(type);
}

template <typename... Kinds> bool isOneOf(OperationName name) {
  return ((name.getTypeID() == TypeID::get<Kinds>()) || ...);
}

/// Why no op of this name can be compiled, or nothing.
std::string obstacle(OperationName name) {
  if (!llvm::is_contained(acceptedDialects, name.getDialectNamespace()))
    return ("the '" + name.getDialectNamespace() + "' dialect is not supported")
        .str();
  if (isOneOf<vector::VectorScaleOp, vector::ScalableExtractOp,
              vector::ScalableInsertOp>(name))
    return "scalable sizes are not supported";
  if (isOneOf<arith::ScalingExtFOp, arith::ScalingTruncFOp>(name))
    return "its scale is an 8-bit float, which is not supported";
  if (isOneOf<memref::DmaStartOp, memref::DmaWaitOp, affine::AffineDmaStartOp,
              affine::AffineDmaWaitOp>(name))
    return "a CPU has no DMA engine; use memref.copy";
  return "";
}

/// Whether a memref of `element` holds its numbers back to back.
bool isDense(Type element) {
  auto vector = dyn_cast<VectorType>(element);
  if (!vector || vector.getRank() == 0)
    return true;
  Type lane = vector.getElementType();
  unsigned bits = lane.isIndex() ? 64 : lane.getIntOrFloatBitWidth();
  return bits >= 8 && llvm::isPowerOf2_64(bits * vector.getShape().back());
}

/// Whether the cast only says if integers are signed, or that they are indices.
bool keepsBits(UnrealizedConversionCastOp cast) {
  if (cast.getNumOperands() != 1 || cast.getNumResults() != 1)
    return false;
  auto bits = [](Type type) -> Type {
    Type element = signless(getElementTypeOrSelf(type));
    auto shaped = dyn_cast<ShapedType>(type);
    return shaped ? shaped.clone(element) : element;
  };
  return bits(cast.getOperand(0).getType()) ==
         bits(cast.getResult(0).getType());
}

LogicalResult check(Operation *op) {
  if (std::string reason = obstacle(op->getName()); !reason.empty())
    return emitError(op->getLoc())
           << "cannot compile '" << op->getName() << "': " << reason;
  if (auto cast = dyn_cast<vector::TypeCastOp>(op)) {
    Type from = cast.getMemRefType().getElementType(),
         to = cast.getResultMemRefType().getElementType();
    if (isa<VectorType>(from) != isa<VectorType>(to) &&
        !(isDense(from) && isDense(to)))
      return emitError(op->getLoc())
             << "cannot compile 'vector.type_cast' of " << from << " to " << to
             << ": the two are padded differently in memory";
  }
  if (auto cast = dyn_cast<UnrealizedConversionCastOp>(op);
      cast && !keepsBits(cast))
    return emitError(op->getLoc())
           << "cannot compile a conversion cast from " << op->getOperandTypes()
           << " to " << op->getResultTypes() << ": finish the conversion first";
  if (auto view = dyn_cast<memref::ViewOp>(op);
      view && isa<BaseMemRefType>(view.getType().getElementType()))
    return emitError(op->getLoc())
           << "cannot compile 'memref.view': a memref cannot be made of bytes";
  for (Type type : op->getResultTypes())
    if (!isSupported(type))
      return emitError(op->getLoc())
             << "cannot compile '" << op->getName() << "': the type " << type
             << " is not supported";
  if (FlatSymbolRefAttr callee = functionUsedBy(op);
      callee &&
      op->getParentOfType<ModuleOp>()
          .lookupSymbol<func::FuncOp>(callee)
          .isExternal() &&
      !isRunnerFunction(callee.getValue()))
    return emitError(op->getLoc())
           << "call to the undefined function '" << callee.getValue() << "'";
  if (auto global = dyn_cast<memref::GlobalOp>(op);
      global && global.isExternal())
    return emitError(op->getLoc())
           << "the global '" << global.getSymName() << "' is undefined";
  return success();
}

} // namespace

bool isSupported(OperationName name) { return obstacle(name).empty(); }

LogicalResult checkSupported(ModuleOp module) {
  return failure(module
                     .walk<WalkOrder::PreOrder>(
                         [](Operation *op) { return WalkResult(check(op)); })
                     .wasInterrupted());
}

} // namespace tw
