#include "codegen/KernelSet.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "support/Bytes.h"

namespace tw {
namespace {

/// Equal for kernels that compute the same thing from their slots.
std::string digestOfOps(ModuleOp module) {
  std::string bytes;
  DenseMap<Value, uintptr_t> numbers;
  auto add = [&](auto word) {
    bytes.append(reinterpret_cast<const char *>(&word), sizeof word);
  };
  auto number = [&](Value value) {
    add(numbers.try_emplace(value, numbers.size()).first->second);
  };
  module.walk([&](Operation *op) {
    add(op->getName().getAsOpaquePointer());
    add(op->getAttrDictionary().getAsOpaquePointer());
    llvm::for_each(op->getOperands(), number);
    for (Value result : op->getResults())
      number(result), add(result.getType().getAsOpaquePointer());
    for (Region &region : op->getRegions())
      for (Block &block : region)
        llvm::for_each(block.getArguments(), number),
            add(block.getOperations().size());
  });
  return digestOf(bytes);
}

void renameSymbols(KernelCall &call, ArrayRef<unsigned> from,
                   ArrayRef<unsigned> to) {
  auto renamed = [&](unsigned symbol) {
    return to[llvm::find(from, symbol) - from.begin()];
  };
  for (Slot &slot : call.slots)
    if (slot.kind == Slot::Symbol)
      slot.id = renamed(slot.id);
  for (Index *index : {&call.tasks, &call.scratchBytes})
    *index = index->substitute([&](int id) -> std::optional<Index> {
      return Index::variable(-1 - int(renamed(-1 - id)));
    });
}

} // namespace

std::string KernelSet::declare(OwningOpRef<ModuleOp> module) {
  auto [entry, isNew] = functions.try_emplace(
      digestOfOps(*module), "twKernel" + std::to_string(functions.size()));
  if (isNew) {
    auto function = module->lookupSymbol<func::FuncOp>(kernelFunctionName);
    function.setName(entry->second);
    OpBuilder top = OpBuilder::atBlockEnd(code.host.getBody());
    LLVM::LLVMFuncOp::create(
        top, code.host.getLoc(), entry->second,
        LLVM::LLVMFunctionType::get(LLVM::LLVMVoidType::get(top.getContext()),
                                    function.getArgumentTypes()));
    code.kernels.push_back(std::move(module));
  }
  return entry->second;
}

KernelCall KernelSet::callOf(Graph &graph, const Schedule &schedule,
                             const Kernel &kernel, const KernelKeys &keys) {
  Fingerprint print = keys.of(kernel.stages);
  print.add(kernel.tileSizes, kernel.order, kernel.rowsOutside);
  auto [entry, isNew] = calls.try_emplace(print.digest());
  if (isNew) {
    EmittedKernel emitted =
        emitKernel(*code.host.getContext(), graph, schedule, kernel, target);
    for (Slot &slot : emitted.slots)
      if (slot.kind == Slot::Tensor)
        slot.id = print.numberOf(slot.id);
    entry->second = {{declare(std::move(emitted.module)), emitted.slots,
                      emitted.tasks, emitted.scratchBytes},
                     print.symbols};
  }
  auto [call, symbols] = entry->second;
  if (symbols != print.symbols)
    renameSymbols(call, symbols, print.symbols);
  for (Slot &slot : call.slots)
    if (slot.kind == Slot::Tensor)
      slot.id = print.tensors[slot.id];
  return call;
}

} // namespace tw
