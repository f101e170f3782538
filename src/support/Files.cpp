#include "support/Files.h"
#include "support/Diagnostics.h"
#include "support/Limits.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/SmallVectorMemoryBuffer.h"
#include <filesystem>
#include <sys/mman.h>
#include <unistd.h>

namespace tw {
namespace {

namespace fs = llvm::sys::fs;
using Bytes = llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>;

llvm::Error cannotRead(const Twine &cause) {
  return makeError("cannot read the file: " + cause);
}

llvm::Error cannotWrite(StringRef path, const Twine &cause) {
  return makeError("cannot write '" + printable(path) + "': " + cause);
}

Bytes readStream(int descriptor, StringRef name) {
  // A growing buffer briefly takes three times its contents.
  size_t limit = std::min(limits::fileBytes, limits::memoryBytes() / 8);
  constexpr size_t chunk = 1 << 20;
  SmallVector<char, 0> bytes;
  while (bytes.size() <= limit) {
    size_t size = bytes.size();
    bytes.resize_for_overwrite(size + chunk);
    auto count = fs::readNativeFile(descriptor, {bytes.data() + size, chunk});
    if (!count)
      return cannotRead(toString(count.takeError()));
    bytes.truncate(size + *count);
    if (*count == 0)
      return std::make_unique<llvm::SmallVectorMemoryBuffer>(std::move(bytes),
                                                             name);
  }
  return cannotRead("a stream may hold " + formatBytes(limit) +
                    " on this machine; save it as a file");
}

/// Writes `parts` and closes `descriptor`.
std::error_code writeAll(int descriptor, ArrayRef<StringRef> parts) {
  llvm::raw_fd_ostream stream(descriptor, /*shouldClose=*/true);
  for (StringRef part : parts)
    stream << part;
  if (descriptor > STDERR_FILENO)
    stream.close();
  else
    stream.flush();
  std::error_code error = stream.error();
  stream.clear_error();
  return error;
}

bool isStream(StringRef path) {
  fs::file_status status;
  return path == "-" || (!fs::status(path, status) && fs::is_other(status));
}

/// Follows links, so that the file is replaced and the link stays.
std::string resolve(StringRef path) {
  std::filesystem::path target = path.str();
  constexpr int maxLinks = 40;
  std::error_code error;
  for (int links = 0; links < maxLinks && is_symlink(target, error); ++links)
    target = target.parent_path() / read_symlink(target, error);
  return target;
}

} // namespace

Bytes readFile(StringRef path) {
  if (path == "-")
    return readStream(STDIN_FILENO, displayName(path));
  int descriptor;
  if (std::error_code error = fs::openFileForRead(path, descriptor))
    return cannotRead(error.message());
  llvm::scope_exit closer([&] { close(descriptor); });

  fs::file_status status;
  if (std::error_code error = fs::status(descriptor, status))
    return cannotRead(error.message());
  if (fs::is_directory(status))
    return cannotRead("it is a folder");
  if (!fs::is_regular_file(status))
    return readStream(descriptor, path);
  if (status.getSize() > uint64_t(limits::fileBytes))
    return cannotRead("it holds " + formatBytes(status.getSize()) +
                      ", and the limit is " + formatBytes(limits::fileBytes));
  auto file =
      llvm::MemoryBuffer::getOpenFile(descriptor, path, status.getSize());
  if (!file)
    return cannotRead(file.getError().message());
  return std::move(*file);
}

void releasePages(StringRef bytes) {
  uintptr_t page = sysconf(_SC_PAGESIZE);
  uintptr_t first = llvm::alignTo(uintptr_t(bytes.begin()), page);
  uintptr_t last = llvm::alignDown(uintptr_t(bytes.end()), page);
  if (first < last)
    madvise(reinterpret_cast<void *>(first), last - first, MADV_DONTNEED);
}

void releasePages(const llvm::MemoryBuffer &file, StringRef part) {
  if (file.getBufferKind() == llvm::MemoryBuffer::MemoryBuffer_MMap)
    releasePages(part);
}

OutputFiles::~OutputFiles() {
  for (const Pending &file : pending)
    if (!file.temporary.empty())
      unlink(file.temporary.c_str());
}

llvm::Error OutputFiles::checkWritable(StringRef path) {
  if (isStream(path))
    return llvm::Error::success();
  if (path.empty())
    return cannotWrite(path, "the name is empty");
  if (fs::is_directory(path))
    return cannotWrite(path, "it is a folder");
  std::string target = resolve(path);
  StringRef folder = llvm::sys::path::parent_path(target);
  std::error_code error =
      fs::access(folder.empty() ? "." : folder, fs::AccessMode::Write);
  if (!error && fs::exists(target))
    error = fs::access(target, fs::AccessMode::Write);
  return error ? cannotWrite(path, error.message()) : llvm::Error::success();
}

llvm::Error OutputFiles::add(StringRef path, ArrayRef<StringRef> parts,
                             bool executable) {
  if (llvm::Error error = checkWritable(path))
    return error;
  Pending &file = pending.emplace_back(Pending{path.str()});
  if (isStream(path)) {
    file.streamed = llvm::join(parts, "");
    return llvm::Error::success();
  }

  file.target = resolve(path);
  unsigned mode = executable ? 0777 : 0666;
  int descriptor = -1;
  std::error_code error;
  do {
    SmallString<128> name = llvm::sys::path::parent_path(file.target), unique;
    fs::createUniquePath(".tilewright-%%%%%%%%%%%%.part", unique, false);
    llvm::sys::path::append(name, unique);
    error = fs::openFileForWrite(name, descriptor, fs::CD_CreateNew,
                                 fs::OF_None, mode);
    if (!error)
      file.temporary = name.str();
  } while (error == std::errc::file_exists);

  if (!error) {
    if (auto permissions = fs::getPermissions(file.target))
      (void)fs::setPermissions(descriptor, *permissions);
    error = writeAll(descriptor, parts);
  }
  return error ? cannotWrite(path, error.message()) : llvm::Error::success();
}

llvm::Error OutputFiles::commit() {
  // Streams go first, since they can still fail and renaming hardly can.
  for (const Pending &file : pending) {
    if (!file.target.empty())
      continue;
    int descriptor = STDOUT_FILENO;
    std::error_code error;
    if (file.path == "-")
      llvm::outs().flush();
    else
      error = fs::openFileForWrite(file.path, descriptor, fs::CD_OpenExisting);
    if (!error)
      error = writeAll(descriptor, StringRef(file.streamed));
    if (error)
      return cannotWrite(file.path, error.message());
  }
  for (Pending &file : pending) {
    if (file.target.empty())
      continue;
    if (std::error_code error = fs::rename(file.temporary, file.target))
      return cannotWrite(file.path, error.message());
    file.temporary.clear();
  }
  pending.clear();
  return llvm::Error::success();
}

llvm::Error writeFile(StringRef path, StringRef bytes) {
  OutputFiles files;
  if (llvm::Error error = files.add(path, bytes))
    return error;
  return files.commit();
}

} // namespace tw
