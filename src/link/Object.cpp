#include "link/Object.h"
#include "codegen/Code.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/Linker/Linker.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/Pass.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Passes/StandardInstrumentations.h"
#include "llvm/Target/TargetMachine.h"

namespace tw {
namespace {

/// The code that works out a long graph's tasks and addresses takes seconds to
/// optimise, and microseconds to run.
void spareLaunchers(llvm::Module &module) {
  constexpr unsigned manyInstructions = 1000;
  for (llvm::Function &function : module)
    if (function.getName().starts_with("tw.graph.") &&
        function.getInstructionCount() >= manyInstructions) {
      function.addFnAttr(llvm::Attribute::NoInline);
      function.addFnAttr(llvm::Attribute::OptimizeNone);
    }
}

void optimize(Unit &unit, llvm::TargetMachine &machine) {
  spareLaunchers(*unit.module);
  llvm::PassInstrumentationCallbacks callbacks;
  llvm::OptNoneInstrumentation skipper(/*DebugLogging=*/false);
  skipper.registerCallbacks(callbacks);
  // It takes seconds on the checks of a hundred dynamic extents.
  callbacks.registerShouldRunOptionalPassCallback(
      [](StringRef pass, llvm::Any) {
        return pass != "ConstraintEliminationPass";
      });
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine, {}, {}, &callbacks);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  llvm::ModulePassManager passes;
  if (unit.isKernel)
    llvm::cantFail(builder.parsePassPipeline(
        passes, "function(early-cse,simplifycfg,loop-mssa(loop-rotate,licm),"
                "loop(indvars),"
                "instcombine<no-verify-fixpoint>,simplifycfg)"));
  else
    passes = builder.buildPerModuleDefaultPipeline(llvm::OptimizationLevel::O2);
  passes.run(*unit.module, modules);
}

/// Keeps the code generator from learning which lanes are on.
void hideMask(llvm::Use &mask) {
  llvm::IRBuilder<> builder(cast<llvm::Instruction>(mask.getUser()));
  auto *type = cast<llvm::FixedVectorType>(mask->getType());
  llvm::Type *bits = builder.getIntNTy(type->getNumElements()),
             *word = builder.getInt64Ty();
  if (type->getNumElements() > 64)
    return;
  llvm::Value *hidden = builder.CreateCall(
      llvm::InlineAsm::get(llvm::FunctionType::get(word, word, false), "",
                           "=r,0", /*hasSideEffects=*/false),
      builder.CreateZExt(builder.CreateBitCast(mask, bits), word));
  mask.set(builder.CreateBitCast(builder.CreateTrunc(hidden, bits), type));
}

/// LLVM 22 has two faults on x86. Where it splits a load and finds the mask of
/// a half to be all zeros, it reads that half whole. Where AVX-512 would
/// truncate and store one lane, it stores that lane untruncated.
void hideMasksFromFaults(llvm::Function &function,
                         llvm::TargetMachine &machine) {
  uint64_t registerBits =
      machine.getTargetTransformInfo(function).getRegisterBitWidth(
          llvm::TargetTransformInfo::RGK_FixedWidthVector);
  bool storesTruncate = machine.getMCSubtargetInfo()->checkFeatures("+avx512f");
  for (llvm::Instruction &instruction : llvm::instructions(function)) {
    auto *call = dyn_cast<llvm::IntrinsicInst>(&instruction);
    if (!call)
      continue;
    if (call->getIntrinsicID() == llvm::Intrinsic::masked_load &&
        !isa<llvm::Constant>(call->getArgOperand(1)) &&
        call->getType()->getPrimitiveSizeInBits() > registerBits)
      hideMask(call->getArgOperandUse(1));
    if (call->getIntrinsicID() != llvm::Intrinsic::masked_store ||
        !storesTruncate)
      continue;
    llvm::Value *stored = call->getArgOperand(0);
    if (llvm::Type *element = stored->getType()->getScalarType();
        element->getScalarSizeInBits() < 64 &&
        (!element->isFloatTy() || isa<llvm::BitCastInst>(stored)))
      hideMask(call->getArgOperandUse(2));
  }
}

/// Leaves out the passes that take a third of LLVM's time on kernels and gain
/// nothing: their addresses are already split by loop, and the CPU reorders.
class KernelPasses : public llvm::legacy::PassManager {
public:
  explicit KernelPasses(bool keepsOrder) : keepsOrder(keepsOrder) {}

