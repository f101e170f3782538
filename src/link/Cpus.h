/// What code for a CPU needs of the machine that runs it.
#pragma once

#include "target/Target.h"
#include <array>

namespace tw {

/// In the bits that `twCpuHas` takes.
using Extensions = std::array<uint32_t, 4>;

/// All that `target` has and that its code may use.
Extensions requiredExtensions(const Target &target);

/// `Target::describe` for each of the names in `cpus`, which commas part. The
/// most capable comes first.
llvm::Expected<std::vector<Target>> describeCpus(StringRef triple,
                                                 StringRef cpus, int threads);

/// The one of `cpus` that a library would pick on this machine. All of them,
/// where there is none or a name is unknown.
std::string cpuPickedHere(StringRef cpus);

} // namespace tw
