#include "codegen/Launcher.h"
#include "codegen/Runtime.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace tw {

Launcher::Launcher(Emitter &emitter, ModuleOp host, const Graph &graph,
                   const MemoryPlan &plan, function_ref<Operand(Slot)> outside)
    : e(emitter), host(host), graph(graph), plan(plan), outside(outside) {
  if (!plan.offsets.empty())
    arena = callRuntime("twAllocate", e.pointerType(), e.index(plan.bytes));
}

Value Launcher::callRuntime(StringRef name, Type result, ValueRange arguments) {
  return tw::callRuntime(e.builder, e.builder.getLoc(), host, name, result,
                         arguments);
}

Operand Launcher::operandOf(const Index &index) {
  return {e.index(index - index.constantPart()), index.constantPart()};
}

Operand Launcher::advance(Operand address, const Index &bytes) {
  return {e.pointer(address.base, bytes - bytes.constantPart(), 1),
          address.offset + bytes.constantPart()};
}

Operand Launcher::operandOf(Slot slot) {
  if (slot.kind == Slot::Symbol)
    return operandOf(Index::variable(-1 - int(slot.id)));
  if (slot.kind != Slot::Tensor)
    return outside(slot);
  if (const Tensor &part = graph.tensors[slot.id]; part.role == Tensor::Part)
    return advance(operandOf(Slot{Slot::Tensor, part.whole}),
                   part.layout.address(part.corner) * part.elementBytes());
  auto place = plan.offsets.find(slot.id);
  return place == plan.offsets.end() ? outside(slot)
                                     : advance({arena}, place->second);
}

void Launcher::add(const KernelCall &call, const Kernel &kernel,
                   int64_t number) {
  Value &function = functions[call.function];
  if (!function)
    function = e.create<LLVM::AddressOfOp>(e.pointerType(), call.function);
  auto isAtMost = [](const Index &a, const Index &b) {
    return min(max(b - a + 1, 0), 1);
  };
  // The versions for other volumes get no tasks.
  Index tasks = call.tasks;
  if (kernel.volumes.low != -Bounds::infinity)
    tasks = tasks * isAtMost(kernel.volumes.low, kernel.volume);
  if (kernel.volumes.high != Bounds::infinity)
    tasks = tasks * isAtMost(kernel.volume, kernel.volumes.high);
  SmallVector<Operand> operands = {
      {function},
      operandOf(tasks),
      operandOf(call.scratchBytes),
      operandOf(isAtMost(kernel.threadedFrom, kernel.volume) *
                kernel.isThreaded),
      operandOf(number)};
  for (Slot slot : call.slots)
    operands.push_back(operandOf(slot));
  words.push_back(operands.size());
  for (auto [base, offset, isIndirect] : operands) {
    int64_t value = values.try_emplace(base, values.size()).first->second;
    llvm::append_values(words, isIndirect ? ~value : value, offset);
  }
}

void Launcher::finish() {
  if (words.empty())
    return;
  words.push_back(0);
  Type i64 = e.builder.getI64Type();
  Value slots = e.create<LLVM::AllocaOp>(e.pointerType(), i64,
                                         e.integer(values.size()), 8);
  for (auto [value, number] : values)
    e.create<LLVM::StoreOp>(value, e.pointer(slots, number, 8));
  OpBuilder top = OpBuilder::atBlockEnd(host.getBody());
  auto table = LLVM::GlobalOp::create(
      top, host.getLoc(), LLVM::LLVMArrayType::get(i64, words.size()),
      /*isConstant=*/true, LLVM::Linkage::Private,
      "tw.steps." + std::to_string(host.getBody()->getOperations().size()),
      top.getI64TensorAttr(words), /*alignment=*/8);
  callRuntime("twRunSteps", nullptr,
              {e.create<LLVM::AddressOfOp>(table), slots});
  if (arena)
    callRuntime("twRelease", nullptr, arena);
}

} // namespace tw
