/// Links objects, weights and the runtime, inside this process.
#pragma once

#include "target/Target.h"

namespace tw {

/// A shared library, or with `isRelocatable` one object that needs only libc
/// and libm.
llvm::Expected<std::string> link(ArrayRef<std::string> objects,
                                 std::string weights, const Target &target,
                                 bool isRelocatable);

} // namespace tw
