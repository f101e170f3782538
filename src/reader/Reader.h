/// Text or bytecode to a verified module.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "reader/Source.h"

namespace tw {

/// Reads `bytes` as they were saved, upgrading earlier spellings where the file
/// is not valid as it stands. Each op's location starts with its place in the
/// file. TOSA is lowered. Faults go to the context's diagnostic handler and
/// give null.
OwningOpRef<ModuleOp> readModule(MLIRContext &context, Source bytes);

/// Reads `path`, or standard input for `-`.
OwningOpRef<ModuleOp> readModuleFile(MLIRContext &context, StringRef path);

/// Reads text or bytecode in memory, which messages call `name`.
OwningOpRef<ModuleOp> readModuleString(MLIRContext &context, StringRef bytes,
                                       StringRef name = "<string>");

} // namespace tw
