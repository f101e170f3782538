#include "compile/Cache.h"
#include "compile/Stored.h"
#include "onnx/Import.h"
#include "runtime/Machine.h"
#include "support/Array.h"
#include "support/Files.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/TargetParser/Host.h"
#include <sys/stat.h>
#include <utime.h>

/// A digest of the compiler's sources, from cmake/BuildIdentity.cmake.
extern "C" const char twBuildIdentity[];

namespace tw {

namespace fs = llvm::sys::fs;

namespace {

constexpr StringLiteral extension = ".twcache";

/// Changes whenever the file at `path` is written. Nothing for one written so
/// lately that another write could leave the same times.
std::optional<std::string> versionOf(const std::string &path, size_t bytes) {
  constexpr time_t coarsestClock = 2;
  struct stat status;
  if (stat(path.c_str(), &status) || size_t(status.st_size) != bytes ||
      time(nullptr) - status.st_ctime <= coarsestClock)
    return std::nullopt;
  return llvm::formatv("{0} {1} {2} {3} {4}.{5} {6}", path, status.st_dev,
                       status.st_ino, bytes, status.st_ctime,
                       status.st_ctim.tv_nsec, status.st_mtime);
}

std::string machineIdentity() {
  std::vector<std::string> parts;
  for (const auto &feature : llvm::sys::getHostCPUFeatures())
    if (feature.second)
      parts.push_back(feature.first().str());
  llvm::sort(parts);
  parts.push_back(llvm::sys::getHostCPUName().str());
  return llvm::join(parts, " ");
}

} // namespace

std::optional<Cache> Cache::fromEnvironment() {
  uint32_t megabytes = 2048;
  if (auto size = llvm::sys::Process::GetEnv("TILEWRIGHT_CACHE_MB"))
    llvm::to_integer(*size, megabytes, 10);
  SmallString<128> folder(
      llvm::sys::Process::GetEnv("TILEWRIGHT_CACHE_DIR").value_or(""));
  if (folder.empty() && llvm::sys::path::cache_directory(folder))
    llvm::sys::path::append(folder, "tilewright");
  if (folder.empty() || megabytes == 0)
    return std::nullopt;
  return Cache(folder.str().str(), int64_t(megabytes) << 20);
}

/// A large file is read for its digest once, and after that only looked up.
std::string Cache::contentsOf(const llvm::MemoryBuffer &source) const {
  constexpr size_t largeBytes = 16 << 20;
  StringRef bytes = source.getBuffer();
  std::optional<std::string> version;
  if (bytes.size() >= largeBytes &&
      source.getBufferKind() == llvm::MemoryBuffer::MemoryBuffer_MMap)
    version = versionOf(source.getBufferIdentifier().str(), bytes.size());
  if (!version)
    return digestOf(bytes, &source);
  std::string note = digestOf(*version);
  if (auto known = llvm::expectedToOptional(readFile(pathOf(note)))) {
    auto [digest, sum] = (*known)->getBuffer().split(' ');
    if (sum == digestOf(digest))
      return digest.str();
  }
  std::string digest = digestOf(bytes, &source);
  write(note, {digest, " ", digestOf(digest)});
  return digest;
}

std::string Cache::key(const llvm::MemoryBuffer &program,
                       const llvm::MemoryBuffer *schedule,
                       const CompileOptions &options,
                       ArrayRef<StringRef> appendix) const {
  SmallVector<const llvm::MemoryBuffer *> sources = {&program};
  if (schedule)
    sources.push_back(schedule);
  std::vector<Source> weights = externalDataOf(program);
  for (const Source &file : weights)
    sources.push_back(file.get());

  std::string fields;
  auto add = [&](StringRef field) {
    fields += std::to_string(field.size()) + ":" + field.str();
  };
  for (const std::string &field :
       {std::string(twBuildIdentity), machineIdentity(), options.entry,
        options.name, options.cpu, options.triple, options.winograd,
        options.weights, options.sizes, std::to_string(options.threads),
        std::to_string(options.threads ? 0 : twThreadsByDefault()),
        std::to_string(options.lanes), std::to_string(int(options.emit)),
        std::to_string(options.isForC),
        std::to_string(options.lentWeights.has_value())})
    add(field);
  for (const std::vector<int64_t> &shape : options.shapes)
    add(formatShape(shape));
  // Warnings and the library's own messages name the file.
  for (const llvm::MemoryBuffer *source : sources) {
    add(source->getBufferIdentifier());
    add(source == &program && !appendix.empty()
            ? digestOfParts(program.getBuffer(), appendix)
            : contentsOf(*source));
  }
  return digestOf(fields);
}

std::string Cache::pathOf(StringRef key) const {
  return (folder + "/" + key + extension).str();
}

std::optional<Compiled> Cache::find(StringRef key,
                                    const CompileOptions &options) const {
  std::string path = pathOf(key);
  auto file = llvm::MemoryBuffer::getFile(path, /*IsText=*/false,
                                          /*RequiresNullTerminator=*/false);
  if (!file)
    return std::nullopt;
  utime(path.c_str(), nullptr);
  std::optional<Compiled> found = readStored(std::move(*file));
  auto isAtHand = [&](const WeightEntry &entry) {
    return entry.offset != WeightEntry::borrowed ||
           (options.lentWeights && options.lentWeights->contains(entry.key));
  };
  if (found && !llvm::all_of(found->image.entries, isAtHand))
    return std::nullopt;
  return found;
}

void Cache::store(StringRef key, const Compiled &compiled) const {
  const Image &image = compiled.image;
  if (int64_t(image.code.size() + image.weights.view.size()) <= capacity)
    write(key, {storedHead(compiled), image.weights.view});
}

void Cache::write(StringRef key, ArrayRef<StringRef> parts) const {
  if (fs::create_directories(folder, /*IgnoreExisting=*/true, fs::owner_all))
    return;
  OutputFiles files;
  if (!errorToBool(files.add(pathOf(key), parts)))
    consumeError(files.commit());
  prune();
}

void Cache::prune() const {
  struct File {
    llvm::sys::TimePoint<> used;
    uint64_t bytes;
    std::string path;
  };
  std::vector<File> files;
  auto anHourAgo = std::chrono::system_clock::now() - std::chrono::hours(1);
  std::error_code error;
  for (fs::directory_iterator file(folder, error), end; !error && file != end;
       file.increment(error)) {
    auto status = file->status();
    if (!status)
      continue;
    StringRef name = llvm::sys::path::filename(file->path());
    auto used = status->getLastModificationTime();
    if (name.ends_with(extension))
      files.push_back({used, status->getSize(), file->path()});
    else if (OutputFiles::isTemporary(name) && used < anHourAgo)
      (void)fs::remove(file->path()); // Its writer was killed.
  }

  llvm::sort(files,
             [](const File &a, const File &b) { return a.used > b.used; });
  int64_t total = 0;
  for (const File &file : files)
    if ((total += file.bytes) > capacity)
      (void)fs::remove(file.path);
}

} // namespace tw
