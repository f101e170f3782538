/// A compiler's report, as text and as a web page.
#pragma once

#include "execute/Timing.h"
#include "tune/Roofline.h"

namespace tw {

/// One sentence on the whole program.
std::string describeProgram(const Compiled &compiled);

/// Indented lines: the source ops, loops, fused steps and what was not done.
std::string describeKernel(const Report &report, const KernelReport &kernel);

/// A page that needs no other file: the graph of kernels, their times, and how
/// near each is to the roofline.
std::string makePage(StringRef file, const Compiled &compiled,
                     const Timing &timing, const Roofline &roofline);

} // namespace tw
