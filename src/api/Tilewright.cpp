#include "tilewright/Tilewright.h"
#include "api/Child.h"
#include "aten/Import.h"
#include "compile/Stored.h"
#include "execute/Executable.h"
#include "support/Files.h"
#include "support/Limits.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/TargetParser/Host.h"

namespace tw {
namespace {

void throwIf(llvm::Error error) {
  if (error)
    throw tilewright::Error("error: " + toString(std::move(error)));
}

template <typename T> T valueOrThrow(llvm::Expected<T> value) {
  throwIf(value.takeError());
  return std::move(*value);
}

Source borrow(StringRef bytes, StringRef name) {
  return llvm::MemoryBuffer::getMemBuffer(bytes, name,
                                          /*RequiresNullTerminator=*/false);
}

/// `lent` must be kept until the code is loaded.
Compiled compileOrThrow(Source program, const tilewright::Options &given,
                        SharedWeights &lent) {
  if (given.threads < 0 || given.threads > limits::threads)
    throw tilewright::Error("error: threads must be from 0 to " +
                            std::to_string(limits::threads));
  SmallVector<StringRef> appendix(given.appendix.begin(), given.appendix.end());
  // The cache reads other formats to find the files that they name.
  if (!appendix.empty() && !isAten(*program)) {
    appendix.insert(appendix.begin(), program->getBuffer());
    program = llvm::MemoryBuffer::getMemBufferCopy(
        llvm::join(appendix, ""), program->getBufferIdentifier());
    appendix.clear();
  }
  Sources sources{std::move(program)};
  if (!given.schedule.empty())
    sources.schedule = borrow(given.schedule, "<schedule>");
  CompileOptions options = {.entry = given.entry,
                            .threads = given.threads,
                            .winograd = given.winograd,
                            .weights = given.weights,
                            .shapes = given.shapes,
                            .sizes = given.sizes};
  if (given.sharesWeights)
    options.lentWeights = (lent = SharedWeights::held()).keys();
  if (std::optional<Cache> cache = Cache::fromEnvironment())
    if (std::optional<Compiled> found =
            cache->find(cache->key(*sources.program, sources.schedule.get(),
                                   options, appendix),
                        options))
      return std::move(*found);
  llvm::Expected<Compiled> compiled =
      compileInChild(sources, appendix, options, given.isCancelled);
  if (!compiled)
    throw tilewright::Error(toString(compiled.takeError()));
  return std::move(*compiled);
}

template <typename Work> auto withinMemory(Work work) try {
  return work();
} catch (const std::bad_alloc &) {
  throw tilewright::Error("error: out of memory");
}

/// Code runs wherever this is the same.
std::string machineName() {
  std::vector<std::string> features;
  for (const auto &feature : llvm::sys::getHostCPUFeatures())
    features.push_back((feature.second ? "+" : "-") + feature.first().str());
  llvm::sort(features);
  return TILEWRIGHT_VERSION " " + llvm::sys::getHostCPUName().str() + " " +
         llvm::join(features, ",");
}

std::vector<tilewright::Type> publicTypes(ArrayRef<ValueType> types) {
  std::vector<tilewright::Type> converted;
  for (const ValueType &type : types)
    converted.push_back({type.element, type.shape,
                         type.kind == ValueType::Kind::Buffer, type.name,
                         type.extentNames});
  return converted;
}

SmallVector<Array, 4> viewsOf(const std::vector<tilewright::Array> &arrays) {
  static constexpr StringLiteral elements[] = {
      "f32",   "f64", "f16",  "bf16", "i1",   "i8",  "i16",  "i32",  "i64",
      "index", "ui8", "ui16", "ui32", "ui64", "si8", "si16", "si32", "si64"};
  SmallVector<Array, 4> views;
  for (const tilewright::Array &array : arrays) {
    if (!llvm::is_contained(elements, StringRef(array.element)))
      throw tilewright::Error("error: unknown element type '" + array.element +
                              "'");
    views.push_back(
        Array::borrow(Element::named(array.element), array.shape, array.data));
  }
  return views;
}

bool overlap(const Array &a, const Array &b) {
  return std::max(a.data(), b.data()) <
         std::min(a.bytes().end(), b.bytes().end());
}

/// Compiled code assumes that what it writes has one name only.
llvm::Error checkOverlap(ArrayRef<tilewright::Type> types,
                         ArrayRef<Array> arguments,
                         ArrayRef<Array> results = {}) {
  for (size_t other = 0; other < arguments.size(); ++other)
    for (size_t written = 0; written < arguments.size(); ++written)
      if (types[written].isBuffer && other != written &&
          overlap(arguments[written], arguments[other]))
        return makeError("argument " + Twine(written) +
                         " is a memref and overlaps argument " + Twine(other) +
                         "; pass a copy");
  for (size_t written = 0; written < results.size(); ++written)
    for (auto [role, others] : {std::pair("argument ", arguments),
                                {"result ", results.take_front(written)}})
      for (auto [other, array] : llvm::enumerate(others))
        if (overlap(results[written], array))
          return makeError("the array for result " + Twine(written) +
                           " overlaps " + role + Twine(other));
  return llvm::Error::success();
}

} // namespace
} // namespace tw

