/// Emits a kernel as a function that runs one of its tasks.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "schedule/Schedule.h"
#include "target/Target.h"

namespace tw {

/// What a kernel expects in one slot of its arguments.
struct Slot {
  enum Kind { Tensor, Symbol, Parameter };
  Kind kind;
  unsigned id;
  bool operator==(const Slot &) const = default;
};

struct EmittedKernel {
  /// Holds one function, `void kernel(slots, scratch, task, previousTask)`.
  /// `previousTask` is the last one that ran with this scratch, or -1.
  OwningOpRef<ModuleOp> module;
  SmallVector<Slot> slots;
  Index tasks, scratchBytes;
};

constexpr StringLiteral kernelFunctionName = "kernel";

EmittedKernel emitKernel(MLIRContext &context, Graph &graph,
                         const Schedule &schedule, const Kernel &kernel,
                         const Target &target);

} // namespace tw
