// Differential tests: each random program must match the interpreter, or have
// its schedule refused. A failure is shrunk and saved.
#include "Generate.h"
#include "check/Check.h"
#include "compile/Context.h"
#include "mlir/IR/Verifier.h"
#include "reader/Entry.h"
#include "reader/Reader.h"
#include "script/Schedule.h"
#include "support/Diagnostics.h"
#include "support/Files.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include <map>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

namespace tw::random {
namespace {

/// Those from `Invalid` on are failures.
enum class Outcome {
  Passed,
  ScheduleRefused = 40,
  StockFault,
  Invalid,
  Refused,
  Differs,
  Crashed,
  Hung
};

StringRef nameOf(Outcome outcome) {
  switch (outcome) {
  case Outcome::Passed:
    return "passed";
  case Outcome::ScheduleRefused:
    return "had an illegal schedule refused";
  case Outcome::StockFault:
    return "were broken by a transform of upstream's";
  case Outcome::Invalid:
    return "invalid";
  case Outcome::Refused:
    return "refused";
  case Outcome::Differs:
    return "differed";
  case Outcome::Crashed:
    return "crashed";
  case Outcome::Hung:
    return "hung";
  }
  llvm_unreachable("unknown outcome");
}

Outcome test(MLIRContext &context, const Case &sample, raw_ostream &messages) {
  bool explained = false;
  DiagnosticPrinter printer(context,
                            [&](DiagnosticSeverity severity, StringRef text) {
                              if (severity == DiagnosticSeverity::Error &&
                                  !std::exchange(explained, true))
                                messages << text;
                            });
  OwningOpRef<ModuleOp> module = readModuleString(context, sample.text, "FILE");
  if (!module)
    return Outcome::Invalid;
  using Verdict = CheckResult::Verdict;
  auto check = [&](uint64_t seed, double tolerance) {
    std::vector<Array> arguments;
    for (const ValueType &type : sample.arguments) {
      Array array =
          cantFail(Array::allocate(Element::named(type.element), type.shape));
      fillRandomly(array, seed, arguments.size());
      arguments.push_back(array);
    }
    CheckOptions options{sample.options, {}, tolerance, /*findKernel=*/false};
    if (!sample.scheduleOnly)
      return checkCompiled(*module, arguments, options).verdict;
    OwningOpRef<ModuleOp> after = module->clone();
    if (failed(applySchedules(*after, {})))
      return Verdict::Refused;
    if (failed(verify(*after)))
      return Verdict::Differs;
    return checkEquivalent(*module, *after, arguments, options).verdict;
  };

  switch (check(0, 0)) {
  case Verdict::Agrees:
    return Outcome::Passed;
  case Verdict::Undefined:
    return Outcome::Invalid;
  case Verdict::Refused: {
    // A refusal must say why, and come from the schedule: what a legal schedule
    // leaves has to compile.
    OwningOpRef<ModuleOp> copy = module->clone();
    return explained && failed(applySchedules(*copy, {}))
               ? Outcome::ScheduleRefused
               : Outcome::Refused;
  }
  case Verdict::Differs:
    break;
  }
  // Only forcing gives the variants of eight points, which round about ten
  // times as much in f32 as any that the compiler chooses.
  if (llvm::is_contained({"F_6_3", "F_4_5"}, sample.options.winograd) &&
      defaultTolerance(*findEntry(*module, "")) == 1e-4 &&
      check(0, 1e-3) == Verdict::Agrees)
    return Outcome::Passed;
  // A sum that happens to cancel has a large relative error on one input only.
  // A fault shows on other inputs too, or is gross.
  constexpr double gross = 0.05;
  bool fluke = check(0, gross) == Verdict::Agrees &&
               check(1, 0) == Verdict::Agrees && check(2, 0) == Verdict::Agrees;
  return fluke ? Outcome::Passed : Outcome::Differs;
}

struct Result {
  Outcome outcome;
  std::string messages;
};

/// Tests in a child process, which may crash or hang.
Result testApart(MLIRContext &context, const Case &sample) {
  int ends[2];
  if (pipe(ends))
    llvm::reportFatalUsageError("cannot make a pipe");
  llvm::outs().flush();
  pid_t child = fork();
  if (child == 0) {
    dup2(ends[1], STDERR_FILENO);
    // Time on the CPU, so that a busy machine does not fail the test.
    rlimit limit = {60, 65};
    setrlimit(RLIMIT_CPU, &limit);
    alarm(900);
    _exit(int(test(context, sample, llvm::errs())));
  }
  close(ends[1]);
  SmallString<256> messages;
  consumeError(llvm::sys::fs::readNativeFileToEOF(ends[0], messages));
  close(ends[0]);
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) != child)
    llvm::reportFatalUsageError("cannot run a child process");

