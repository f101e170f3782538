/// The function that a program is entered by, and what it must keep to.
#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "support/Mlir.h"
#include "support/Signature.h"

namespace tw {

/// The function called `name`, in `module` or a module inside it; `outer::name`
/// tells namesakes apart. With no name: the only public function, else `main`.
/// The error lists the functions.
FailureOr<func::FuncOp> findEntry(ModuleOp module, StringRef name);

/// The function that `op` calls or takes the address of, if any.
FlatSymbolRefAttr functionUsedBy(Operation *op);

/// `entry`, and every function that it may come to call.
SmallVector<func::FuncOp> reachableFunctions(func::FuncOp entry);

/// Refuses by name a type that cannot be passed to or from C. Unsigned integers
/// keep their spelling, such as `ui8`.
FailureOr<Signature> signatureOf(func::FuncOp function);

/// The element type of a result as callers see it.
Type resultElement(func::FuncOp function, unsigned result);

/// The attributes of an argument or result that `signatureOf` reads. An integer
/// that `isUnsigned` is signless inside the program, as `arith` needs.
DictionaryAttr makeLabel(MLIRContext &context, StringRef name,
                         ArrayRef<StringRef> extentNames, bool isUnsigned);
void setMetadata(func::FuncOp function,
                 const std::map<std::string, std::string> &metadata);

/// Refuses ranks, static sizes and nesting past the stated limits.
LogicalResult checkLimits(ModuleOp module);

} // namespace tw
