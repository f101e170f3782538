/// What the compiler needs to know of scalar and vector types.
#pragma once

#include "mlir/IR/BuiltinAttributes.h"
#include "support/Mlir.h"

namespace tw {

/// The bytes of an element of any type, saturating where that overflows.
int64_t elementBytes(Type type);

/// The bytes of a scalar in memory, or 0 for a type that stages cannot hold.
int64_t storageBytes(Type type);

/// The signless integer with the bits of an integer or index; else `type`.
Type signless(Type type);

/// `element`, or a vector of it as long as `like` is.
Type shapedLike(Type like, Type element);

/// A constant of `type`, which may be a vector.
TypedAttr inEveryLane(Type type, TypedAttr element);

} // namespace tw
