#include "codegen/Program.h"
#include "codegen/Emitter.h"
#include "codegen/MemoryPlan.h"
#include "codegen/Runtime.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "schedule/Scheduler.h"
#include "llvm/Support/BLAKE3.h"

namespace tw {
namespace {

/// Equal for kernels that compute the same thing from their slots.
std::string fingerprint(ModuleOp module) {
  llvm::BLAKE3 hash;
  DenseMap<Value, uintptr_t> numbers;
  auto add = [&](auto word) {
    hash.update({reinterpret_cast<const uint8_t *>(&word), sizeof word});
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
  auto digest = hash.final();
  return {digest.begin(), digest.end()};
}

Value addressOfFirstElement(Emitter &e, Value buffer) {
  Type i64 = e.builder.getI64Type();
  Value base = e.create<memref::ExtractAlignedPointerAsIndexOp>(buffer);
  Value offset = e.create<memref::ExtractStridedMetadataOp>(buffer).getOffset();
  Value pointer = e.create<LLVM::IntToPtrOp>(
      e.pointerType(), Value(e.create<arith::IndexCastOp>(i64, base)));
  return e.pointer(pointer, e.bind(e.create<arith::IndexCastOp>(i64, offset)),
                   storageBytes(getElementTypeOrSelf(buffer)));
}

Value addressOfWeights(Emitter &e, ModuleOp module) {
  auto global = module.lookupSymbol<LLVM::GlobalOp>(weightsSymbol);
  if (!global) {
    OpBuilder top = OpBuilder::atBlockBegin(module.getBody());
    global = LLVM::GlobalOp::create(
        top, module.getLoc(), top.getI8Type(), /*isConstant=*/true,
        LLVM::Linkage::External, weightsSymbol, Attribute());
  }
  return e.create<LLVM::AddressOfOp>(global);
}

} // namespace

/// Emits the calls of a list of kernels, with the memory between them.
struct ProgramBuilder::Launcher {
  Emitter &e;
  Code &code;
  llvm::StringMap<std::string> &names;
  const Target &target;
  Graph &graph;
  const Schedule &schedule;
  /// For what is not in the arena.
  function_ref<Value(Slot)> valueOf;
  /// The entries of these kernels in the report, if they have any.
  MutableArrayRef<KernelReport> reports = {};
  int firstNumber = -1;

  Value call(StringRef name, Type result, ValueRange arguments) {
    return callRuntime(e.builder, e.builder.getLoc(), code.host, name, result,
                       arguments);
  }

  Value addressOf(EmittedKernel &kernel) {
    auto [entry, isNew] = names.try_emplace(
        fingerprint(*kernel.module), "twKernel" + std::to_string(names.size()));
    if (isNew) {
      auto function =
          kernel.module->lookupSymbol<func::FuncOp>(kernelFunctionName);
      function.setName(entry->second);
      OpBuilder top = OpBuilder::atBlockEnd(code.host.getBody());
      LLVM::LLVMFuncOp::create(
          top, code.host.getLoc(), entry->second,
          LLVM::LLVMFunctionType::get(LLVM::LLVMVoidType::get(top.getContext()),
                                      function.getArgumentTypes()));
      code.kernels.push_back(std::move(kernel.module));
    }
    return e.create<LLVM::AddressOfOp>(e.pointerType(), entry->second);
  }

