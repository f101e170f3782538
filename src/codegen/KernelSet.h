/// The distinct kernels of a program, each emitted once.
#pragma once

#include "codegen/Code.h"
#include "codegen/Kernel.h"
#include "schedule/KernelKeys.h"
#include "llvm/ADT/StringMap.h"

namespace tw {

/// How to launch a kernel.
struct KernelCall {
  std::string function;
  SmallVector<Slot> slots;
  Index tasks, scratchBytes;
};

class KernelSet {
public:
  KernelSet(Code &code, const Target &target) : code(code), target(target) {}

  /// Emits `kernel` into the code, unless an equal one is there.
  KernelCall callOf(Graph &graph, const Schedule &schedule,
                    const Kernel &kernel, const KernelKeys &keys);

  Code &code;

private:
  std::string declare(OwningOpRef<ModuleOp> module);

  const Target &target;
  /// By their stages and tiles, with tensors numbered as in the fingerprint.
  /// Each has the symbols that its fingerprint listed.
  llvm::StringMap<std::pair<KernelCall, SmallVector<unsigned>>> calls;
  /// By their ops, which may be equal even where the stages are not.
  llvm::StringMap<std::string> functions;
};

} // namespace tw
