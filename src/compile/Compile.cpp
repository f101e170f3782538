#include "compile/Compile.h"
#include "codegen/Program.h"
#include "execute/Library.h"
#include "execute/Sizes.h"
#include "host/Boundary.h"
#include "host/Bufferize.h"
#include "host/ParallelLoops.h"
#include "link/Build.h"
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

class Pipeline {
public:
  Pipeline(const CompileOptions &options, Target target)
      : options(options), instruments(options.instruments),
        target(std::move(target)),
        thisMachine(llvm::cantFail(Target::describe("", "", options.threads))) {
  }

  FailureOr<Compiled> run(ModuleOp whole, ModuleOp script) {
    FailureOr<func::FuncOp> entry = prepare(whole, script);
    if (failed(entry))
      return failure();
    auto module = (*entry)->getParentOfType<ModuleOp>();
    if (failed(outline(module, *entry)))
      return failure();
    ProgramBuilder program(module, target, thisMachine);
    if (failed(scheduleGraphs(program)))
      return failure();

    Interface interface{options.name, result.signature, options.threads};
    result.report.entry = result.signature.entry;
    result.report.cpu = target.cpu;
    result.report.weightBytes = program.weights.bytes();
    result.header = makeHeader(interface, result.report);
    FailureOr<std::string> code = emit(program, interface);
    if (failed(code))
      return failure();
    result.image.code = std::move(*code);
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

  /// Structured ops become graphs, and the rest gets buffers. Doing so leaves
  /// copies and fills, which become graphs too.
  LogicalResult outline(ModuleOp module, func::FuncOp entry) {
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

  LogicalResult scheduleGraphs(ProgramBuilder &program) {
    Scheduler scheduler(target, options.winograd, options.decisions);
    scheduler.weights = options.weights;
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
      size_t first = result.report.kernels.size();
      describeKernels(*outlined.graph, *schedule, outlined.runsOnce,
                      options.reportedShapes, result.report);
      program.add(outlined, *schedule, result.report, first);
      instruments.lap("emit");
    }
    result.decisions = std::move(scheduler.made);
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
    if (failed(fillWeights(program)))
      return failure();
    return build(program.code, interface, target, options.emit == Emit::Object,
                 "compiling");
  }

  /// Runs our own code for this machine on the constants.
  LogicalResult fillWeights(ProgramBuilder &program) {
    auto store = program.weights.allocate();
    if (!store)
      return emitError(*loc)
             << "cannot hold the weights: " << toString(store.takeError());
    Image folding{"", result.image.weights = SharedBytes(std::move(*store))};
    if (program.folding.kernels.empty())
      return success();
    FailureOr<std::string> code =
        build(program.folding, {"folding", {}, options.threads}, thisMachine,
              /*isRelocatable=*/false, "compiling for constants");
    if (failed(code))
      return failure();
    folding.code = std::move(*code);
    llvm::Expected<std::unique_ptr<Library>> library = Library::load(folding);
    if (llvm::Error error =
            library ? (*library)->call({}) : library.takeError())
      return emitError(*loc)
             << "cannot fold the constants: " << toString(std::move(error));
    instruments.lap("folding constants");
    return success();
  }

  FailureOr<std::string> build(Code &code, const Interface &interface,
                               const Target &machine, bool isRelocatable,
                               StringRef phase) {
    FailureOr<std::vector<std::string>> objects = generateObjects(
        code, interface, machine,
        [&](size_t done, size_t total) { progress(phase, done, total); });
    if (failed(objects))
      return failure();
    instruments.lap(phase);
    llvm::Expected<std::string> linked = link(*objects, machine, isRelocatable);
    if (!linked)
      return refuse(linked.takeError());
    instruments.lap("link");
    return std::move(*linked);
  }

  const CompileOptions &options;
  const Instruments &instruments;
  Target target, thisMachine;
  std::optional<Location> loc;
  Outlines outlines;
  Compiled result;
};

} // namespace

bool isWeightsChoice(StringRef text) {
  return llvm::is_contained({"exact", "int8", "int4"}, text);
}

FailureOr<Compiled> compile(ModuleOp module, const CompileOptions &options,
                            ModuleOp schedule) {
  Location nowhere = UnknownLoc::get(module.getContext());
  llvm::Expected<Target> target =
      Target::describe(options.triple, options.cpu, options.threads);
  if (!target)
    return emitError(nowhere) << toString(target.takeError());
  if (options.lanes)
    target->assumeLanes(options.lanes);
  for (StringRef choice : llvm::concat<const std::string>(
           ArrayRef(options.winograd),
           llvm::make_second_range(options.decisions.winograd)))
    if (!isWinogradChoice(choice))
      return emitError(nowhere)
             << "unknown Winograd variant '" << choice << "'";
  if (!isWeightsChoice(options.weights))
    return emitError(nowhere) << "weights must be exact, int8 or int4, not '"
                              << options.weights << "'";
  return Pipeline(options, std::move(*target)).run(module, schedule);
}

} // namespace tw
