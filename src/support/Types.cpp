#include "support/Types.h"
#include "mlir/IR/BuiltinTypes.h"
#include "support/Limits.h"

namespace tw {

int64_t elementBytes(Type type) {
  if (auto complex = dyn_cast<ComplexType>(type))
    return 2 * elementBytes(complex.getElementType());
  if (auto vector = dyn_cast<VectorType>(type))
    return checkedProduct(vector.getShape(),
                          elementBytes(vector.getElementType()))
        .value_or(INT64_MAX);
  return type.isIntOrFloat()
             ? std::max(llvm::divideCeil(type.getIntOrFloatBitWidth(), 8), 1u)
             : 8;
}

int64_t storageBytes(Type type) {
  bool isHeld =
      isa<IndexType, Float16Type, BFloat16Type, Float32Type, Float64Type>(
          type) ||
      (type.isSignlessInteger() &&
       llvm::is_contained({1u, 8u, 16u, 32u, 64u},
                          type.getIntOrFloatBitWidth()));
  return isHeld ? elementBytes(type) : 0;
}

Type signless(Type type) {
  if (!type.isIntOrIndex())
    return type;
  return IntegerType::get(type.getContext(),
                          type.isIndex() ? 64 : type.getIntOrFloatBitWidth());
}

Type shapedLike(Type like, Type element) {
  auto vector = dyn_cast<VectorType>(like);
  return vector ? vector.clone(element) : element;
}

TypedAttr inEveryLane(Type type, TypedAttr element) {
  auto vector = dyn_cast<VectorType>(type);
  if (!vector)
    return element;
  return DenseElementsAttr::get(vector, ArrayRef<Attribute>(element));
}

} // namespace tw
