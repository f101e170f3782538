#include "tilewright/Tilewright.h"
#include "compile/Compile.h"
#include "compile/Context.h"
#include "execute/Executable.h"
#include "prepare/Specialise.h"
#include "prepare/Uninitialised.h"
#include "reader/Entry.h"
#include "reader/Reader.h"
#include "schedule/SavedSchedule.h"
#include "script/Schedule.h"
#include "support/Diagnostics.h"
#include "support/Files.h"
#include "support/Limits.h"
#include "target/Target.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/thread.h"
#include "llvm/Support/xxhash.h"

namespace tw {

namespace json = llvm::json;

// NOLINTNEXTLINE(readability-identifier-naming): LLVM finds it by this name.
static bool fromJSON(const json::Value &value, ValueType &type,
                     json::Path path) {
  json::ObjectMapper mapper(value, path);
  int kind = 0;
  if (!mapper || !mapper.map("kind", kind))
    return false;
  type.kind = ValueType::Kind(kind);
  return mapper.map("element", type.element) && mapper.map("shape", type.shape);
}

static json::Value toJSON(const ValueType &type) {
  return json::Object{{"kind", int(type.kind)},
                      {"element", type.element},
                      {"shape", type.shape}};
}

namespace {

void throwIf(llvm::Error error) {
  if (error)
    throw tilewright::Error("error: " + toString(std::move(error)));
}

template <typename T> T valueOrThrow(llvm::Expected<T> value) {
  throwIf(value.takeError());
  return std::move(*value);
}

FailureOr<Compiled> compileSource(MLIRContext &context, StringRef program,
                                  StringRef name,
                                  const tilewright::Options &given) {
  CompileOptions options{.entry = given.entry,
                         .threads = given.threads,
                         .winograd = given.winograd};
  OwningOpRef<ModuleOp> module = readModuleString(context, program, name);
  if (!module || failed(checkLimits(*module)))
    return failure();
  OwningOpRef<ModuleOp> script;
  if (!given.schedule.empty() &&
      (!(script = readModuleString(context, given.schedule, "<schedule>")) ||
       failed(takeSavedSchedule(script, options.decisions))))
    return failure();
  // A script is written for the program as it stands, so it goes first.
  if (failed(applySchedules(*module, script.get())))
    return failure();
  FailureOr<func::FuncOp> entry = findEntry(*module, options.entry);
  if (failed(entry) ||
      (!given.shapes.empty() && failed(specialise(*entry, given.shapes))))
    return failure();
  warnOfUninitialised(*entry);
  FailureOr<Compiled> compiled = compile(*module, options);
  if (succeeded(compiled))
    warnOfUnusedDecisions(fileLocation(context, "<schedule>"),
                          options.decisions, compiled->decisions);
  return compiled;
}

/// Code runs wherever this is the same.
std::string machineName() {
  Target host = llvm::cantFail(Target::describe("", "", 1));
  SmallVector<StringRef> features(llvm::split(host.features, ','));
  llvm::sort(features);
  return TILEWRIGHT_VERSION " " + host.triple + " " + host.cpu + " " +
         llvm::join(features, ",");
}

std::string checksum(StringRef bytes) {
  return llvm::utohexstr(llvm::xxh3_64bits(bytes));
}

std::vector<tilewright::Type> publicTypes(ArrayRef<ValueType> types) {
  std::vector<tilewright::Type> converted;
  for (const ValueType &type : types)
    converted.push_back(
        {type.element, type.shape, type.kind == ValueType::Kind::Buffer});
  return converted;
}

/// Compiled code assumes that what it writes has one name only.
llvm::Error checkOverlap(ArrayRef<tilewright::Type> types,
                         ArrayRef<Array> arrays) {
  for (auto [written, type, buffer] : llvm::enumerate(types, arrays)) {
    if (!type.isBuffer)
      continue;
    for (auto [other, array] : llvm::enumerate(arrays))
      if (other != written &&
          std::max(buffer.data(), array.data()) <
              std::min(buffer.bytes().end(), array.bytes().end()))
        return makeError("argument " + Twine(written) +
                         " is a memref and overlaps argument " + Twine(other) +
                         "; pass a copy");
  }
  return llvm::Error::success();
}

} // namespace
} // namespace tw

namespace tilewright {

struct Function::State {
  State(std::string code, const tw::Signature &signature, std::string warnings)
      : image(std::move(code)), warnings(std::move(warnings)),
        executable(tw::valueOrThrow(tw::Executable::load(image, signature))),
        arguments(tw::publicTypes(signature.arguments)),
        results(tw::publicTypes(signature.results)) {}

