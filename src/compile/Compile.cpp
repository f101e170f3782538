#include "compile/Compile.h"
#include "codegen/Program.h"
#include "execute/Library.h"
#include "execute/Sizes.h"
#include "host/Boundary.h"
#include "host/Bufferize.h"
#include "host/ParallelLoops.h"
#include "link/Build.h"
#include "link/Cpus.h"
#include "link/Link.h"
#include "prepare/Prepare.h"
#include "prepare/Specialise.h"
#include "reader/Entry.h"
#include "schedule/Algorithm.h"
#include "schedule/Describe.h"
#include "schedule/Scheduler.h"
#include "script/Schedule.h"

namespace tw {
namespace {

/// The program on its way to code for one CPU.
struct Version {
  Target target;
  /// The first version uses up the caller's module.
  OwningOpRef<ModuleOp> copy;
  func::FuncOp entry;
  Outlines outlines;
  std::optional<ProgramBuilder> program;
  std::optional<ObjectBuilder> objects;
  Report report;
};

class Pipeline {
public:
  Pipeline(const CompileOptions &options, ArrayRef<Target> targets)
      : options(options), instruments(options.instruments),
        thisMachine(llvm::cantFail(Target::describe("", "", options.threads))),
        versions(targets.size()) {
    for (auto [version, target] : llvm::zip_equal(versions, targets))
      version.target = target;
    weights.lent = options.lentWeights;
  }

  FailureOr<Compiled> run(ModuleOp whole, ModuleOp script) {
    FailureOr<func::FuncOp> entry = prepare(whole, script);
    if (failed(entry))
      return failure();
    handOut(*entry);
    for (Version &version : versions) {
      auto module = version.entry->getParentOfType<ModuleOp>();
      if (failed(outline(module, version.entry, version.outlines)))
        return failure();
      ProgramBuilder &program =
          version.program.emplace(module, version.target, thisMachine);
      version.objects.emplace(version.target);
      // The store passes from one to the next, so equal layouts are shared.
      program.weights = std::move(weights);
      if (failed(scheduleGraphs(version)))
        return failure();
      weights = std::move(program.weights);
    }

    Interface interface{options.name, result.signature, options.threads};
    interface.versions = versions.size();
    summarise();
    result.header = makeHeader(interface, result.report);
    FailureOr<std::string> code = emit(interface);
    if (failed(code))
      return failure();
    result.image.code = std::move(*code);
    if (weights.lent)
      result.image.entries = std::move(weights.entries);
    return std::move(result);
  }

private:
  InFlightDiagnostic refuse(llvm::Error error) {
    return emitError(*loc) << toString(std::move(error));
  }

  void progress(StringRef phase, size_t done, size_t total) const {
    if (options.progress)
      options.progress(phase, done, total);
  }

  FailureOr<func::FuncOp> prepare(ModuleOp module, ModuleOp script) {
    // A script is written for the program as it stands, so it goes first.
    if (failed(checkLimits(module)) || failed(applySchedules(module, script)))
      return failure();
    FailureOr<func::FuncOp> entry = findEntry(module, options.entry);
    if (failed(entry) ||
        (!options.shapes.empty() && failed(specialise(*entry, options.shapes))))
      return failure();
    FailureOr<Signature> signature = signatureOf(*entry);
    if (failed(signature))
      return failure();
    result.signature = std::move(*signature);
    loc = entry->getLoc();
    llvm::Expected<ShapeRanges> ranges =
        resolveSizes(options.sizes, result.signature);
    if (!ranges)
      return refuse(ranges.takeError());
    assertExtents(*entry, *ranges);
    entry = prepareProgram(*entry);
    instruments.lap("prepare");
    return entry;
  }

  void handOut(func::FuncOp entry) {
    versions.front().entry = entry;
    for (Version &version : llvm::drop_begin(versions)) {
      version.copy = entry->getParentOfType<ModuleOp>().clone();
      version.entry = version.copy->lookupSymbol<func::FuncOp>(entry.getName());
    }
  }

  /// Structured ops become graphs, and the rest gets buffers. Doing so leaves
  /// copies and fills, which become graphs too.
  LogicalResult outline(ModuleOp module, func::FuncOp entry,
                        Outlines &outlines) {
    Boundary boundary = adaptToC(entry, !options.isForC);
    auto findGraphs = [&] {
      for (func::FuncOp function :
           llvm::to_vector(module.getOps<func::FuncOp>()))
        if (function != boundary.shapes)
          outlineGraphs(function, function == boundary.call, outlines);
      // Last, so that it takes no name from the stages that users see.
      outlineGraphs(boundary.shapes, /*isEntry=*/true, outlines);
      instruments.lap("import");
    };
    findGraphs();
    if (failed(bufferize(module)))
      return failure();
    instruments.lap("host");
    findGraphs();
    addDeallocations(module);
    threadParallelLoops(module, outlines);
    addSlotWrapper(boundary.call, "twEntry");
    addSlotWrapper(boundary.shapes, "twShapes");
    instruments.lap("host");
    return success();
  }

