/// What is settled about memory once a graph's kernels are.
#pragma once

#include "schedule/CostModel.h"

namespace tw {

/// Fills in the streams that each stage of `kernel` fetches for the others.
void chooseStreams(const Setting &setting, Kernel &kernel);

/// Packed weights that a kernel reads a block of columns at a time are stored
/// block by block, so that each call streams through them once, in order.
/// Panels that other code may share stay as they are.
void storeWeightsInOrderOfUse(Graph &graph, const Schedule &schedule,
                              bool sharesWeights);

/// The bytes of the known tensors that a call reads.
double weightBytesRead(const Graph &graph);

} // namespace tw
