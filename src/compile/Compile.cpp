#include "compile/Compile.h"
#include "execute/Library.h"
#include "host/Boundary.h"
#include "host/Bufferize.h"
#include "host/ParallelLoops.h"
#include "link/Build.h"
#include "link/Link.h"
#include "prepare/Prepare.h"
#include "reader/Entry.h"
#include "rewrite/Constants.h"
#include "schedule/Algorithm.h"
#include "schedule/Scheduler.h"
#include "script/Schedule.h"

namespace tw {
namespace {

class Pipeline {
public:
  Pipeline(const CompileOptions &options, Target target, Target thisMachine,
           bool foldScales)
      : options(options), target(std::move(target)),
        thisMachine(std::move(thisMachine)), foldScales(foldScales) {}

  FailureOr<Compiled> run(func::FuncOp entry, const Signature &signature) {
    auto module = entry->getParentOfType<ModuleOp>();
    loc = entry.getLoc();
    result.signature = signature;
    result.report.entry = signature.entry;
    result.report.cpu = target.cpu;
    result.report.flopsPerCycle = target.vectorBytes;
    Interface interface{options.name, signature, options.threads};

    // Structured ops become graphs, and the rest gets buffers. Doing so leaves
    // copies and fills, which become graphs too.
    Boundary boundary = adaptToC(entry);
    outline(module, boundary);
    if (failed(bufferize(module)))
      return failure();
    outline(module, boundary);
    addDeallocations(module);
    threadParallelLoops(module, outlines);
    addSlotWrapper(boundary.call, "twEntry");
    addSlotWrapper(boundary.shapes, "twShapes");

    ProgramBuilder program(module, target, thisMachine, result.report);
    if (failed(scheduleGraphs(program)))
      return failure();
    result.header = makeHeader(interface, result.report);
    FailureOr<std::string> image = emit(program, interface);
    if (failed(image))
      return failure();
    result.image = std::move(*image);
    return std::move(result);
  }

  /// Set, with no error reported, where a scale cannot go into its weights.
  bool scaleIsNotFinite = false;

private:
  InFlightDiagnostic refuse(llvm::Error error) {
    return emitError(*loc) << toString(std::move(error));
  }

  void progress(StringRef phase, size_t done, size_t total) const {
    if (options.progress)
      options.progress(phase, done, total);
  }

  void outline(ModuleOp module, const Boundary &boundary) {
    for (func::FuncOp function : llvm::to_vector(module.getOps<func::FuncOp>()))
      if (function != boundary.shapes)
        outlineGraphs(function, function == boundary.call, outlines);
    // Last, so that it takes no name from the stages that users see.
    outlineGraphs(boundary.shapes, /*isEntry=*/true, outlines);
  }

  LogicalResult scheduleGraphs(ProgramBuilder &program) {
    SchedulerOptions scheduling{options.winograd, options.decisions,
                                foldScales};
    scheduling.remark = [&](const Stage &stage, StringRef text) {
      if (foldScales)
        emitRemark(*loc) << stage.name << " at "
                         << stage.sources.back().location << ": " << text;
    };
    for (auto [number, outlined] : llvm::enumerate(outlines.graphs)) {
      progress("scheduling", number, outlines.graphs.size());
      llvm::Expected<Schedule> schedule =
          scheduleGraph(*outlined.graph, target, scheduling, result.decisions);
      if (!schedule)
        return refuse(schedule.takeError());
      program.add(outlined, *schedule);
    }
    return success();
  }

  FailureOr<std::string> emit(ProgramBuilder &program,
                              const Interface &interface) {
    if (options.emit == Emit::Mlir)
      return printMlir(program.code);
    if (options.emit == Emit::Llvm || options.emit == Emit::Assembly)
      return generateText(program.code, interface, target,
                          options.emit == Emit::Llvm ? CodeForm::Llvm
                                                     : CodeForm::Assembly);
    std::string weights = program.copyWeights();
    if (failed(foldConstants(program, weights)))
      return failure();
    return build(program.code, interface, target, std::move(weights),
                 options.emit == Emit::Object, "compiling");
  }

  /// Runs our own code for this machine on the constants.
  LogicalResult foldConstants(ProgramBuilder &program, std::string &weights) {
    if (program.folding.kernels.empty())
      return success();
    FailureOr<std::string> image =
        build(program.folding, {"folding"}, thisMachine, "",
              /*isRelocatable=*/false, "folding constants");
    if (failed(image))
      return failure();
    llvm::Expected<std::unique_ptr<Library>> library = Library::load(*image);
    llvm::Error error = library
                            ? (*library)->call(program.foldingSlots(weights))
                            : library.takeError();
    if (!error)
      return success();
    std::string message = toString(std::move(error));
    scaleIsNotFinite = message == nonFiniteScaleMessage;
    return scaleIsNotFinite
               ? failure()
               : emitError(*loc) << "cannot fold the constants: " << message;
  }

  FailureOr<std::string> build(Code &code, const Interface &interface,
                               const Target &machine, std::string weights,
                               bool isRelocatable, StringRef phase) {
    FailureOr<std::vector<std::string>> objects = generateObjects(
        code, interface, machine,
        [&](size_t done, size_t total) { progress(phase, done, total); });
    if (failed(objects))
      return failure();
    llvm::Expected<std::string> image =
        link(*objects, std::move(weights), machine, isRelocatable);
    if (!image)
      return refuse(image.takeError());
    return std::move(*image);
  }

  const CompileOptions &options;
  Target target, thisMachine;
  bool foldScales;
  std::optional<Location> loc;
  Outlines outlines;
  Compiled result;
};

} // namespace

FailureOr<Compiled> compile(ModuleOp module, const CompileOptions &options,
                            ModuleOp schedule) {
  Location nowhere = UnknownLoc::get(module.getContext());
  llvm::Expected<Target> target =
      Target::describe(options.triple, options.cpu, options.threads);
  if (!target)
    return emitError(nowhere) << toString(target.takeError());
  if (options.lanes)
    target->assumeLanes(options.lanes);
  Target thisMachine = llvm::cantFail(Target::describe("", "", 1));
  for (StringRef choice : llvm::concat<const std::string>(
           ArrayRef(options.winograd),
           llvm::make_second_range(options.decisions.winograd)))
    if (!isWinogradChoice(choice))
      return emitError(nowhere)
             << "unknown Winograd variant '" << choice << "'";

  if (failed(checkLimits(module)) || failed(applySchedules(module, schedule)))
    return failure();
  FailureOr<func::FuncOp> chosen = findEntry(module, options.entry);
  FailureOr<Signature> signature =
      failed(chosen) ? FailureOr<Signature>() : signatureOf(*chosen);
  FailureOr<func::FuncOp> entry =
      failed(signature) ? FailureOr<func::FuncOp>() : prepareProgram(*chosen);
  if (failed(entry))
    return failure();

  OwningOpRef<ModuleOp> spare = (*entry)->getParentOfType<ModuleOp>().clone();
  auto spareEntry = spare->lookupSymbol<func::FuncOp>(entry->getSymName());
  Pipeline pipeline(options, *target, thisMachine, /*foldScales=*/true);
  FailureOr<Compiled> compiled = pipeline.run(*entry, *signature);
  if (!pipeline.scaleIsNotFinite)
    return compiled;
  return Pipeline(options, *target, thisMachine, /*foldScales=*/false)
      .run(spareEntry, *signature);
}

} // namespace tw
