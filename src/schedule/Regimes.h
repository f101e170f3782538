/// What a kernel of dynamic extents decides at each call.
#pragma once

#include "schedule/Grouping.h"

namespace tw {

/// Gives such kernels their versions, unless `given` has their tiles, and the
/// volume from which each uses threads.
void chooseRegimes(const Setting &setting, const Decisions &given,
                   Searches &searches, MutableArrayRef<Kernel> kernels);

} // namespace tw
