/// Groups stages into kernels, by cost.
#pragma once

#include "schedule/CostModel.h"
#include "schedule/Decisions.h"
#include "llvm/ADT/StringMap.h"

namespace tw {

/// The outcome of each search so far, by the kernel's fingerprint.
using Searches = llvm::StringMap<std::optional<Kernel>>;

/// The kernels that each call runs. It follows `given` for the roots named
/// there.
llvm::Expected<std::vector<Kernel>> groupKernels(const Setting &setting,
                                                 const Decisions &given,
                                                 Searches &searches);

/// A kernel for each stage that is folded while compiling.
std::vector<Kernel> foldingKernels(const Setting &setting);

} // namespace tw