  LogicalResult scheduleGraphs(Version &version) {
    const Target &target = version.target;
    Outlines &outlines = version.outlines;
    Scheduler scheduler(target, options.winograd, options.decisions);
    scheduler.weights = options.weights;
    scheduler.sharesWeights = options.lentWeights.has_value();
    scheduler.slidesTiles = options.slidesTiles;
    scheduler.instruments = instruments;
    scheduler.remark = [&](const Stage &stage, StringRef text) {
      emitRemark(*loc) << stage.name << " at " << stage.sources.back().location
                       << ": " << text;
    };
    for (auto [number, outlined] : llvm::enumerate(outlines.graphs)) {
      progress("scheduling", number, outlines.graphs.size());
      llvm::Expected<Schedule> schedule = scheduler.run(*outlined.graph);
      if (!schedule)
        return refuse(schedule.takeError());
      size_t first = version.report.kernels.size();
      ArrayRef<std::vector<int64_t>> shapes;
      if (outlined.runsOnce)
        shapes = options.reportedShapes;
      describeKernels(*outlined.graph, *schedule, target, outlined.runsOnce,
                      shapes, version.report);
      version.program->add(outlined, *schedule, version.report, first, shapes);
      instruments.lap("emit");
      if (options.emit >= Emit::Object && number + 1 < outlines.graphs.size() &&
          failed(version.objects->addKernels(version.program->code)))
        return failure();
      instruments.lap("compiling");
    }
    result.decisions = std::move(scheduler.made);
    return success();
  }

  /// The kernels are those of the first version.
  void summarise() {
    Report &report = result.report = std::move(versions.front().report);
    report.entry = result.signature.entry;
    report.cpu = versions.front().target.cpu;
    report.weightBytes = weights.bytes();
    for (const Version &version : llvm::drop_begin(versions)) {
      report.cpu += "," + version.target.cpu;
      report.arenaBytes =
          std::max(report.arenaBytes, version.report.arenaBytes);
    }
  }

  FailureOr<std::string> emit(Interface interface) {
    Version &first = versions.front();
    if (options.emit == Emit::Mlir)
      return printMlir(first.program->code);
    if (options.emit == Emit::Llvm || options.emit == Emit::Assembly)
      return generateText(first.program->code, interface, first.target,
                          options.emit == Emit::Llvm ? CodeForm::Llvm
                                                     : CodeForm::Assembly);
    if (failed(fillWeights()))
      return failure();
    std::vector<std::string> objects;
    for (Version &version : versions) {
      if (failed(addObjects(version.program->code, interface, *version.objects,
                            "compiling", objects)))
        return failure();
      ++interface.version;
    }
    return join(objects, first.target, options.emit == Emit::Object);
  }

  LogicalResult fillWeights() {
    auto store = weights.allocate();
    if (!store)
      return emitError(*loc)
             << "cannot hold the weights: " << toString(store.takeError());
    result.image.weights = SharedBytes(std::move(*store));
    for (Version &version : versions)
      if (Code &folding = version.program->folding;
          !folding.kernels.empty() && failed(fold(folding)))
        return failure();
    return success();
  }

  /// Runs our own code for this machine on the constants.
  LogicalResult fold(Code &folding) {
    std::vector<std::string> objects;
    ObjectBuilder builder(thisMachine);
    if (failed(addObjects(folding, {"folding", {}, options.threads}, builder,
                          "compiling for constants", objects)))
      return failure();
    FailureOr<std::string> code =
        join(objects, thisMachine, /*isRelocatable=*/false);
    if (failed(code))
      return failure();
    llvm::Expected<std::unique_ptr<Library>> library =
        Library::load({std::move(*code), result.image.weights});
    if (llvm::Error error =
            library ? (*library)->call({}) : library.takeError())
      return emitError(*loc)
             << "cannot fold the constants: " << toString(std::move(error));
    instruments.lap("folding constants");
    return success();
  }

  LogicalResult addObjects(Code &code, const Interface &interface,
                           ObjectBuilder &builder, StringRef phase,
                           std::vector<std::string> &all) {
    FailureOr<std::vector<std::string>> objects =
        builder.finish(code, interface, [&](size_t done, size_t total) {
          progress(phase, done, total);
        });
    if (failed(objects))
      return failure();
    if (llvm::Error error = markAsVersion(*objects, interface.version))
      return refuse(std::move(error));
    llvm::move(*objects, std::back_inserter(all));
    instruments.lap(phase);
    return success();
  }

  FailureOr<std::string> join(ArrayRef<std::string> objects,
                              const Target &machine, bool isRelocatable) {
    llvm::Expected<std::string> linked = link(objects, machine, isRelocatable);
    if (!linked)
      return refuse(linked.takeError());
    instruments.lap("link");
    return std::move(*linked);
  }

  const CompileOptions &options;
  const Instruments &instruments;
  Target thisMachine;
  std::vector<Version> versions;
  WeightStore weights;
  std::optional<Location> loc;
  Compiled result;
};

} // namespace

bool isWeightsChoice(StringRef text) {
  return llvm::is_contained({"exact", "int8", "int4"}, text);
}

FailureOr<Compiled> compile(ModuleOp module, const CompileOptions &options,
                            ModuleOp schedule) {
  Location nowhere = UnknownLoc::get(module.getContext());
  llvm::Expected<std::vector<Target>> targets =
      describeCpus(options.triple, options.cpu, options.threads);
  if (!targets)
    return emitError(nowhere) << toString(targets.takeError());
  if (targets->size() > 1 && options.emit != Emit::Library &&
      options.emit != Emit::Object)
    return emitError(nowhere) << "only a library or an object can hold code "
                                 "for several CPUs; name one";
  if (options.bandwidths)
    targets->front().costs.bytesPerCycle = *options.bandwidths;
  if (options.lanes)
    for (Target &target : *targets)
      target.assumeLanes(options.lanes);
  for (StringRef choice : llvm::concat<const std::string>(
           ArrayRef(options.winograd),
           llvm::make_second_range(options.decisions.winograd)))
    if (!isWinogradChoice(choice))
      return emitError(nowhere)
             << "unknown Winograd variant '" << choice << "'";
  if (!isWeightsChoice(options.weights))
    return emitError(nowhere) << "weights must be exact, int8 or int4, not '"
                              << options.weights << "'";
  return Pipeline(options, *targets).run(module, schedule);
}

} // namespace tw
