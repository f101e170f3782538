/// Optimises LLVM modules and turns them into machine code.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "target/Target.h"
#include "llvm/IR/LLVMContext.h"
#include "llvm/IR/Module.h"

namespace tw {

/// A module with a context of its own, so that any thread can compile it.
struct Unit {
  std::unique_ptr<llvm::LLVMContext> context =
      std::make_unique<llvm::LLVMContext>();
  std::unique_ptr<llvm::Module> module;
  /// Kernels arrive vectorised and unrolled, and need few of LLVM's passes.
  bool isKernel = false;
  /// Whether LLVM's scheduler is to leave its instructions alone.
  bool keepsOrder = false;
};

/// `module` is in the LLVM dialect. Its symbols stay inside the library.
FailureOr<Unit> translate(ModuleOp module, const Target &target, bool isKernel);

enum class CodeForm { Llvm, Assembly, Object };
std::string generateCode(Unit &unit, const Target &target, CodeForm form);
/// Optimises each unit as `generateCode` does, and then makes them one.
std::string generateJoinedCode(MutableArrayRef<Unit> units,
                               const Target &target, CodeForm form);

} // namespace tw
