#include "Commands.h"
#include "Inputs.h"
#include "support/Files.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/Path.h"

namespace tw {
namespace {

/// The NAME in `DIR/libNAME.so`.
StringRef libraryName(StringRef path) {
  StringRef name = llvm::sys::path::filename(path);
  name = name.contains(".so.") ? name.rsplit(".so.").first
                               : llvm::sys::path::stem(name);
  if (name != "lib")
    name.consume_front("lib");
  return name;
}

std::string asIdentifier(StringRef name) {
  std::string identifier = name.empty() || llvm::isDigit(name[0]) ? "_" : "";
  for (char c : name)
    identifier += llvm::isAlnum(c) ? c : '_';
  return identifier;
}

Status writeAsRead(Session &session, Sources sources, StringRef path) {
  FailureOr<Program> program = session.Compiler::read(std::move(sources));
  if (failed(program))
    return Failed;
  std::string text;
  llvm::raw_string_ostream stream(text);
  program->module->print(stream, OpPrintingFlags().assumeVerified());
  llvm::Error error = writeFile(path, text + "\n");
  return error ? session.fail(std::move(error)) : Done;
}

} // namespace

Status compileCommand(CommandLine &line) {
  std::string path;
  std::optional<Emit> emit = Emit::Library;
  bool stopsAtLinalg = false;
  line.add("-o PATH",
           "the output; NAME.h is written beside a library or object", path);
  line.add("--emit KIND", "stop earlier, at linalg, mlir, llvm, asm or obj",
           [&](StringRef text) {
             stopsAtLinalg = text == "linalg";
             emit = llvm::StringSwitch<std::optional<Emit>>(text)
                        .Cases({"linalg", "mlir"}, Emit::Mlir)
                        .Case("llvm", Emit::Llvm)
                        .Case("asm", Emit::Assembly)
                        .Case("obj", Emit::Object)
                        .Default(std::nullopt);
             return emit ? "" : "linalg, mlir, llvm, asm or obj";
           });
  Session session(line);
  session.options.isForC = true;
  session.offerCache();
  line.add(
      "--shape AxB",
      "make code for these sizes alone: numbers, ranges such as 1..512, or ?",
      [&](StringRef text) { return appendSizes(session.options.sizes, text); });
  line.add("--target TRIPLE", "another machine, such as aarch64-linux-gnu",
           session.options.triple);
  if (std::optional<Status> status = line.parse())
    return *status;

  bool binary = emit == Emit::Library || emit == Emit::Object;
  if (binary && (path.empty() || path == "-"))
    return line.wrongUsage("name the output, as in -o libmodel.so");
  session.options.emit = *emit;
  if (path.empty())
    path = "-";
  else if (path != "-")
    session.options.name = asIdentifier(libraryName(path));
  SmallString<128> header;
  if (binary && path != "/dev/null") {
    header = llvm::sys::path::parent_path(path);
    llvm::sys::path::append(header, libraryName(path) + ".h");
    if (llvm::sys::path::extension(path) == ".h")
      return line.wrongUsage("-o names the library, not its header");
  }

  FailureOr<Sources> sources = session.open();
  if (failed(sources) || failed(session.checkOutput(path)) ||
      (!header.empty() && failed(session.checkOutput(header))))
    return Failed;
  if (stopsAtLinalg)
    return writeAsRead(session, std::move(*sources), path);
  // Writing large weights twice would take a fair share of the time.
  session.mostCachedBytes = 32 << 20;
  FailureOr<Compiled> compiled = session.obtain(std::move(*sources));
  if (failed(compiled))
    return Failed;

  OutputFiles files;
  llvm::Expected<std::string> head = compiled->image.fileHead();
  llvm::Error error =
      head ? files.add(path, {*head, compiled->image.weights.view},
                       /*executable=*/emit == Emit::Library)
           : head.takeError();
  if (!error && !header.empty())
    error = files.add(header, StringRef(compiled->header));
  if (!error)
    error = files.commit();
  return error ? session.fail(std::move(error)) : Done;
}

} // namespace tw
