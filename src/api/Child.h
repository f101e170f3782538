/// Compiles in a child process, which can crash, run out of memory or be killed
/// at no cost to the host.
#pragma once

#include "compile/Compiler.h"

namespace tw {

/// `Compiler::obtain`, for the options that the public interface has. Asks
/// `isCancelled`, if any, while it waits. An error is a whole diagnostic.
llvm::Expected<Compiled>
compileInChild(const Sources &sources, ArrayRef<StringRef> appendix,
               const CompileOptions &options,
               const std::function<bool()> &isCancelled);

} // namespace tw
