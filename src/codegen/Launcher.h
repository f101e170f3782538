/// Runs a list of kernels, with the memory between them, from a table.
#pragma once

#include "codegen/Emitter.h"
#include "codegen/KernelSet.h"
#include "codegen/MemoryPlan.h"
#include "llvm/ADT/MapVector.h"

namespace tw {

/// A number or an address: `base` plus `offset`.
struct Operand {
  Value base;
  int64_t offset = 0;
  /// Whether it is the address that lies there instead.
  bool isIndirect = false;
};

class Launcher {
public:
  /// Allocates the arena. `outside` gives the slots that do not lie in it.
  Launcher(Emitter &emitter, ModuleOp host, const Graph &graph,
           const MemoryPlan &plan, function_ref<Operand(Slot)> outside);

  /// `number` is the kernel's place in a profile, or negative for none.
  void add(const KernelCall &call, const Kernel &kernel, int64_t number);
  /// Emits the table and the call that runs it, and releases the arena.
  void finish();

private:
  Operand operandOf(const Index &index);
  Operand operandOf(Slot slot);
  Operand advance(Operand address, const Index &bytes);
  Value callRuntime(StringRef name, Type result, ValueRange arguments);

  Emitter &e;
  ModuleOp host;
  const Graph &graph;
  const MemoryPlan &plan;
  function_ref<Operand(Slot)> outside;
  Value arena;
  llvm::StringMap<Value> functions;
  /// The distinct bases, numbered.
  llvm::MapVector<Value, int64_t> values;
  std::vector<int64_t> words;
};

} // namespace tw