  Outcome outcome = Outcome::Crashed;
  if (WIFSIGNALED(status) &&
      (WTERMSIG(status) == SIGXCPU || WTERMSIG(status) == SIGALRM))
    outcome = Outcome::Hung;
  else if (WIFEXITED(status) &&
           (WEXITSTATUS(status) == 0 ||
            WEXITSTATUS(status) >= int(Outcome::ScheduleRefused)))
    outcome = Outcome(std::min(WEXITSTATUS(status), int(Outcome::Crashed)));
  return {outcome, messages.str().str()};
}

/// Whether the script alone breaks the program, which then does not test the
/// compiler.
bool breaksInScript(MLIRContext &context, Case sample) {
  sample.scheduleOnly = true;
  Outcome outcome = testApart(context, sample).outcome;
  return outcome >= Outcome::Differs;
}

Result judge(MLIRContext &context, const Case &sample) {
  Result result = testApart(context, sample);
  if (result.outcome > Outcome::Invalid && sample.usesStockTransforms &&
      breaksInScript(context, sample))
    result.outcome = Outcome::StockFault;
  return result;
}

/// Drops steps and lowers choices for as long as the same outcome remains.
void shrink(MLIRContext &context, Script script, Case &sample, Result &result,
            int attempts) {
  auto stillFails = [&](Script edited) {
    Choices replay(std::move(edited));
    Case smaller = generate(replay, sample.scheduleOnly);
    if (smaller.text == sample.text || attempts-- <= 0)
      return false;
    Result again = judge(context, smaller);
    if (again.outcome != result.outcome)
      return false;
    script = replay.script, sample = smaller, result = again;
    return true;
  };
  for (bool shrunk = true; shrunk && attempts > 0;) {
    shrunk = false;
    for (size_t step = script.size(); step-- > 2;) {
      Script edited = script;
      edited.erase(edited.begin() + step);
      shrunk |= stillFails(edited);
    }
    for (size_t group = 0; group < script.size(); ++group)
      for (size_t at = 0; at < script[group].size() && attempts > 0; ++at)
        for (uint32_t lower : {0u, script[group][at] / 2}) {
          if (lower >= script[group][at])
            continue;
          Script edited = script;
          edited[group][at] = lower;
          shrunk |= stillFails(edited);
        }
  }
}

} // namespace
} // namespace tw::random

int main(int count, char **values) {
  using namespace tw;
  using namespace tw::random;
  namespace cl = llvm::cl;
  cl::opt<uint64_t> first("first", cl::desc("The first seed"), cl::init(0));
  cl::opt<uint64_t> programs("programs", cl::desc("How many seeds"),
                             cl::init(300));
  cl::opt<int> attempts("shrink", cl::desc("Attempts to shrink a failure"),
                        cl::init(100));
  cl::opt<unsigned> most("most-failures", cl::desc("Stop after so many"),
                         cl::init(5));
  cl::opt<std::string> folder("failures", cl::desc("Where failures are saved"),
                              cl::init("."));
  cl::opt<bool> schedules(
      "schedules",
      cl::desc("Interpret what schedules leave, and compile nothing"));
  cl::opt<bool> print("print-programs",
                      cl::desc("Print the programs and test nothing"));
  cl::ParseCommandLineOptions(count, values,
                              "Tests Tilewright on random programs.\n");

  std::unique_ptr<MLIRContext> context = makeContext();
  // Loaded once here, it costs the children nothing.
  context->getOrLoadDialect("transform");
  // Every other seed is tested as tilewright-opt would run its script.
  std::unique_ptr<MLIRContext> asInOpt = makeContext();
  DialectRegistry upstream;
  takeOverTransformOps(upstream, Wording::Upstream);
  asInOpt->getOrLoadDialect("transform");
  asInOpt->appendDialectRegistry(upstream);

  std::map<Outcome, int> counts;
  unsigned failures = 0;
  for (uint64_t seed = first; seed < first + programs && failures < most;
       ++seed) {
    Choices choices(seed);
    Case sample = generate(choices, schedules);
    if (print) {
      llvm::outs() << (seed == first ? "" : "// -----\n") << sample.text;
      continue;
    }
    MLIRContext &chosen = seed % 2 ? *asInOpt : *context;
    Result result = judge(chosen, sample);
    ++counts[result.outcome];
    if (result.outcome < Outcome::Invalid)
      continue;
    ++failures;
    if (result.outcome != Outcome::Hung)
      shrink(chosen, choices.script, sample, result, attempts);
    std::string path =
        llvm::formatv("{0}/random-{1}.mlir", folder.getValue(), seed);
    llvm::logAllUnhandledErrors(writeFile(path, sample.text), llvm::errs());
    llvm::outs() << path << " " << nameOf(result.outcome) << ": "
                 << StringRef(result.messages).split('\n').first << "\n";
  }
  if (!print) {
    llvm::interleaveComma(counts, llvm::outs(), [](auto entry) {
      llvm::outs() << entry.second << " " << nameOf(entry.first);
    });
    llvm::outs() << "\n";
  }
  return failures > 0;
}