namespace tilewright {

struct Function::State {
  explicit State(tw::Compiled given)
      : compiled(std::move(given)),
        executable(tw::valueOrThrow(
            tw::Executable::load(compiled.image, compiled.signature))),
        arguments(tw::publicTypes(compiled.signature.arguments)),
        results(tw::publicTypes(compiled.signature.results)) {
    // The library keeps the entries that it uses.
    if (!compiled.image.entries.empty())
      compiled.image.weights = {};
  }

  tw::Compiled compiled;
  tw::Executable executable;
  std::vector<Type> arguments, results;
};

const std::vector<Type> &Function::arguments() const {
  return state->arguments;
}
const std::vector<Type> &Function::results() const { return state->results; }
const std::string &Function::warnings() const {
  return state->compiled.warnings;
}

const std::map<std::string, std::string> &Function::metadata() const {
  return state->compiled.signature.metadata;
}

bool Function::hasState() const {
  return state->executable.signature().hasState;
}

std::vector<Array>
Function::operator()(const std::vector<Array> &arguments) const {
  llvm::SmallVector<tw::Array, 4> views = tw::viewsOf(arguments);
  tw::Call call = tw::valueOrThrow(state->executable.bind(views));
  tw::throwIf(tw::checkOverlap(state->arguments, views));
  tw::throwIf(call.run());

  std::vector<Array> results;
  for (auto [type, array] : llvm::zip_equal(state->results, call.results()))
    results.push_back(
        {array.data(), type.element, array.shape(), array.keeper()});
  return results;
}

void Function::operator()(const std::vector<Array> &arguments,
                          const std::vector<Array> &results) const {
  llvm::SmallVector<tw::Array, 4> views = tw::viewsOf(arguments),
                                  room = tw::viewsOf(results);
  tw::Call call = tw::valueOrThrow(state->executable.bindTo(views, room));
  tw::throwIf(tw::checkOverlap(state->arguments, views, room));
  tw::throwIf(call.run());
}

std::string Function::save() const {
  tw::Compiled compiled = state->compiled;
  std::string gathered;
  for (tw::WeightEntry &entry : compiled.image.entries) {
    entry.offset = gathered.size();
    gathered += state->executable.library().sharedWeights().bytesOf(entry);
    compiled.image.weights.view = gathered;
  }
  return tw::machineName() + "\n" + tw::storedHead(compiled) +
         compiled.image.weights.view.str();
}

std::optional<Function> Function::load(std::string_view bytes) {
  auto [machine, stored] = llvm::StringRef(bytes).split('\n');
  if (machine != tw::machineName())
    return std::nullopt;
  std::optional<tw::Compiled> compiled =
      tw::readStored(tw::SharedBytes().slice(stored));
  if (!compiled)
    throw Error("error: the saved function is damaged");
  compiled->warnings.clear();
  return Function(std::make_shared<State>(std::move(*compiled)));
}

Function compile(std::string_view program, const Options &options,
                 std::string_view name) {
  return Function(tw::withinMemory([&] {
    tw::SharedWeights lent;
    return std::make_shared<Function::State>(
        tw::compileOrThrow(tw::borrow(program, name), options, lent));
  }));
}

Function compileFile(const std::string &path, const Options &options) {
  auto file = tw::readFile(path);
  if (!file)
    throw Error(path + ": error: " + toString(file.takeError()));
  return Function(tw::withinMemory([&] {
    tw::SharedWeights lent;
    return std::make_shared<Function::State>(
        tw::compileOrThrow(std::move(*file), options, lent));
  }));
}

std::string_view version() { return TILEWRIGHT_VERSION; }

} // namespace tilewright
