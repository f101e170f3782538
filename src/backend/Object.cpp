#include "backend/Object.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Target/TargetMachine.h"

namespace tw {
namespace {

void optimize(Unit &unit, llvm::TargetMachine &machine) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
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
    if (isKernel)
      function.addFnAttr("prefer-vector-width",
                         std::to_string(8 * target.vectorBytes));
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
    if (unit.module.get() != &module)
      llvm::Linker::linkModules(module,
                                copyInto(module.getContext(), *unit.module));
  }
  SmallString<0> code;
  llvm::raw_svector_ostream stream(code);
  if (form == CodeForm::Llvm) {
    stream << module;
  } else {
    llvm::legacy::PassManager passes;
    machine->addPassesToEmitFile(passes, stream, nullptr,
                                 form == CodeForm::Assembly
                                     ? llvm::CodeGenFileType::AssemblyFile
                                     : llvm::CodeGenFileType::ObjectFile);
    passes.run(module);
  }
  return std::string(code);
}

} // namespace tw
