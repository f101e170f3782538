// Making tensors, and reading their elements.
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Matchers.h"
#include "operators/Builder.h"
#include "support/Limits.h"
#include "support/Types.h"
#include "llvm/Support/SaveAndRestore.h"

namespace tw::ops {

int64_t axisAmong(int64_t axis, int64_t rank) {
  refuseUnless(axis >= -rank && axis < rank,
               "there is no axis " + Twine(axis) + " among " + Twine(rank));
  return axis < 0 ? axis + rank : axis;
}

int64_t Tensor::axis(int64_t axis) const { return axisAmong(axis, rank()); }

std::optional<SmallVector<int64_t>> staticShape(ArrayRef<Index> shape) {
  SmallVector<int64_t> extents;
  for (const Index &extent : shape) {
    if (!extent.constant())
      return std::nullopt;
    extents.push_back(*extent.constant());
  }
  return extents;
}

Shape joined(ArrayRef<Index> first, ArrayRef<Index> second) {
  Shape all = first;
  llvm::append_range(all, second);
  return all;
}

Point joined(At first, At second) {
  Point all(first);
  llvm::append_range(all, second);
  return all;
}

Tensors joined(ArrayRef<Tensor> first, ArrayRef<Tensor> second) {
  Tensors all = first;
  llvm::append_range(all, second);
  return all;
}

Point delinearize(Scalar flat, ArrayRef<Index> shape) {
  Point at(shape.size(), flat);
  for (size_t axis = shape.size(); axis-- > 1;) {
    Index divisor = max(shape[axis], 1);
    at[axis] = at[0] % divisor;
    at[0] = at[0] / divisor;
  }
  return at;
}

Scalar linearize(Builder &b, At at, ArrayRef<Index> shape) {
  Scalar flat = b.integer(0);
  for (auto [coordinate, extent] : llvm::zip_equal(at, shape))
    flat = flat * extent + coordinate;
  return flat;
}

RankedTensorType Builder::typeOf(Type element, ArrayRef<Index> shape) const {
  refuseUnless(shape.size() <= limits::rank,
               "a value has rank " + Twine(shape.size()) +
                   ", and the limit is " + Twine(limits::rank));
  SmallVector<int64_t> sizes, fixed;
  for (const Index &extent : shape) {
    std::optional<int64_t> known = extents.resolve(extent).constant();
    sizes.push_back(known.value_or(ShapedType::kDynamic));
    if (known && known != 0)
      fixed.push_back(*known);
  }
  refuseUnless(checkedProduct(fixed).value_or(INT64_MAX) <= limits::valueBytes,
               "a value has a negative extent, or is over the limit of " +
                   formatBytes(limits::valueBytes));
  return RankedTensorType::get(sizes, storedType(element));
}

Tensor Builder::refreshed(Tensor tensor) {
  Shape shape;
  for (const Index &extent : tensor.shape)
    shape.push_back(extents.resolve(extent));
  tensor.shape = keptShapes.emplace_back(std::move(shape));
  return tensor;
}

Tensor Builder::wrap(Type element, ArrayRef<Index> shape, Value value) {
  (void)typeOf(element, shape);
  Shape own;
  for (const Index &extent : shape)
    own.push_back(shortened(extents.resolve(extent)));
  return {element, keptShapes.emplace_back(std::move(own)), value};
}

Tensor Builder::adopt(Type element, Value value) {
  Shape shape;
  for (auto [axis, size] :
       llvm::enumerate(cast<ShapedType>(value.getType()).getShape())) {
    if (ShapedType::isStatic(size)) {
      shape.push_back(size);
      continue;
    }
    OpBuilder builder = host();
    Value position = valueOf(Index(axis)), extent;
    if (isa<MemRefType>(value.getType()))
      extent = memref::DimOp::create(builder, location, value, position);
    else
      extent = tensor::DimOp::create(builder, location, value, position);
    shape.push_back(newSymbol(extent, {0, Bounds::infinity}));
  }
  return wrap(element, shape, value);
}

Tensor Builder::constant(Type element, ElementsAttr elements) {
  ArrayRef<int64_t> sizes = elements.getShapedType().getShape();
  Tensor tensor = wrap(element, Shape(sizes.begin(), sizes.end()), nullptr);
  tensor.constant = elements;
  return tensor;
}

Tensor Builder::fromScalars(Type element, ArrayRef<Index> shape, At elements) {
  Tensor tensor = wrap(element, shape, nullptr);
  tensor.known = keptElements.emplace_back(elements.vec());
  return tensor;
}

Value Builder::castTo(Type type, Value tensor) {
  llvm::SaveAndRestore outside(body, static_cast<Body *>(nullptr));
  if (failed(verifyCompatibleShape(type, tensor.getType())))
    throw Refusal{"extents disagree", /*failsWhenRun=*/true};
  return type == tensor.getType() ? tensor : emit("tensor.cast", tensor, type);
}

Value Builder::uninitialised(Type element, ArrayRef<Index> shape) {
  (void)typeOf(element, shape);
  SmallVector<OpFoldResult> sizes = foldedValues(shape);
  OpBuilder builder = host();
  return tensor::EmptyOp::create(builder, location, sizes, storedType(element));
}

Value Builder::valueOf(const Tensor &tensor) {
  llvm::SaveAndRestore outside(body, static_cast<Body *>(nullptr));
  RankedTensorType type = typeOf(tensor.element, tensor.shape);
  if (tensor.value)
    return castTo(type, tensor.value);
  if (tensor.constant)
    return constantValue(cast<TypedAttr>(tensor.constant));
  if (tensor.known.empty())
    return uninitialised(tensor.element, tensor.shape);
  SmallVector<Value> values;
  SmallVector<Attribute> attributes;
  for (Scalar scalar : tensor.known) {
    values.push_back(valueOf(scalar));
    if (Attribute known; matchPattern(values.back(), m_Constant(&known)))
      attributes.push_back(known);
  }
  if (attributes.size() == values.size())
    return constantValue(DenseElementsAttr::get(type, attributes));
  return emit("tensor.from_elements", values, type);
}

Tensor Builder::fill(ArrayRef<Index> shape, Scalar value) {
  constexpr int64_t maxKnown = 64;
  RankedTensorType type = typeOf(value.type, shape);
  if (llvm::is_contained(type.getShape(), 0))
    return fromScalars(value.type, shape, {});
  if (type.hasStaticShape() && type.getNumElements() <= maxKnown)
    return fromScalars(value.type, shape, Point(type.getNumElements(), value));
  Value scalar = valueOf(value), blank = uninitialised(value.type, shape);
  OpBuilder builder = host();
  return wrap(
      value.type, shape,
      linalg::FillOp::create(builder, location, scalar, blank).getResult(0));
}

Scalar Builder::readKnown(const Tensor &tensor, int64_t position) {
  if (!tensor.constant)
    return tensor.known[position];
  Type type = storedType(tensor.element);
  auto resource = dyn_cast<DenseResourceElementsAttr>(tensor.constant);
  if (!resource)
    return wrap(tensor.element,
                constantValue(cast<DenseElementsAttr>(tensor.constant)
                                  .getValues<TypedAttr>()[position]));
  uint64_t word = 0;
  int64_t bytes = storageBytes(type);
  std::memcpy(&word, resource.getData().data() + position * bytes, bytes);
  if (auto real = dyn_cast<FloatType>(type))
    return wrap(type, constantValue(FloatAttr::get(
                          type, APFloat(real.getFloatSemantics(),
                                        APInt(8 * bytes, word)))));
  return whole(tensor.element, word);
}

Scalar Builder::read(const Tensor &tensor, At at) {
  refuseUnless(at.size() == tensor.shape.size(),
               "an operand has rank " + Twine(tensor.rank()) +
                   ", and must have rank " + Twine(at.size()));
  if (llvm::is_contained(tensor.shape, Index(0)))
    return number(tensor.element, 0);
  if (tensor.isKnown()) {
    auto isFirst = [&](Scalar other) {
      Scalar first = tensor.known.front();
      return other.value == first.value &&
             (!first.index || *other.index == *first.index);
    };
    if (tensor.size() == 1 ||
        (!tensor.constant && llvm::all_of(tensor.known, isFirst)))
      return readKnown(tensor, 0);
    if (llvm::all_of(at, [](Scalar x) { return x.asInteger().has_value(); })) {
      int64_t position = 0;
      for (auto [coordinate, extent] : llvm::zip_equal(at, tensor.shape)) {
        refuseUnless(uint64_t(*coordinate.asInteger()) <
                         uint64_t(*extent.constant()),
                     "an index is out of range");
        position = position * *extent.constant() + *coordinate.asInteger();
      }
      return readKnown(tensor, position);
    }
  }
  if (isEvaluating)
    throw NotKnown();

  Value source = valueOf(tensor);
  Type type = storedType(tensor.element);
  if (std::optional<AffineMap> map = accessOf(tensor, at)) {
    size_t number = 0;
    while (number < body->inputs.size() &&
           (body->inputs[number] != source || body->maps[number] != *map))
      ++number;
    if (number == body->inputs.size()) {
      body->inputs.push_back(source);
      body->maps.push_back(*map);
      body->scope.block->insertArgument(number, type, location);
    }
    return wrap(tensor.element, body->scope.block->getArgument(number));
  }
  SmallVector<Value> operands = {source};
  for (Scalar coordinate : at)
    operands.push_back(positionOf(coordinate));
  return wrap(tensor.element, emit("tensor.extract", operands, type));
}

Scalar Builder::read(const Tensor &tensor, std::initializer_list<Operand> at) {
  Point point;
  for (const Operand &coordinate : at)
    point.push_back(coordinate.scalar.builder ? coordinate.scalar
                                              : coordinate.as(*this, i64));
  return read(tensor, At(point));
}

Scalar Builder::readBroadcast(const Tensor &tensor, At at) {
  refuseUnless(tensor.shape.size() <= at.size(),
               "an operand of rank " + Twine(tensor.rank()) +
                   " cannot be broadcast to rank " + Twine(at.size()));
  Point point(at.take_back(tensor.rank()));
  for (auto [coordinate, extent] : llvm::zip_equal(point, tensor.shape))
    if (same(extent, 1))
      coordinate = integer(0);
  return read(tensor, point);
}

Point Builder::elementsOf(const Tensor &tensor) {
  constexpr int64_t most = 1 << 16;
  std::optional<int64_t> count = extents.resolve(tensor.size()).constant();
  refuseUnless(count && *count <= most,
               "the length of a list of extents, axes or bounds must be small, "
               "and known before the program runs");
  Point elements;
  for (int64_t position = 0; position < *count; ++position)
    elements.push_back(
        read(tensor, delinearize(integer(position), refreshed(tensor).shape)));
  return elements;
}

Scalar Builder::only(const Tensor &tensor) {
  for (const Index &extent : tensor.shape)
    requireEqual(extent, 1, "the extent of a scalar operand and 1");
  return read(tensor, Point(tensor.rank(), integer(0)));
}

Tensor Builder::write(const Tensor &tensor, At at, Scalar value) {
  if (llvm::is_contained(tensor.shape, Index(0)))
    return tensor;
  Value scalar = valueOf(Operand(value).as(*this, tensor.element));
  Value destination = valueOf(tensor);
  SmallVector<Value> positions;
  for (Scalar coordinate : at)
    positions.push_back(positionOf(coordinate));
  OpBuilder builder = host();
  return wrap(tensor.element, tensor.shape,
              tensor::InsertOp::create(builder, location, scalar, destination,
                                       positions));
}

} // namespace tw::ops
