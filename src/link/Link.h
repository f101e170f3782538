/// Links objects and the runtime, inside this process.
#pragma once

#include "target/Target.h"

namespace tw {

/// An image's code: a shared library, or with `isRelocatable` one object that
/// needs only libc and libm.
llvm::Expected<std::string> link(ArrayRef<std::string> objects,
                                 const Target &target, bool isRelocatable);

/// Gives every symbol that `objects` define its `versionedName`, so that they
/// can be linked with the code for other CPUs.
llvm::Error markAsVersion(MutableArrayRef<std::string> objects,
                          unsigned version);

} // namespace tw
