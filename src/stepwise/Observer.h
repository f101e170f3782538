/// Compares a program with what it was one step earlier.
#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "support/Mlir.h"
#include "llvm/ADT/StringSet.h"

namespace tw {

class Observer {
public:
  Observer(ModuleOp program, std::string sizes);

  /// Reports at `place` if `step` changed an answer, and warns once of each
  /// function that cannot be judged. The step changed only what is in `scope`.
  LogicalResult observe(const Twine &step, Location place, Operation *scope);

private:
  /// How the answers differ, or nothing. An error says why none can be told.
  llvm::Expected<std::optional<std::string>> compare(func::FuncOp before);

  ModuleOp program;
  std::string sizes;
  OwningOpRef<ModuleOp> previous;
  OperationFingerPrint print;
  llvm::StringSet<> warned;
};

} // namespace tw
