#include "codegen/Program.h"
#include "codegen/Launcher.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/ADT/StringSet.h"

namespace tw {
namespace {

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
  constexpr StringLiteral name = "twWeights";
  auto global = module.lookupSymbol<LLVM::GlobalOp>(name);
  if (!global) {
    OpBuilder top = OpBuilder::atBlockBegin(module.getBody());
    global = LLVM::GlobalOp::create(top, module.getLoc(), e.pointerType(),
                                    /*isConstant=*/false,
                                    LLVM::Linkage::External, name, Attribute());
  }
  return e.create<LLVM::LoadOp>(e.pointerType(),
                                e.create<LLVM::AddressOfOp>(global));
}

} // namespace

ProgramBuilder::ProgramBuilder(ModuleOp host, const Target &target,
                               const Target &thisMachine)
    : code{host}, kernels(code, target), foldingKernels(folding, thisMachine),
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

void ProgramBuilder::add(Outlined &outlined, const Schedule &schedule,
                         Report &report, size_t firstKernel,
                         ArrayRef<std::vector<int64_t>> shapes) {
  Graph &graph = *outlined.graph;
  Block &body = *outlined.function.addEntryBlock();
  Emitter e(body, outlined.function.getLoc(), [&](int id) -> Value {
    return e.create<arith::IndexCastOp>(
        e.builder.getI64Type(),
        body.getArgument(graph.symbols[-1 - id].argument));
  });
  Keys keys = weights.keysOf(graph);
  DenseSet<TensorId> unwritten;
  DenseMap<unsigned, Value> addresses;
  Value store;
  auto outside = [&](Slot slot) -> Operand {
    if (slot.kind == Slot::Parameter)
      return {body.getArgument(outlined.parameters[slot.id])};
    const Tensor &tensor = graph.tensors[slot.id];
    if (!tensor.isKnown()) {
      Value &address = addresses[tensor.argument];
      if (!address)
        address = addressOfFirstElement(e, body.getArgument(tensor.argument));
      return {address};
    }
    if (!store)
      store = addressOfWeights(e, code.host);
    const std::string &key = keys[slot.id];
    if (!weights.numberOf(key) &&
        weights.add(key, tensor) != WeightEntry::borrowed)
      unwritten.insert(slot.id);
    if (weights.lent)
      return {store, int64_t(*weights.numberOf(key) * sizeof(uint64_t)),
              /*isIndirect=*/true};
    return {store, *weights.offsetOf(key)};
  };

  MemoryPlan plan = planMemory(graph, schedule.kernels, [&](TensorId id) {
    return graph.tensors[id].role != Tensor::Output;
  });
  report.arenaBytes =
      std::max(report.arenaBytes,
               graph.valueAt(plan.bytes, shapes).value_or(plan.arenaBytes));
  report.peakLiveBytes = std::max(report.peakLiveBytes, plan.peakLiveBytes);
  KernelKeys kernelKeys(graph, schedule.registerTiles);
  Launcher launcher(e, code.host, graph, plan, outside);
  for (auto [position, kernel] : llvm::enumerate(schedule.kernels)) {
    KernelCall call = kernels.callOf(graph, schedule, kernel, kernelKeys);
    report.kernels[firstKernel + position].scratchBytes =
        graph.valueAt(call.scratchBytes, shapes).value_or(0);
    launcher.add(call, kernel, firstKernel + position);
    for (const Kernel &version : kernel.versions)
      launcher.add(kernels.callOf(graph, schedule, version, kernelKeys),
                   version, firstKernel + position);
  }
  launcher.finish();
  e.create<func::ReturnOp>();
  addFolding(graph, schedule, kernelKeys, keys, std::move(unwritten));
}

void ProgramBuilder::addFolding(Graph &graph, const Schedule &schedule,
                                const KernelKeys &kernelKeys, const Keys &keys,
                                DenseSet<TensorId> unwritten) {
  // What the store already held needs no kernel, nor do its sources.
  auto offsetOf = [&](TensorId id) { return weights.offsetOf(keys.at(id)); };
  llvm::StringSet<> pending;
  for (TensorId id : unwritten)
    pending.insert(keys.at(id));
  std::vector<Kernel> needed;
  for (const Kernel &kernel : llvm::reverse(schedule.folding)) {
    const Stage &stage = graph.stages[kernel.stages.back()];
    if (!unwritten.contains(stage.result))
      continue;
    needed.push_back(kernel);
    for (TensorId id : stage.tensorsRead())
      if (!offsetOf(id) || pending.contains(keys.at(id)))
        unwritten.insert(id);
  }
  if (needed.empty())
    return;
  std::reverse(needed.begin(), needed.end());

  Emitter e(*foldingBody, folding.host.getLoc(), nullptr);
  e.builder.setInsertionPoint(foldingBody->getTerminator());
  Value store = addressOfWeights(e, folding.host);
  auto outside = [&](Slot slot) -> Operand {
    const Tensor &tensor = graph.tensors[slot.id];
    if (tensor.role == Tensor::Folded)
      return {store, *offsetOf(slot.id)};
    // This code runs once, here, so it can hold the address itself.
    return {e.integer(0), intptr_t(tensor.data.data())};
  };
  MemoryPlan plan =
      planMemory(graph, needed, [&](TensorId id) { return !offsetOf(id); });
  Launcher launcher(e, folding.host, graph, plan, outside);
  for (const Kernel &kernel : needed)
    launcher.add(foldingKernels.callOf(graph, schedule, kernel, kernelKeys),
                 kernel, -1);
  launcher.finish();
}

} // namespace tw
