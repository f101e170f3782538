/// Turns a command's crash into an error, a reproducer and exit status 1.
#pragma once

#include "support/Mlir.h"
#include <string>

namespace tw {

/// Runs `body`, once per process, on a stack that holds the deepest program
/// allowed. A fatal signal, one of LLVM's fatal errors or a failed allocation
/// ends the process with a message and status 1.
int runGuarded(ArrayRef<const char *> arguments, function_ref<int()> body);

/// A reproducer will hold a copy of the file at `path`.
void keepForReproducer(StringRef path);
/// The same for input that cannot be read twice.
void keepForReproducer(StringRef name, StringRef bytes);

/// While one lives, a crash is in the user's program and may be its own fault.
struct RunningProgram {
  RunningProgram();
  RunningProgram(const RunningProgram &) = delete;
  ~RunningProgram();
};

} // namespace tw
