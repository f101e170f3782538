#include "link/Build.h"
#include "host/Lower.h"
#include "llvm/Support/ThreadPool.h"

namespace tw {
namespace {

/// Each thread has its own arena and stack, which count against memory caps.
constexpr unsigned maxThreads = 8;
/// Modules cost a little each, and an open file while they are linked.
constexpr size_t maxModules = 48;

/// Moves the kernel of `from` into `to`, with what it refers to.
void absorb(ModuleOp to, ModuleOp from) {
  for (Operation &op : llvm::make_early_inc_range(*from.getBody()))
    if (!to.lookupSymbol(SymbolTable::getSymbolName(&op)))
      op.moveBefore(to.getBody(), to.getBody()->end());
}

void mergeKernels(Code &code, size_t modules) {
  for (size_t number = modules; number < code.kernels.size(); ++number)
    absorb(*code.kernels[number % modules], *code.kernels[number]);
  if (code.kernels.size() > modules)
    code.kernels.resize(modules);
}

FailureOr<Unit> lowerAndTranslate(ModuleOp module, const Target &target,
                                  bool isKernel) {
  if (failed(isKernel ? lowerKernel(module) : lowerHost(module)))
    return failure();
  return translate(module, target, isKernel);
}

} // namespace

FailureOr<std::vector<std::string>> generateObjects(Code &code,
                                                    const Interface &interface,
                                                    const Target &target,
                                                    Progress progress) {
  mergeKernels(code, maxModules);
  size_t total = code.kernels.size() + 2;
  std::vector<std::string> objects(total);
  std::vector<Unit> units(total);
  std::vector<std::shared_future<void>> pending;
  llvm::DefaultThreadPool pool(llvm::hardware_concurrency(std::min(
      llvm::hardware_concurrency().compute_thread_count(), maxThreads)));
  // MLIR's context is not shared, so this thread lowers while the others
  // compile.
  for (size_t number = 0; number < total; ++number) {
    // The host goes first, as it may well take longest.
    bool isKernel = number >= 2;
    FailureOr<Unit> unit =
        number == 1 ? makeExports(interface, target)
                    : lowerAndTranslate(isKernel ? *code.kernels[number - 2]
                                                 : code.host,
                                        target, isKernel);
    if (failed(unit))
      return failure();
    if (isKernel)
      code.kernels[number - 2] = {};
    units[number] = std::move(*unit);
    pending.push_back(pool.async([&, number] {
      Unit own = std::move(units[number]);
      objects[number] = generateCode(own, target, CodeForm::Object);
    }));
  }
  for (auto [number, task] : llvm::enumerate(pending)) {
    task.wait();
    progress(number + 1, total);
  }
  return objects;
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
  mergeKernels(code, 1);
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
