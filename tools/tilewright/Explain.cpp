#include "Commands.h"
#include "Explanation.h"
#include "Inputs.h"
#include "schedule/SavedSchedule.h"
#include "support/Crash.h"
#include "support/Files.h"
#include "support/Limits.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"

namespace tw {
namespace {

std::string describeLoops(const KernelReport &kernel) {
  SmallVector<std::string> extents, tiles;
  for (auto [extent, size] : llvm::zip(kernel.extents, kernel.tileSizes)) {
    extents.push_back(extent < 0 ? "?" : std::to_string(extent));
    tiles.push_back(size ? std::to_string(size) : extents.back());
  }
  if (extents.empty())
    return "none";
  return llvm::join(extents, "x") +
         (tiles == extents ? ", not tiled"
                           : " in tiles of " + llvm::join(tiles, "x"));
}

llvm::Expected<std::string> measurePage(Session &session, StringRef file,
                                        const Compiled &compiled,
                                        ArrayRef<Array> arguments) {
  const Report &report = compiled.report;
  if (llvm::Error error = checkMemory(compiled.signature, report.arenaBytes))
    return error;
  auto executable = Executable::load(compiled.image, compiled.signature);
  if (!executable)
    return executable.takeError();
  session.showProgress("measuring");
  llvm::Expected<Timing> timing = [&] {
    RunningProgram running;
    SilencedOutput silenced;
    return measure(*executable, arguments, 0.5, report.kernels.size());
  }();
  if (!timing)
    return timing.takeError();

  int64_t workingBytes = report.arenaBytes + report.weightBytes;
  for (const Array &argument : arguments)
    workingBytes += argument.bytes().size();
  llvm::Expected<Roofline> roofline =
      measureRoofline(session.context(), session.options, workingBytes);
  if (!roofline)
    return roofline.takeError();
  return makePage(llvm::sys::path::filename(displayName(file)), compiled,
                  *timing, *roofline);
}

} // namespace

std::string describeProgram(const Compiled &compiled) {
  const Report &report = compiled.report;
  return llvm::formatv(
      "{0} on {1}: {2} kernel{3}; arena {4}; weights {5}",
      printable(compiled.signature.entry), report.cpu, report.kernels.size(),
      report.kernels.size() == 1 ? "" : "s", formatBytes(report.arenaBytes),
      formatBytes(report.weightBytes));
}

std::string describeKernel(const Report &report, const KernelReport &kernel) {
  std::string text;
  auto add = [&](StringRef label, const auto &lines) {
    for (const std::string &line : lines)
      text += llvm::formatv("  {0,-7} {1}\n", std::exchange(label, ""),
                            printable(line))
                  .str();
  };
  add("ops", llvm::map_range(kernel.ops, [](const SourceOp &op) {
        return op.name + " at " + llvm::sys::path::filename(op.location).str();
      }));
  add("reads", llvm::map_range(kernel.producers, [&](unsigned producer) {
        return "kernel " + std::to_string(producer) + ", " +
               report.kernels[producer].name;
      }));
  add("loops", std::array{describeLoops(kernel)});
  add("regimes", kernel.regimes);
  add("steps", kernel.steps);
  if (kernel.bytes > 0)
    add("work",
        std::array{llvm::formatv("{0:F2} MFLOP as written, {1:F2} executed; "
                                 "{2} moved; {3} of scratch",
                                 kernel.flops / 1e6, kernel.executedFlops / 1e6,
                                 formatBytes(kernel.bytes),
                                 formatBytes(kernel.scratchBytes))
                       .str()});
  add("why not", kernel.remarks);
  return text;
}

Status explainCommand(CommandLine &line) {
  std::string pagePath, schedulePath;
  line.add("--html PAGE.html",
           "also run it, and write a page with times and the roofline",
           pagePath);
  line.add("-o SCHEDULE.mlir",
           "save the schedule, to edit and give to --schedule", schedulePath);
  Session session(line);
  Inputs inputs(line, session.options);
  line.add("--target TRIPLE", "another machine, such as aarch64-linux-gnu",
           session.options.triple);
  if (std::optional<Status> status = line.parse())
    return *status;
  if (!pagePath.empty() && !session.options.triple.empty())
    return line.wrongUsage(
        "--html runs the program here, so --target does not apply");
  if (!pagePath.empty() && pagePath == schedulePath)
    return line.wrongUsage("--html and -o name the same file");

  FailureOr<Program> program = session.read();
  if (failed(program) ||
      (!pagePath.empty() && failed(session.checkOutput(pagePath))) ||
      (!schedulePath.empty() &&
       failed(session.checkScheduleOutput(*program, schedulePath))))
    return Failed;
  FailureOr<std::vector<Array>> arguments = std::vector<Array>();
  if (pagePath.empty())
    session.options.emit = Emit::Mlir; // The report is complete by then.
  if ((!pagePath.empty() || inputs.givesSizes()) &&
      failed(arguments = inputs.load(session, program->signature)))
    return Failed;
  session.options.reportedShapes = shapesOf(*arguments);
  FailureOr<Compiled> compiled = session.compile(*program);
  if (failed(compiled))
    return Failed;

  OutputFiles files;
  if (!pagePath.empty()) {
    llvm::Expected<std::string> page =
        measurePage(session, line.files()[0], *compiled, *arguments);
    if (llvm::Error error =
            page ? files.add(pagePath, StringRef(*page)) : page.takeError())
      return session.fail(std::move(error));
  }
  if (!schedulePath.empty())
    if (llvm::Error error = files.add(
            schedulePath, StringRef(printSavedSchedule(compiled->decisions,
                                                       compiled->report))))
      return session.fail(std::move(error));
  session.clearProgress();
  if (llvm::Error error = files.commit())
    return session.fail(std::move(error));
  if (pagePath == "-" || schedulePath == "-")
    return Done;

  llvm::outs() << describeProgram(*compiled) << '\n';
  for (auto [index, kernel] : llvm::enumerate(compiled->report.kernels))
    llvm::outs() << "\nkernel " << index << ", " << printable(kernel.name)
                 << ": " << kernel.algorithm << '\n'
                 << describeKernel(compiled->report, kernel);
  return Done;
}

} // namespace tw
