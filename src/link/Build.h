/// Lowers and compiles the modules of a program, several at a time.
#pragma once

#include "codegen/Code.h"
#include "link/Interface.h"
#include "link/Object.h"
#include "llvm/Support/ThreadPool.h"

namespace tw {

using Progress = function_ref<void(size_t done, size_t total)>;

/// Compiles on other threads, while the caller goes on emitting kernels.
class ObjectBuilder {
public:
  explicit ObjectBuilder(const Target &target);

  /// Takes kernels out of `code`, as many as make modules of a useful size.
  LogicalResult addKernels(Code &code) { return addKernels(code, false); }
  /// One object per module. Uses up `code`.
  FailureOr<std::vector<std::string>>
  finish(Code &code, const Interface &interface, Progress progress);

private:
  LogicalResult addKernels(Code &code, bool takesAll);
  LogicalResult add(FailureOr<Unit> unit);

  const Target &target;
  std::vector<std::shared_future<std::string>> objects;
  llvm::DefaultThreadPool pool;
};

/// All of `code` as one module of MLIR.
std::string printMlir(Code &code);

/// All of `code` as one module of LLVM IR or assembly.
FailureOr<std::string> generateText(Code &code, const Interface &interface,
                                    const Target &target, CodeForm form);

} // namespace tw