  void add(llvm::Pass *pass) override {
    if (llvm::is_contained({"Loop Strength Reduction",
                            "Canonicalize Freeze Instructions in Loops",
                            "Post RA top-down list latency scheduler"},
                           pass->getPassName()) ||
        (keepsOrder && pass->getPassName() == "Machine Instruction Scheduler"))
      delete pass;
    else
      PassManager::add(pass);
  }

private:
  bool keepsOrder;
};

std::unique_ptr<llvm::Module> copyInto(llvm::LLVMContext &context,
                                       const llvm::Module &module) {
  std::string bitcode;
  llvm::raw_string_ostream stream(bitcode);
  llvm::WriteBitcodeToFile(module, stream);
  return llvm::cantFail(
      llvm::parseBitcodeFile({bitcode, module.getName()}, context));
}

} // namespace

FailureOr<Unit> translate(ModuleOp module, const Target &target,
                          bool isKernel) {
  Unit unit;
  unit.isKernel = isKernel;
  unit.keepsOrder = module->hasAttr(keepsOrderAttribute);
  unit.context->setDiscardValueNames(true);
  unit.module = translateModuleToLLVMIR(module, *unit.context, "tilewright",
                                        /*disableVerification=*/true);
  if (!unit.module)
    return failure();
  for (llvm::GlobalObject &symbol : unit.module->global_objects()) {
    bool isOurs =
        symbol.getName().starts_with("tw") && !symbol.getName().contains('.');
    if (isOurs)
      symbol.setVisibility(llvm::GlobalValue::HiddenVisibility);
    else if (!symbol.isDeclaration())
      symbol.setLinkage(llvm::GlobalValue::InternalLinkage);
  }
  for (llvm::Function &function : *unit.module) {
    function.setDoesNotThrow();
    if (function.getName() == "twFail") {
      function.setDoesNotReturn();
      function.addFnAttr(llvm::Attribute::Cold);
    }
    if (function.isDeclaration())
      continue;
    // Otherwise some CPUs would split 512-bit vectors in two.
    function.addFnAttr("min-legal-vector-width",
                       std::to_string(8 * target.vectorBytes));
    if (!isKernel)
      continue;
    function.addFnAttr("prefer-vector-width",
                       std::to_string(8 * target.vectorBytes));
    // Otherwise LLVM spills wide vectors across cache lines, where a load has
    // to wait for the store before it.
    if (target.vectorBytes > 16)
      function.addFnAttr("stackrealign");
  }
  return unit;
}

std::string generateCode(Unit &unit, const Target &target, CodeForm form) {
  return generateJoinedCode(unit, target, form);
}

std::string generateJoinedCode(MutableArrayRef<Unit> units,
                               const Target &target, CodeForm form) {
  std::unique_ptr<llvm::TargetMachine> machine = target.createMachine();
  llvm::Module &module = *units.front().module;
  for (Unit &unit : units) {
    unit.module->setTargetTriple(machine->getTargetTriple());
    unit.module->setDataLayout(machine->createDataLayout());
    optimize(unit, *machine);
    if (machine->getTargetTriple().isX86())
      for (llvm::Function &function : *unit.module)
        hideMasksFromFaults(function, *machine);
    if (unit.module.get() != &module)
      llvm::Linker::linkModules(module,
                                copyInto(module.getContext(), *unit.module));
  }
  SmallString<0> code;
  llvm::raw_svector_ostream stream(code);
  if (form == CodeForm::Llvm) {
    stream << module;
  } else {
    KernelPasses fewer(llvm::all_of(units, [](const Unit &unit) {
      return unit.keepsOrder || !unit.isKernel;
    }));
    llvm::legacy::PassManager all,
        &passes = units.back().isKernel ? fewer : all;
    machine->addPassesToEmitFile(passes, stream, nullptr,
                                 form == CodeForm::Assembly
                                     ? llvm::CodeGenFileType::AssemblyFile
                                     : llvm::CodeGenFileType::ObjectFile);
    passes.run(module);
  }
  return std::string(code);
}

} // namespace tw
