/// Lowers and compiles the modules of a program, several at a time.
#pragma once

#include "codegen/Code.h"
#include "link/Interface.h"

namespace tw {

using Progress = function_ref<void(size_t done, size_t total)>;

/// One object per module. Uses up `code`.
FailureOr<std::vector<std::string>> generateObjects(Code &code,
                                                    const Interface &interface,
                                                    const Target &target,
                                                    Progress progress);

/// All of `code` as one module of MLIR.
std::string printMlir(Code &code);

/// All of `code` as one module of LLVM IR or assembly.
FailureOr<std::string> generateText(Code &code, const Interface &interface,
                                    const Target &target, CodeForm form);

} // namespace tw
