#include "check/Check.h"
#include "Commands.h"
#include "Inputs.h"
#include "execute/Executable.h"
#include "llvm/Support/FormatVariadic.h"

namespace tw {
namespace {

void report(StringRef name, const Agreement &agreement) {
  llvm::outs() << name << ": ";
  if (std::isfinite(agreement.error))
    llvm::outs() << llvm::formatv("error {0:e1}", agreement.error);
  else
    llvm::outs() << "some elements differ from f64's";
  if (agreement.illConditioned)
    llvm::outs() << ", as the program's own float types explain";
  if (agreement.isByLayers)
    llvm::outs() << ", from close calls in rounding; each layer is right for "
                    "its own inputs";
  if (agreement.isAllNaN)
    llvm::outs() << ", but every element is NaN; give other inputs with -i";
  llvm::outs() << '\n';
}

void report(StringRef name, StringRef weights, const Loss &loss) {
  llvm::outs() << name << " with " << weights << " weights: ";
  if (loss.isInteger)
    llvm::outs() << llvm::formatv("{0:P1} of the elements differ\n",
                                  loss.distance);
  else
    llvm::outs() << llvm::formatv("loss {0:e1}, error {1:e1}\n", loss.distance,
                                  loss.error);
}

} // namespace

Status checkCommand(CommandLine &line) {
  CheckOptions options;
  line.add("--tolerance E",
           "the error allowed (default: by float type, 1e-4 for f32)",
           options.tolerance);
  Session session(line);
  Inputs inputs(line, session.options);
  if (std::optional<Status> status = line.parse(/*mostFiles=*/2))
    return *status;
  bool twoFiles = line.files().size() == 2;
  if (twoFiles && !session.schedulePath.empty())
    return line.wrongUsage("two files are interpreted as they are, so "
                           "--schedule does not apply");

  FailureOr<Program> program = session.read(), after = Program();
  if (succeeded(program) && twoFiles)
    after = session.read(line.files()[1]);
  if (failed(program) || failed(after))
    return Failed;
  FailureOr<std::vector<Array>> arguments =
      inputs.load(session, program->signature);
  if (failed(arguments))
    return Failed;

  options.compile = session.options;
  options.schedule = program->schedule.get();
  CheckResult result = [&] {
    SilencedOutput silenced;
    return twoFiles ? checkEquivalent(*program->module, *after->module,
                                      *arguments, options)
                    : checkCompiled(*program->module, *arguments, options);
  }();
  if (result.verdict != CheckResult::Verdict::Agrees)
    return Failed;

  session.clearProgress();
  for (auto [output, agreement] : llvm::enumerate(result.outputs))
    report(outputName(program->signature, output), agreement);
  for (auto [output, loss] : llvm::enumerate(result.losses))
    report(outputName(program->signature, output), options.compile.weights,
           loss);
  if (result.printed)
    report("printed numbers", *result.printed);
  if (result.outputs.empty() && !result.printed)
    llvm::outs() << "ok: the program is well defined, and has no outputs to "
                    "compare\n";
  else
    llvm::outs() << llvm::formatv(
        "ok: {0} (tolerance {1:e1})\n",
        twoFiles ? "the programs agree"
        : result.losses.empty()
            ? "the compiled program agrees with the interpreter"
            : "with exact weights, the compiled program agrees with the "
              "interpreter",
        result.tolerance);
  return Done;
}

} // namespace tw
