#include "schedule/Scheduler.h"
#include "rewrite/Rewrites.h"
#include "rewrite/Simplify.h"
#include "schedule/Algorithm.h"
#include "schedule/Layouts.h"
#include "schedule/NarrowWeights.h"
#include "schedule/Regimes.h"
#include "schedule/RegisterTiles.h"
#include "schedule/Traffic.h"

namespace tw {
namespace {

llvm::Error weightsPass(Scheduler &scheduler, Graph &graph, Schedule &) {
  narrowWeights(graph, scheduler.target, scheduler.weights,
                scheduler.sharesWeights);
  return llvm::Error::success();
}

llvm::Error algorithmsPass(Scheduler &scheduler, Graph &graph, Schedule &) {
  makeNamesUnique(graph);
  chooseAlgorithms(graph, scheduler);
  removeDeadStages(graph);
  return llvm::Error::success();
}

llvm::Error layoutsPass(Scheduler &scheduler, Graph &graph,
                        Schedule &schedule) {
  for (const Stage &stage : graph.stages)
    if (auto given = scheduler.given.registers.find(stage.name);
        given != scheduler.given.registers.end()) {
      if (llvm::Error error = checkRegisters(stage, given->second))
        return error;
      scheduler.made.registers.insert(*given);
    }
  schedule.registerTiles = assignLayouts(
      graph, scheduler.target, scheduler.given, scheduler.sharesWeights);
  makeNamesUnique(graph);
  return llvm::Error::success();
}

llvm::Error kernelsPass(Scheduler &scheduler, Graph &graph,
                        Schedule &schedule) {
  Setting setting{graph, schedule.registerTiles, scheduler.target,
                  weightBytesRead(graph), scheduler.slidesTiles};
  if (llvm::Error error =
          groupKernels(setting, scheduler.given, scheduler.searches)
              .moveInto(schedule.kernels))
    return error;
  chooseRegimes(setting, scheduler.given, scheduler.searches, schedule.kernels);
  schedule.folding = foldingKernels(setting);
  for (Kernel &kernel : schedule.kernels) {
    chooseStreams(setting, kernel);
    for (Kernel &version : kernel.versions)
      version.streams = kernel.streams;
    KernelDecision &decision =
        scheduler.made.kernels[graph.stages[kernel.stages.back()].name] = {};
    for (unsigned fused : ArrayRef(kernel.stages).drop_back())
      decision.fused.push_back(graph.stages[fused].name);
    // Tiles that are given hold at every size, which would end the versions.
    if (kernel.versions.empty())
      decision.tileSizes.assign(kernel.tileSizes.begin(),
                                kernel.tileSizes.end());
    decision.order.assign(kernel.order.begin(), kernel.order.end());
  }
  storeWeightsInOrderOfUse(graph, schedule, scheduler.sharesWeights);
  return llvm::Error::success();
}

/// These follow the rewrites, and decide by the target's costs.
constexpr struct {
  StringLiteral name;
  llvm::Error (*run)(Scheduler &, Graph &, Schedule &);
} decisions[] = {{"weights", weightsPass},
                 {"algorithms", algorithmsPass},
                 {"layouts", layoutsPass},
                 {"kernels", kernelsPass}};

constexpr StringLiteral importName = "import";

} // namespace

llvm::Expected<Schedule> Scheduler::run(Graph &graph) {
  for (const auto &[root, kernel] : given.kernels) {
    graph.named.insert(root);
    graph.named.insert(kernel.fused.begin(), kernel.fused.end());
  }
  if (llvm::Error error = instruments.afterPass(importName, graph))
    return error;
  for (const Rewrite &rewrite : rewrites()) {
    rewrite.run(graph);
    if (llvm::Error error = instruments.afterPass(rewrite.name, graph))
      return error;
  }
  Schedule schedule;
  for (const auto &pass : decisions) {
    if (llvm::Error error = pass.run(*this, graph, schedule))
      return error;
    if (llvm::Error error = instruments.afterPass(pass.name, graph))
      return error;
  }
  return schedule;
}

std::vector<StringRef> passNames() {
  std::vector<StringRef> names = {importName};
  for (const Rewrite &rewrite : rewrites())
    names.push_back(rewrite.name);
  for (const auto &pass : decisions)
    names.push_back(pass.name);
  return names;
}

} // namespace tw
