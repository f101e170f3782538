/// `mlir-opt`, with Tilewright's engine behind tiling, fusion and Winograd.
#include "TestLibraries.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "passes/Passes.h"
#include "reader/Source.h"
#include "reader/Upgrade.h"
#include "script/Schedule.h"
#include "stepwise/StepCheck.h"
#include "support/Crash.h"
#include "support/Files.h"
#include "llvm/Support/CommandLine.h"

namespace tw {
namespace {

llvm::Expected<Source> readInput(StringRef path,
                                 const MlirOptMainConfig &config) {
  if (config.shouldShowDialects() || config.shouldListPasses())
    return llvm::MemoryBuffer::getMemBuffer("");
  llvm::Expected<Source> source = loadSource(path);
  if (!source || isBytecode(**source))
    return source;
  if (std::optional<std::string> text =
          upgradeSpellings((*source)->getBuffer()))
    return llvm::MemoryBuffer::getMemBufferCopy(
        *text, (*source)->getBufferIdentifier());
  return source;
}

LogicalResult optimise(StringRef input, StringRef output,
                       DialectRegistry &registry,
                       const MlirOptMainConfig &config) {
  llvm::Expected<Source> source = readInput(input, config);
  if (!source) {
    llvm::errs() << toString(source.takeError()) << "\n";
    return failure();
  }
  keepForReproducer(displayName(input), (*source)->getBuffer());
  if (output == "-")
    return MlirOptMain(llvm::outs(), std::move(*source), registry, config);

  std::string bytes;
  llvm::raw_string_ostream stream(bytes);
  if (failed(MlirOptMain(stream, std::move(*source), registry, config)))
    return failure();
  if (llvm::Error error = writeFile(output, bytes)) {
    llvm::errs() << "error: " << toString(std::move(error)) << "\n";
    return failure();
  }
  return success();
}

} // namespace
} // namespace tw

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  mlir::registerAllDialects(registry);
  mlir::registerAllExtensions(registry);
  mlir::registerAllPasses();
  tw::registerOwnPasses();
  tw::registerTestLibraries(registry);
  tw::registerTransforms(registry, tw::Wording::Upstream);
  llvm::cl::opt<bool> check(
      "check", llvm::cl::desc(
                   "Interpret the program after each pass and "
                   "transform op, and name the first that changes an answer"));
  llvm::cl::list<std::string> shapes(
      "check-shape", llvm::cl::desc("The next dynamic argument's shape for "
                                    "--check, or one number for every '?'"));
  auto [input, output] = mlir::registerAndParseCLIOptions(
      argc, argv, "mlir-opt with Tilewright's tiling, fusion and Winograd\n",
      registry);
  auto config = mlir::MlirOptMainConfig::createFromCLOptions();
  if (check)
    config.setPassPipelineSetupFn(
        [&, plain = config](mlir::PassManager &passes) {
          if (failed(plain.setupPassPipeline(passes)))
            return mlir::failure();
          tw::checkEachStep(passes, llvm::join(shapes, ","));
          return mlir::success();
        });
  return tw::runGuarded(llvm::ArrayRef<const char *>(argv, argc), [&] {
    return mlir::asMainReturnCode(
        tw::optimise(input, output, registry, config));
  });
}
