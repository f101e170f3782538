/// Collects the code and the weights of all of a program's graphs.
#pragma once

#include "codegen/KernelSet.h"
#include "graph/WeightStore.h"
#include "import/Outline.h"
#include "schedule/Report.h"

namespace tw {

class ProgramBuilder {
public:
  /// `host` is the module that holds the outlined functions.
  ProgramBuilder(ModuleOp host, const Target &target,
                 const Target &thisMachine);

  /// Gives the outlined function its body, and notes what it needs folded. Its
  /// kernels are the report's from `firstKernel` on, and their memory is added,
  /// for arguments of these `shapes` if any.
  void add(Outlined &outlined, const Schedule &schedule, Report &report,
           size_t firstKernel, ArrayRef<std::vector<int64_t>> shapes);

  WeightStore weights;
  Code code;
  /// For this machine: writes the folded tensors into its weights. Has no
  /// kernels if there are none.
  Code folding;

private:
  using Keys = DenseMap<TensorId, std::string>;
  void addFolding(Graph &graph, const Schedule &schedule,
                  const KernelKeys &kernelKeys, const Keys &keys,
                  DenseSet<TensorId> unwritten);

  KernelSet kernels, foldingKernels;
  OwningOpRef<ModuleOp> foldingHost;
  Block *foldingBody;
};

} // namespace tw
