// Any bytes are refused with a message, or become a valid module.
#include "mlir/IR/Diagnostics.h"
#include "onnx/Import.h"

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  using namespace tw;
  // Making a context takes longer than an import, and it only ever grows.
  constexpr int importsPerContext = 500;
  static std::unique_ptr<MLIRContext> kept;
  static int imports = 0;
  if (imports++ % importsPerContext == 0)
    kept = std::make_unique<MLIRContext>(MLIRContext::Threading::DISABLED);
  MLIRContext &context = *kept;
  bool wasRefused = false;
  ScopedDiagnosticHandler handler(&context, [&](Diagnostic &diagnostic) {
    wasRefused = true;
    // The verifier's words mean that the importer wrote something wrong.
    if (StringRef(diagnostic.str()).starts_with("'") &&
        StringRef(diagnostic.str()).contains("' op ")) {
      llvm::errs() << diagnostic.str() << "\n";
      std::abort();
    }
  });
  Source bytes = llvm::MemoryBuffer::getMemBufferCopy({data, size}, "<fuzz>");
  externalDataOf(*bytes);
  if (bool(importOnnx(context, std::move(bytes))) == wasRefused)
    std::abort();
  return 0;
}
