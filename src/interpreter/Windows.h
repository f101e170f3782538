/// Memrefs that show another memref's contents as elements of another type.
#pragma once

#include "interpreter/Values.h"
#include "mlir/IR/BuiltinTypes.h"

namespace tw::interpreter {

/// The elements that `bytes` holds from `shift` on, laid out as in C.
View viewOfBytes(const View &bytes, int64_t shift, Type element,
                 ArrayRef<int64_t> sizes);

/// The lanes of `source`, whose type is `from`, in vectors of another shape.
View viewOfLanes(const View &source, MemRefType from, MemRefType to);

} // namespace tw::interpreter
