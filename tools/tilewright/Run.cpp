#include "Commands.h"
#include "Inputs.h"
#include "execute/Executable.h"
#include "reader/Npy.h"
#include "support/Crash.h"
#include "support/Files.h"
#include "llvm/Support/Format.h"
#include <cmath>

namespace tw {
namespace {

void summarise(StringRef name, ValueType type, const Array &array) {
  constexpr int64_t shown = 8;
  raw_ostream &out = llvm::outs();
  type.shape = array.shape();
  out << name << ": " << formatType(type) << " = ";
  if (array.shape().empty()) {
    out << array.formatElement(0) << '\n';
    return;
  }
  out << '[';
  for (int64_t index = 0; index < std::min(array.size(), shown); ++index)
    out << (index ? ", " : "") << array.formatElement(index);
  out << (array.size() > shown ? ", ...]\n" : "]\n");
  if (array.size() <= shown)
    return;

  int64_t least = -1, most = -1, nans = 0;
  double sum = 0;
  for (int64_t index = 0; index < array.size(); ++index) {
    double value = array.real(index);
    if (std::isnan(value)) {
      ++nans;
      continue;
    }
    sum += value;
    if (least < 0 || value < array.real(least))
      least = index;
    if (most < 0 || value > array.real(most))
      most = index;
  }
  out << "  ";
  if (least >= 0)
    out << "min " << array.formatElement(least) << ", max "
        << array.formatElement(most) << " at " << array.formatPosition(most)
        << llvm::format(", mean %.6g", sum / (array.size() - nans))
        << (nans ? ", " : "");
  if (nans)
    out << nans << " NaN";
  out << '\n';
}

class Run {
public:
  explicit Run(CommandLine &line)
      : line(line), session(line), inputs(line, session.options) {
    line.add("-o Y.npy",
             "the next output: the results, then every memref argument", paths);
    session.offerCache();
  }

  Status operator()() {
    if (std::optional<Status> status = line.parse())
      return *status;
    FailureOr<Sources> sources = session.open();
    if (failed(sources))
      return Failed;
    FailureOr<Compiled> compiled =
        session.obtain(std::move(*sources), [&](const Signature &signature) {
          return prepare(signature);
        });
    return failed(compiled) ? Failed : execute(*compiled);
  }

private:
  /// Finds what is wrong with inputs and outputs, before compiling.
  LogicalResult prepare(const Signature &signature) {
    if (size_t count = outputTypes(signature).size(); paths.size() > count) {
      session.fail("'" + signature.entry + "' has " + Twine(count) +
                   (count == 1 ? " output" : " outputs") + ", but -o names " +
                   Twine(paths.size()));
      return failure();
    }
    for (const std::string &path : paths) {
      if (failed(session.checkOutput(path)))
        return failure();
      if (llvm::count(paths, path) > 1 && path != "/dev/null" && path != "-") {
        session.fail("-o names '" + path + "' twice");
        return failure();
      }
    }
    FailureOr<std::vector<Array>> loaded = inputs.load(session, signature);
    if (succeeded(loaded))
      arguments = std::move(*loaded);
    return loaded;
  }

  Status execute(const Compiled &compiled) {
    if (llvm::Error error =
            checkMemory(compiled.signature, compiled.report.arenaBytes))
      return session.fail(std::move(error));
    auto executable = Executable::load(compiled.image, compiled.signature);
    if (!executable)
      return session.fail(executable.takeError());
    session.clearProgress();
    llvm::Expected<std::vector<Array>> outputs = call(*executable);
    if (!outputs)
      return session.fail(outputs.takeError());

    OutputFiles files;
    for (auto [path, array] : llvm::zip_first(paths, *outputs))
      if (llvm::Error error = writeNpy(files, path, array))
        return session.fail(std::move(error));
    if (llvm::Error error = files.commit())
      return session.fail(std::move(error));
    if (!llvm::is_contained(paths, "-"))
      for (auto [index, type] :
           llvm::enumerate(outputTypes(compiled.signature)))
        if (index >= paths.size())
          summarise(outputName(compiled.signature, index), type,
                    (*outputs)[index]);
    return Done;
  }

  llvm::Expected<std::vector<Array>> call(const Executable &executable) {
    RunningProgram running;
    llvm::Expected<Call> bound = executable.bind(arguments);
    if (!bound)
      return bound.takeError();
    llvm::Error error = bound->run();
    // What the program printed comes first.
    bool isPrinted = std::fflush(stdout) == 0 && !std::ferror(stdout);
    if (error)
      return error;
    if (!isPrinted)
      return makeError("cannot write what the program prints");
    return bound->outputs();
  }

  CommandLine &line;
  Session session;
  Inputs inputs;
  std::vector<std::string> paths;
  std::vector<Array> arguments;
};

} // namespace

Status runCommand(CommandLine &line) { return Run(line)(); }

} // namespace tw
