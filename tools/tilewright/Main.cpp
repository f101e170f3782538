#include "Commands.h"
#include "compile/Channel.h"
#include "passes/Passes.h"
#include "support/Crash.h"
#include "support/Diagnostics.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/Format.h"

namespace tw {
namespace {

struct Command {
  StringRef name, operands, summary;
  Status (*run)(CommandLine &);
};

constexpr Command commands[] = {
    {"run", "FILE", "Compile a program for this CPU and run it.", runCommand},
    {"compile", "FILE -o DIR/libNAME.so",
     "Write a shared library and its C header.", compileCommand},
    {"bench", "FILE", "Time a program and each of its kernels.", benchCommand},
    {"check", "FILE [AFTER]",
     "Compare compiled code, or a second file, with the interpreter.",
     checkCommand},
    {"explain", "FILE", "Say what was fused, tiled and rewritten, and why not.",
     explainCommand},
    {"tune", "FILE -o SCHEDULE.mlir",
     "Search by measurement and save the best schedule.", tuneCommand},
};

void printHelp(raw_ostream &stream) {
  stream << "usage: tilewright COMMAND FILE [options]\n\n"
            "Compiles MLIR Linalg programs to fast code for CPUs.\n\n"
            "commands:\n";
  for (const Command &command : commands)
    stream << "  " << llvm::left_justify(command.name, 9) << command.summary
           << '\n';
  stream << "\n'tilewright COMMAND --help' lists a command's options, and\n"
            "'tilewright --version' prints the version.\n";
}

Status dispatch(ArrayRef<const char *> arguments) {
  StringRef name = arguments.empty() ? "" : arguments.front();
  if (name == "--help" || name == "-h" || name == "help") {
    printHelp(llvm::outs());
    return Done;
  }
  if (name == "--version") {
    llvm::outs() << "tilewright " TILEWRIGHT_VERSION
                    " (MLIR and LLVM " LLVM_VERSION_STRING ")\n";
    return Done;
  }
  if (name == childCommand)
    return compileForParent();
  for (const Command &command : commands)
    if (command.name == name) {
      CommandLine line(command.name, command.operands, command.summary,
                       arguments.drop_front());
      return command.run(line);
    }
  llvm::errs() << "tilewright: error: "
               << (name.empty() ? "no command is given"
                                : "unknown command '" + printable(name) + "'")
               << "\n\n";
  printHelp(llvm::errs());
  return WrongUsage;
}

/// Reports a failed write, on which LLVM's streams would abort at exit.
Status finish(Status status) {
  llvm::outs().flush();
  if (llvm::outs().has_error()) {
    llvm::errs() << "tilewright: error: cannot write to standard output: "
                 << llvm::outs().error().message() << '\n';
    status = Failed;
  }
  llvm::outs().clear_error();
  llvm::errs().clear_error();
  return status;
}

} // namespace
} // namespace tw

int main(int count, const char **values) {
  llvm::ArrayRef arguments(values, count);
  // A script may name them.
  tw::registerOwnPasses();
  return tw::runGuarded(arguments, [&] {
    return tw::finish(tw::dispatch(arguments.drop_front()));
  });
}