  void run(ArrayRef<Kernel> kernels, const MemoryPlan &plan) {
    if (kernels.empty())
      return;
    auto allocate = [&](const Index &bytes) {
      return call("twAllocate", e.pointerType(), e.index(bytes));
    };
    Value arena = plan.arenaBytes ? allocate(plan.arenaBytes)
                                  : e.create<LLVM::ZeroOp>(e.pointerType());
    auto slots = e.create<LLVM::AllocaOp>(
        e.pointerType(), e.builder.getI64Type(), e.integer(1), 8);
    size_t mostSlots = 1;
    DenseMap<TensorId, Value> places;
    std::multimap<unsigned, Value> releases;
    ArrayRef<MemoryPlan::Lifetime> unborn = plan.values;

    for (auto [number, kernel] : llvm::enumerate(kernels)) {
      if (!unborn.empty() && unborn.front().first == number) {
        const MemoryPlan::Lifetime &value = unborn.consume_front();
        Value place = places[value.tensor] =
            value.offset ? e.pointer(arena, *value.offset, 1)
                         : allocate(value.bytes);
        if (!value.offset)
          releases.emplace(value.last, place);
      }
      EmittedKernel emitted =
          emitKernel(*e.builder.getContext(), graph, schedule, kernel, target);
      mostSlots = std::max(mostSlots, emitted.slots.size());
      for (auto [position, slot] : llvm::enumerate(emitted.slots)) {
        Value value =
            slot.kind == Slot::Tensor ? places.lookup(slot.id) : nullptr;
        e.create<LLVM::StoreOp>(value ? value : valueOf(slot),
                                e.pointer(slots, position, 8));
      }
      if (!reports.empty())
        reports[number].scratchBytes =
            emitted.scratchBytes.constant().value_or(0);
      call("twLaunch", nullptr,
           {addressOf(emitted), slots, e.index(emitted.tasks),
            e.index(emitted.scratchBytes), e.integer(kernel.isThreaded),
            e.integer(reports.empty() ? -1 : firstNumber + int64_t(number))});
      for (auto [first, last] = releases.equal_range(number); first != last;
           ++first)
        call("twRelease", nullptr, first->second);
    }
    slots.getArraySizeMutable().assign(e.integer(mostSlots));
    if (plan.arenaBytes)
      call("twRelease", nullptr, arena);
  }
};

ProgramBuilder::ProgramBuilder(ModuleOp host, const Target &target,
                               const Target &thisMachine, Report &report)
    : code{host}, target(target), thisMachine(thisMachine), report(report),
      foldingHost(ModuleOp::create(host.getLoc())) {
  folding.host = *foldingHost;
  OpBuilder builder = OpBuilder::atBlockEnd(foldingHost->getBody());
  Type pointer = LLVM::LLVMPointerType::get(host.getContext());
  auto entry = func::FuncOp::create(builder, host.getLoc(), "twEntry",
                                    builder.getFunctionType(pointer, {}));
  foldingBody = entry.addEntryBlock();
  builder.setInsertionPointToEnd(foldingBody);
  func::ReturnOp::create(builder, host.getLoc());
  // The runtime refers to both.
  builder.setInsertionPoint(entry);
  cast<func::FuncOp>(builder.clone(*entry)).setName("twShapes");
}

void ProgramBuilder::add(Outlined &outlined, const Schedule &schedule) {
  Graph &graph = *outlined.graph;
  Block &body = *outlined.function.addEntryBlock();
  Emitter e(body, outlined.function.getLoc(), [&](int id) -> Value {
    return e.create<arith::IndexCastOp>(
        e.builder.getI64Type(),
        body.getArgument(graph.symbols[-1 - id].argument));
  });
  DenseMap<TensorId, int64_t> offsets;
  auto valueOf = [&](Slot slot) -> Value {
    if (slot.kind == Slot::Symbol)
      return e.index(Index::variable(-1 - int(slot.id)));
    if (slot.kind == Slot::Parameter)
      return body.getArgument(outlined.parameters[slot.id]);
    const Tensor &tensor = graph.tensors[slot.id];
    if (!tensor.isKnown())
      return addressOfFirstElement(e, body.getArgument(tensor.argument));
    if (offsets.try_emplace(slot.id, report.weightBytes).second) {
      weights.push_back({&tensor, report.weightBytes});
      report.weightBytes +=
          llvm::alignTo(*tensor.layout.size.constant() * tensor.elementBytes(),
                        Target::cacheLineBytes);
    }
    return e.pointer(addressOfWeights(e, code.host), offsets[slot.id], 1);
  };

  size_t first = report.kernels.size();
  describeKernels(graph, schedule, report);
  for (KernelReport &kernel : llvm::drop_begin(report.kernels, first))
    if (!outlined.runsOnce)
      kernel.flops = kernel.executedFlops = kernel.bytes = 0;
  MemoryPlan plan = planMemory(graph, schedule.kernels, [&](TensorId id) {
    return graph.tensors[id].role == Tensor::Temporary;
  });
  report.arenaBytes = std::max(report.arenaBytes, plan.arenaBytes);
  report.peakLiveBytes = std::max(report.peakLiveBytes, plan.peakLiveBytes);
  Launcher{e,           code,
           kernelNames, target,
           graph,       schedule,
           valueOf,     MutableArrayRef(report.kernels).drop_front(first),
           int(first)}
      .run(schedule.kernels, plan);
  e.create<func::ReturnOp>();
  addFolding(graph, schedule, offsets);
}

void ProgramBuilder::addFolding(Graph &graph, const Schedule &schedule,
                                const DenseMap<TensorId, int64_t> &offsets) {
  Emitter e(*foldingBody, folding.host.getLoc(), nullptr);
  e.builder.setInsertionPoint(foldingBody->getTerminator());
  auto valueOf = [&](Slot slot) {
    const Tensor &tensor = graph.tensors[slot.id];
    foldingOperands.push_back({&tensor, tensor.role == Tensor::Folded
                                            ? offsets.lookup(slot.id)
                                            : -1});
    return e.loadSlot(foldingBody->getArgument(0), foldingOperands.size() - 1,
                      e.pointerType());
  };
  Launcher{e, folding, foldingNames, thisMachine, graph, schedule, valueOf}.run(
      schedule.folding, planMemory(graph, schedule.folding, [&](TensorId id) {
        return !offsets.count(id);
      }));
}

std::string ProgramBuilder::copyWeights() const {
  std::string bytes(report.weightBytes, '\0');
  for (const Weight &weight : weights)
    llvm::copy(weight.tensor->data, bytes.begin() + weight.offset);
  return bytes;
}

std::vector<uint64_t> ProgramBuilder::foldingSlots(std::string &bytes) const {
  std::vector<uint64_t> slots;
  for (const Weight &operand : foldingOperands)
    slots.push_back(uintptr_t(operand.offset < 0
                                  ? operand.tensor->data.data()
                                  : bytes.data() + operand.offset));
  return slots;
}

} // namespace tw
