#include "compile/Cache.h"
#include "support/Diagnostics.h"
#include "support/Files.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Threading.h"
#include "llvm/Support/xxhash.h"
#include "llvm/TargetParser/Host.h"
#include <link.h>
#include <utime.h>

namespace tw {

namespace fs = llvm::sys::fs;
namespace json = llvm::json;

// These two are found by argument-dependent lookup.
static json::Value toJSON(const ValueType &type) {
  return json::Object{{"kind", int(type.kind)},
                      {"element", type.element},
                      {"shape", type.shape}};
}

static bool fromJSON(const json::Value &value, ValueType &type,
                     json::Path path) {
  json::ObjectMapper object(value, path);
  int kind = 0;
  bool valid = object && object.map("kind", kind) &&
               object.map("element", type.element) &&
               object.map("shape", type.shape);
  type.kind = ValueType::Kind(kind);
  return valid;
}

namespace {

constexpr StringLiteral extension = ".twcache";

std::string checksum(StringRef description, StringRef image) {
  return llvm::utohexstr(llvm::xxh3_64bits(description)) + "-" +
         llvm::utohexstr(llvm::xxh3_64bits(image));
}

/// The size and time of the binaries that the compiler is made of.
std::string buildIdentity() {
  std::string identity = TILEWRIGHT_VERSION;
  auto add = [](dl_phdr_info *binary, size_t, void *text) {
    StringRef path = *binary->dlpi_name ? binary->dlpi_name : "/proc/self/exe";
    // Programs that were loaded from memory are no part of the compiler.
    fs::file_status status;
    if (!path.contains("/fd/") && !fs::status(path, status))
      llvm::raw_string_ostream(*static_cast<std::string *>(text))
          << ' ' << status.getSize() << ' '
          << status.getLastModificationTime().time_since_epoch().count();
    return 0;
  };
  dl_iterate_phdr(add, &identity);
  return identity;
}

std::string machineIdentity() {
  std::vector<std::string> parts;
  for (const auto &feature : llvm::sys::getHostCPUFeatures())
    if (feature.second)
      parts.push_back(feature.first().str());
  llvm::sort(parts);
  parts.push_back(llvm::sys::getHostCPUName().str());
  parts.push_back(
      std::to_string(llvm::hardware_concurrency().compute_thread_count()));
  parts.push_back(
      llvm::sys::Process::GetEnv("TILEWRIGHT_NUM_THREADS").value_or(""));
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

std::string Cache::key(ArrayRef<const llvm::MemoryBuffer *> sources,
                       const CompileOptions &options) {
  llvm::BLAKE3 hash;
  auto add = [&](StringRef field) {
    hash.update(std::to_string(field.size()) + ":");
    hash.update(field);
  };
  for (const std::string &field :
       {buildIdentity(), machineIdentity(), options.entry, options.name,
        options.cpu, options.triple, options.winograd,
        std::to_string(options.threads), std::to_string(options.lanes),
        std::to_string(int(options.emit))})
    add(field);
  // Warnings and the library's own messages name the file.
  for (const llvm::MemoryBuffer *source : sources) {
    add(source->getBufferIdentifier());
    add(source->getBuffer());
  }
  return llvm::toHex(hash.final<20>(), /*LowerCase=*/true);
}

std::string Cache::pathOf(StringRef key) const {
  return (folder + "/" + key + extension).str();
}

std::optional<CacheEntry> Cache::find(StringRef key) const {
  std::string path = pathOf(key);
  auto file = readFile(path);
  if (!file) {
    consumeError(file.takeError());
    return std::nullopt;
  }
  auto [sum, rest] = (*file)->getBuffer().split('\n');
  auto [description, image] = rest.split('\n');
  auto value = llvm::expectedToOptional(json::parse(description));
  if (!value || sum != checksum(description, image))
    return std::nullopt;

  CacheEntry entry{.image = image, .file = std::move(*file)};
  json::Path::Root root;
  json::ObjectMapper object(*value, root);
  if (!object || !object.map("entry", entry.signature.entry) ||
      !object.map("arguments", entry.signature.arguments) ||
      !object.map("results", entry.signature.results) ||
      !object.map("warnings", entry.warnings) ||
      !object.map("arena", entry.arenaBytes))
    return std::nullopt;
  utime(path.c_str(), nullptr);
  return entry;
}

void Cache::store(StringRef key, const CacheEntry &entry) const {
  if (int64_t(entry.image.size()) > capacity ||
      fs::create_directories(folder, /*IgnoreExisting=*/true, fs::owner_all))
    return;
  std::string description;
  llvm::raw_string_ostream(description)
      << json::Value(json::Object{{"entry", printable(entry.signature.entry)},
                                  {"arguments", entry.signature.arguments},
                                  {"results", entry.signature.results},
                                  {"warnings", entry.warnings},
                                  {"arena", entry.arenaBytes}});
  OutputFiles files;
  if (!errorToBool(
          files.add(pathOf(key), {checksum(description, entry.image), "\n",
                                  description, "\n", entry.image})))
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
