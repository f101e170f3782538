/// The functions of mlir-runner's library: printers, verifiers and clocks.
#pragma once

#include "interpreter/Machine.h"

namespace tw::interpreter {

/// Faults where the library has no such function.
Data callRunner(Machine &machine, StringRef name, CallOpInterface op);

} // namespace tw::interpreter