  std::string image, warnings;
  tw::Executable executable;
  std::vector<Type> arguments, results;
};

const std::vector<Type> &Function::arguments() const {
  return state->arguments;
}
const std::vector<Type> &Function::results() const { return state->results; }
const std::string &Function::warnings() const { return state->warnings; }

bool Function::hasState() const {
  return state->executable.signature().hasState;
}

std::vector<Array>
Function::operator()(const std::vector<Array> &arguments) const {
  llvm::SmallVector<tw::Array, 4> views;
  for (const Array &array : arguments) {
    if (!llvm::is_contained({"f32", "f64", "f16", "bf16", "i1", "i8", "i16",
                             "i32", "i64", "index", "ui8", "ui16", "ui32",
                             "ui64", "si8", "si16", "si32", "si64"},
                            array.element))
      throw Error("error: unknown element type '" + array.element + "'");
    views.push_back(tw::Array::borrow(tw::Element::named(array.element),
                                      array.shape, array.data));
  }
  tw::Call call = tw::valueOrThrow(state->executable.bind(views));
  tw::throwIf(tw::checkOverlap(state->arguments, views));
  tw::throwIf(call.run());

  std::vector<Array> results;
  for (auto [type, array] : llvm::zip_equal(state->results, call.results()))
    results.push_back({array.data(), type.element, array.shape(),
                       std::make_shared<tw::Array>(array)});
  return results;
}

// A line each for the machine, a checksum and the signature, then the library.
std::string Function::save() const {
  const tw::Signature &signature = state->executable.signature();
  std::string body;
  llvm::raw_string_ostream(body)
      << llvm::json::Value(
             llvm::json::Object{{"entry", llvm::json::fixUTF8(signature.entry)},
                                {"arguments", signature.arguments},
                                {"results", signature.results},
                                {"hasState", signature.hasState}})
      << '\n'
      << state->image;
  return tw::machineName() + "\n" + tw::checksum(body) + "\n" + body;
}

std::optional<Function> Function::load(std::string_view bytes) {
  auto [machine, rest] = llvm::StringRef(bytes).split('\n');
  if (machine != tw::machineName())
    return std::nullopt;
  auto [sum, body] = rest.split('\n');
  auto [header, image] = body.split('\n');
  if (sum != tw::checksum(body))
    throw Error("error: the saved function is damaged");
  llvm::json::Value fields = tw::valueOrThrow(llvm::json::parse(header));
  llvm::json::Path::Root root;
  llvm::json::ObjectMapper mapper(fields, root);
  tw::Signature signature;
  if (!mapper || !mapper.map("entry", signature.entry) ||
      !mapper.map("arguments", signature.arguments) ||
      !mapper.map("results", signature.results) ||
      !mapper.map("hasState", signature.hasState))
    tw::throwIf(root.getError());
  return Function(std::make_shared<State>(image.str(), signature, ""));
}

Function compile(std::string_view program, const Options &options,
                 std::string_view name) {
  if (options.threads < 0 || options.threads > tw::limits::threads)
    throw Error("error: threads must be from 0 to " +
                std::to_string(tw::limits::threads));
  mlir::FailureOr<tw::Compiled> compiled;
  std::string errors, warnings;
  // The caller's stack may not hold the deepest program that is allowed.
  std::optional<unsigned> stackBytes = 256 << 20;
  llvm::thread(stackBytes, [&] {
    std::unique_ptr<mlir::MLIRContext> context = tw::makeContext();
    tw::DiagnosticPrinter printer(
        *context, [&](mlir::DiagnosticSeverity severity, llvm::StringRef text) {
          (severity == mlir::DiagnosticSeverity::Error ? errors : warnings) +=
              text;
        });
    compiled = tw::compileSource(*context, program, name, options);
  }).join();
  if (failed(compiled))
    throw Error(llvm::StringRef(errors).rtrim().str());
  return Function(std::make_shared<Function::State>(
      std::move(compiled->image), compiled->signature, std::move(warnings)));
}

Function compileFile(const std::string &path, const Options &options) {
  auto file = tw::readFile(path);
  if (!file)
    throw Error(path + ": error: " + toString(file.takeError()));
  return compile((*file)->getBuffer(), options, path);
}

std::string_view version() { return TILEWRIGHT_VERSION; }

} // namespace tilewright
