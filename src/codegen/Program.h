/// Collects the code and the weights of all of a program's graphs.
#pragma once

#include "codegen/Kernel.h"
#include "import/Outline.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "schedule/Report.h"

namespace tw {

class Emitter;

/// A module that launches kernels, and a module for each distinct kernel.
struct Code {
  ModuleOp host;
  std::vector<OwningOpRef<ModuleOp>> kernels;
};

/// The name of the weights' bytes in the library.
constexpr StringLiteral weightsSymbol = "twWeights";

class ProgramBuilder {
public:
  /// `host` is the module that holds the outlined functions.
  ProgramBuilder(ModuleOp host, const Target &target, const Target &thisMachine,
                 Report &report);

  /// Gives the outlined function its body, and notes what it needs folded.
  void add(Outlined &outlined, const Schedule &schedule);

  /// Room for the weights, with the constants that are used as they are.
  std::string copyWeights() const;
  /// The slots for `folding`'s entry, which writes the rest of `weights`.
  std::vector<uint64_t> foldingSlots(std::string &weights) const;

  Code code;
  /// For this machine. Has no kernels if there is nothing to fold.
  Code folding;

private:
  struct Weight {
    const Tensor *tensor;
    int64_t offset;
  };
  struct Launcher;

  void addFolding(Graph &graph, const Schedule &schedule,
                  const DenseMap<TensorId, int64_t> &offsets);

  const Target &target, &thisMachine;
  Report &report;
  OwningOpRef<ModuleOp> foldingHost;
  Block *foldingBody;
  std::vector<Weight> weights;
  /// What each of the folding's slots points to; the offset is -1 for a source.
  std::vector<Weight> foldingOperands;
  llvm::StringMap<std::string> kernelNames, foldingNames;
};

} // namespace tw
