/// Between `Index` and the ops that compute integers.
#pragma once

#include "mlir/IR/Builders.h"
#include "symbolic/Index.h"

namespace tw {

/// What `op` computes from its operands, if it is arithmetic that an `Index`
/// can hold.
std::optional<Index> readIndexOp(Operation *op,
                                 function_ref<Index(Value)> operand);

/// The tensor or buffer and the dimension whose extent `op` asks for, if it
/// does, and they are known.
std::optional<std::pair<Value, unsigned>> readExtentOp(Operation *op);

/// Emits the last step of `index`, which is neither a constant nor a lone
/// variable, with `arith` ops. The caller supplies the smaller parts, and so
/// decides where they go and whether they are reused.
Value emitIndexOp(OpBuilder &builder, Location loc, const Index &index,
                  function_ref<Value(const Index &)> part);

} // namespace tw
