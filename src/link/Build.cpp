#include "link/Build.h"
#include "host/Lower.h"

#include "runtime/Machine.h"

namespace tw {
namespace {

/// Each thread has its own arena and stack, which count against memory caps.
constexpr unsigned maxThreads = 8;

/// Moves the kernel of `from` into `to`, with what it refers to.
void absorb(ModuleOp to, ModuleOp from) {
  for (Operation &op : llvm::make_early_inc_range(*from.getBody()))
    if (!to.lookupSymbol(SymbolTable::getSymbolName(&op)))
      op.moveBefore(to.getBody(), to.getBody()->end());
}

void mergeKernels(Code &code) {
  for (; code.kernels.size() > 1; code.kernels.pop_back())
    absorb(*code.kernels.front(), *code.kernels.back());
}

FailureOr<Unit> lowerAndTranslate(ModuleOp module, const Target &target,
                                  bool isKernel) {
  if (failed(isKernel ? lowerKernel(module) : lowerHost(module)))
    return failure();
  return translate(module, target, isKernel);
}

} // namespace

ObjectBuilder::ObjectBuilder(const Target &target)
    : target(target), pool(llvm::hardware_concurrency(
                          std::min<unsigned>(twUsableCores(), maxThreads))) {}

// MLIR's context is not shared, so the caller lowers while the others compile.
LogicalResult ObjectBuilder::add(FailureOr<Unit> unit) {
  if (failed(unit))
    return failure();
  objects.push_back(
      pool.async([this, own = std::make_shared<Unit>(std::move(*unit))] {
        Unit used = std::move(*own);
        return generateCode(used, target, CodeForm::Object);
      }));
  return success();
}

LogicalResult ObjectBuilder::addKernels(Code &code, bool takesAll) {
  // Modules cost a little each, and an open file while they are linked.
  constexpr double firstOps = 500, growth = 1.07;
  double ops = 0;
  for (size_t count = 1; count <= code.kernels.size(); ++count) {
    code.kernels[count - 1]->walk([&](Operation *) { ++ops; });
    if (ops < firstOps * std::pow(growth, objects.size()) &&
        !(takesAll && count == code.kernels.size()))
      continue;
    for (size_t other = 1; other < count; ++other)
      absorb(*code.kernels.front(), *code.kernels[other]);
    if (failed(add(lowerAndTranslate(*code.kernels.front(), target,
                                     /*isKernel=*/true))))
      return failure();
    code.kernels.erase(code.kernels.begin(), code.kernels.begin() + count);
    ops = count = 0;
  }
  return success();
}

FailureOr<std::vector<std::string>>
ObjectBuilder::finish(Code &code, const Interface &interface,
                      Progress progress) {
  // The host goes first, as it may well take longest.
  if (failed(add(lowerAndTranslate(code.host, target, /*isKernel=*/false))) ||
      failed(addKernels(code, /*takesAll=*/true)) ||
      failed(add(makeExports(interface, target))))
    return failure();
  std::vector<std::string> finished;
  for (const std::shared_future<std::string> &object : objects) {
    finished.push_back(object.get());
    progress(finished.size(), objects.size());
  }
  return finished;
}

std::string printMlir(Code &code) {
  for (OwningOpRef<ModuleOp> &kernel : code.kernels)
    code.host.push_back(kernel.release());
  std::string text;
  llvm::raw_string_ostream stream(text);
  code.host->print(stream, OpPrintingFlags().useLocalScope());
  return text + "\n";
}

FailureOr<std::string> generateText(Code &code, const Interface &interface,
                                    const Target &target, CodeForm form) {
  mergeKernels(code);
  FailureOr<Unit> host =
      lowerAndTranslate(code.host, target, /*isKernel=*/false);
  if (failed(host))
    return failure();
  std::vector<Unit> units;
  units.push_back(std::move(*host));
  units.push_back(makeExports(interface, target));
  for (OwningOpRef<ModuleOp> &kernels : code.kernels) {
    FailureOr<Unit> unit =
        lowerAndTranslate(*kernels, target, /*isKernel=*/true);
    if (failed(unit))
      return failure();
    units.push_back(std::move(*unit));
  }
  return generateJoinedCode(units, target, form);
}

} // namespace tw
