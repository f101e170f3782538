#include "reader/Entry.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "support/Limits.h"
#include "support/Types.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/JSON.h"

namespace tw {
namespace {

struct Candidate {
  func::FuncOp function;
  /// Led by the names of the modules around it.
  std::string path;
};

void collect(ModuleOp module, const std::string &prefix,
             std::vector<Candidate> &found) {
  for (Operation &op : *module.getBody()) {
    if (auto function = dyn_cast<func::FuncOp>(op))
      found.push_back({function, prefix + function.getName().str()});
    else if (auto inner = dyn_cast<ModuleOp>(op))
      collect(inner,
              inner.getName() ? prefix + inner.getName()->str() + "::" : prefix,
              found);
  }
}

std::string listed(ArrayRef<Candidate> candidates) {
  constexpr size_t most = 40;
  SmallVector<std::string> names;
  for (const Candidate &candidate : candidates.take_front(most))
    names.push_back("'" + candidate.path + "'");
  if (candidates.size() > most)
    names.push_back(std::to_string(candidates.size() - most) + " more");
  return llvm::join(names, ", ");
}

bool crossesToC(Type element) {
  if (auto integer = dyn_cast<IntegerType>(element))
    return llvm::is_contained({1u, 8u, 16u, 32u, 64u}, integer.getWidth());
  return isa<IndexType, Float16Type, BFloat16Type, Float32Type, Float64Type>(
      element);
}

/// What keeps `type` from crossing to C, or nothing.
StringRef obstacle(Type type) {
  if (isa<UnrankedTensorType, UnrankedMemRefType>(type))
    return "it has no rank";
  if (auto tensor = dyn_cast<RankedTensorType>(type)) {
    if (tensor.getEncoding())
      return "only dense tensors are supported";
    type = tensor.getElementType();
  } else if (auto buffer = dyn_cast<MemRefType>(type)) {
    if (!buffer.isStrided())
      return "its layout is not strided";
    type = buffer.getElementType();
  }
  return crossesToC(type) ? ""
                          : "an entry takes and returns f16, bf16, f32, f64, "
                            "i1, i8, i16, i32, i64 and index, alone or in "
                            "tensors and memrefs";
}

constexpr StringLiteral nameKey = "tilewright.name",
                        extentsKey = "tilewright.extents",
                        unsignedKey = "tilewright.unsigned",
                        metadataKey = "tilewright.metadata";

std::string textOf(Attribute attribute) {
  auto text = dyn_cast_or_null<StringAttr>(attribute);
  if (!text)
    return "";
  return llvm::json::isUTF8(text) ? text.str() : llvm::json::fixUTF8(text);
}

Type labelledElement(Type type, DictionaryAttr label) {
  Type element = getElementTypeOrSelf(type);
  if (!label || !label.contains(unsignedKey) || !element.isInteger() ||
      element.isInteger(1))
    return element;
  return IntegerType::get(type.getContext(), element.getIntOrFloatBitWidth(),
                          IntegerType::Unsigned);
}

ValueType describe(Type type, DictionaryAttr label) {
  ValueType described{ValueType::Kind::Scalar};
  if (auto shaped = dyn_cast<ShapedType>(type)) {
    described.kind = isa<TensorType>(type) ? ValueType::Kind::Tensor
                                           : ValueType::Kind::Buffer;
    for (int64_t extent : shaped.getShape())
      described.shape.push_back(
          ShapedType::isDynamic(extent) ? ValueType::dynamic : extent);
    type = shaped.getElementType();
  }
  llvm::raw_string_ostream(described.element) << labelledElement(type, label);
  if (!label)
    return described;
  described.name = textOf(label.get(nameKey));
  if (auto names = label.getAs<ArrayAttr>(extentsKey);
      names && names.size() == described.shape.size())
    for (Attribute name : names)
      described.extentNames.push_back(textOf(name));
  return described;
}

LogicalResult checkType(Type type, Location location) {
  if (type.isInteger() && type.getIntOrFloatBitWidth() > limits::integerBits)
    return emitError(location) << type << " is over the limit of "
                               << limits::integerBits << " bits";
  auto shaped = dyn_cast<ShapedType>(type);
  if (!shaped || !shaped.hasRank())
    return success();
  if (shaped.getRank() > limits::rank)
    return emitError(location) << "a value has rank " << shaped.getRank()
                               << ", and the limit is " << limits::rank;
  SmallVector<int64_t> known =
      llvm::filter_to_vector(shaped.getShape(), ShapedType::isStatic);
  if (isa<VectorType>(type) &&
      checkedProduct(known).value_or(INT64_MAX) > limits::vectorElements)
    return emitError(location) << type << " is over the limit of "
                               << limits::vectorElements << " elements";
  int64_t each = elementBytes(shaped.getElementType());
  if (checkedProduct(known, each).value_or(INT64_MAX) <= limits::valueBytes)
    return checkType(shaped.getElementType(), location);
  double bytes = each;
  for (int64_t extent : known)
    bytes *= std::max<int64_t>(extent, 1);
  return emitError(location) << type << " takes " << formatBytes(bytes)
                             << " of memory, and the limit for one value is "
                             << formatBytes(limits::valueBytes);
}

/// A few bytes of text may stand for more elements than memory holds.
LogicalResult checkConstant(Operation *op) {
  ElementsAttr elements;
  if (auto global = dyn_cast<memref::GlobalOp>(op))
    elements = dyn_cast_or_null<ElementsAttr>(global.getInitialValueAttr());
  else if (op->hasTrait<OpTrait::ConstantLike>())
    elements = op->getAttrOfType<ElementsAttr>("value");
  if (!isa_and_nonnull<SplatElementsAttr, SparseElementsAttr>(elements))
    return success();
  ShapedType type = elements.getShapedType();
  int64_t bytes =
      checkedProduct(type.getShape(), elementBytes(type.getElementType()))
          .value_or(INT64_MAX);
  constexpr int64_t surelyFits = 64 << 20;
  int64_t limit = bytes <= surelyFits ? surelyFits : limits::memoryBytes() / 4;
  if (bytes <= limit)
    return success();
  return emitError(op->getLoc())
         << "a constant of type " << type << " takes " << formatBytes(bytes)
         << " of memory, and the limit is " << formatBytes(limit);
}

LogicalResult checkOp(Operation *op, int depth, DenseSet<Type> &seen) {
  if (depth > limits::nesting)
    return emitError(op->getLoc())
           << "nesting is deeper than the limit of " << limits::nesting;
  auto fits = [&](Type type) {
    return !seen.insert(type).second ||
           succeeded(checkType(type, op->getLoc()));
  };
  if (!llvm::all_of(op->getResultTypes(), fits) || failed(checkConstant(op)))
    return failure();
  for (Region &region : op->getRegions())
    for (Block &block : region) {
      if (!llvm::all_of(block.getArgumentTypes(), fits))
        return failure();
      for (Operation &inner : block)
        if (failed(checkOp(&inner, depth + 1, seen)))
          return failure();
    }
  return success();
}

} // namespace

FailureOr<func::FuncOp> findEntry(ModuleOp module, StringRef name) {
  name.consume_front("@");
  std::vector<Candidate> all;
  collect(module, "", all);
  SmallVector<Candidate> defined = llvm::filter_to_vector<1>(
      all, [](Candidate each) { return !each.function.isExternal(); });
  auto those = [&](function_ref<bool(Candidate)> test) {
    return llvm::filter_to_vector<1>(defined, test);
  };
  auto named = [&](StringRef wanted) {
    auto exact = those([&](Candidate each) { return each.path == wanted; });
    return !exact.empty() ? exact : those([&](Candidate each) {
      return each.function.getName() == wanted;
    });
  };

  auto chosen =
      name.empty()
          ? those([](Candidate each) { return each.function.isPublic(); })
          : named(name);
  if (name.empty() && chosen.size() != 1)
    chosen = named("main");
  if (chosen.size() == 1)
    return chosen.front().function;

  InFlightDiagnostic error = emitError(module.getLoc());
  if (defined.empty())
    return error << "the program defines no function";
  if (name.empty())
    return error << "cannot tell which function to enter; choose one of "
                 << listed(defined) << " with --entry";
  if (!chosen.empty())
    return error << "several functions are named '" << name
                 << "': " << listed(chosen);
  return error << "no function named '" << name
               << "' is defined; the program has " << listed(defined);
}

FlatSymbolRefAttr functionUsedBy(Operation *op) {
  if (auto call = dyn_cast<func::CallOp>(op))
    return call.getCalleeAttr();
  auto reference = dyn_cast<func::ConstantOp>(op);
  return reference ? reference.getValueAttr() : nullptr;
}

SmallVector<func::FuncOp> reachableFunctions(func::FuncOp entry) {
  SymbolTableCollection symbols;
  llvm::SetVector<func::FuncOp> functions;
  functions.insert(entry);
  for (size_t next = 0; next < functions.size(); ++next)
    func::FuncOp(functions[next]).walk([&](Operation *op) {
      if (FlatSymbolRefAttr name = functionUsedBy(op))
        functions.insert(
            symbols.lookupNearestSymbolFrom<func::FuncOp>(op, name));
    });
  return llvm::to_vector(functions);
}

FailureOr<Signature> signatureOf(func::FuncOp function) {
  Signature signature{function.getName().str()};
  auto add = [&](TypeRange types, ArrayAttr labels, StringRef role,
                 std::vector<ValueType> &described) -> LogicalResult {
    for (auto [index, type] : llvm::enumerate(types)) {
      if (StringRef reason = obstacle(type); !reason.empty())
        return emitError(function.getLoc())
               << role << " " << index << " of '" << function.getName()
               << "' has the unsupported type " << type << ": " << reason;
      described.push_back(describe(
          type, labels ? cast<DictionaryAttr>(labels[index]) : nullptr));
    }
    return success();
  };
  if (failed(add(function.getArgumentTypes(), function.getArgAttrsAttr(),
                 "argument", signature.arguments)) ||
      failed(add(function.getResultTypes(), function.getResAttrsAttr(),
                 "result", signature.results)))
    return failure();
  signature.hasState = llvm::any_of(
      function->getParentOfType<ModuleOp>().getOps<memref::GlobalOp>(),
      [](memref::GlobalOp global) { return !global.getConstant(); });
  if (auto metadata = function->getAttrOfType<DictionaryAttr>(metadataKey))
    for (NamedAttribute entry : metadata)
      signature.metadata[textOf(entry.getName())] = textOf(entry.getValue());
  return signature;
}

Type resultElement(func::FuncOp function, unsigned result) {
  return labelledElement(function.getResultTypes()[result],
                         function.getResultAttrDict(result));
}

DictionaryAttr makeLabel(MLIRContext &context, StringRef name,
                         ArrayRef<StringRef> extentNames, bool isUnsigned) {
  Builder builder(&context);
  NamedAttrList label;
  label.set(nameKey, builder.getStringAttr(name));
  if (llvm::any_of(extentNames, [](StringRef each) { return !each.empty(); }))
    label.set(extentsKey, builder.getStrArrayAttr(extentNames));
  if (isUnsigned)
    label.set(unsignedKey, builder.getUnitAttr());
  return label.getDictionary(&context);
}

void setMetadata(func::FuncOp function,
                 const std::map<std::string, std::string> &metadata) {
  Builder builder(function);
  NamedAttrList entries;
  for (const auto &[key, value] : metadata)
    entries.append(key, builder.getStringAttr(value));
  function->setAttr(metadataKey, builder.getDictionaryAttr(entries));
}

LogicalResult checkLimits(ModuleOp module) {
  DenseSet<Type> seen;
  return checkOp(module, 0, seen);
}

} // namespace tw
