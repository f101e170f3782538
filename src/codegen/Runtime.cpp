#include "codegen/Runtime.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/xxhash.h"

namespace tw {

Value callRuntime(OpBuilder &builder, Location loc, ModuleOp module,
                  StringRef name, Type result, ValueRange arguments) {
  auto callee = module.lookupSymbol<LLVM::LLVMFuncOp>(name);
  if (!callee) {
    OpBuilder top = OpBuilder::atBlockBegin(module.getBody());
    Type returned =
        result ? result : LLVM::LLVMVoidType::get(module.getContext());
    callee = LLVM::LLVMFuncOp::create(
        top, loc, name,
        LLVM::LLVMFunctionType::get(returned,
                                    llvm::to_vector(arguments.getTypes())));
  }
  return LLVM::CallOp::create(builder, loc, callee, arguments).getResult();
}

void emitFailure(OpBuilder &builder, Location loc, ModuleOp module,
                 StringRef message) {
  std::string name =
      "tw.message." + llvm::utohexstr(llvm::xxh3_64bits(message));
  auto text = module.lookupSymbol<LLVM::GlobalOp>(name);
  if (!text) {
    OpBuilder top = OpBuilder::atBlockBegin(module.getBody());
    text = LLVM::GlobalOp::create(
        top, loc, LLVM::LLVMArrayType::get(top.getI8Type(), message.size() + 1),
        /*isConstant=*/true, LLVM::Linkage::Private, name,
        top.getStringAttr(message.str() + '\0'));
  }
  callRuntime(builder, loc, module, "twFail", nullptr,
              LLVM::AddressOfOp::create(builder, loc, text).getRes());
}

} // namespace tw
