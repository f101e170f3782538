#include "execute/Library.h"
#include "runtime/Runtime.h"
#include "support/Diagnostics.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/raw_ostream.h"
#include <atomic>
#include <dlfcn.h>
#include <mutex>
#include <sys/mman.h>
#include <unistd.h>

namespace tw {
namespace {

llvm::Error cannotLoad(const Twine &cause) {
  return makeError("cannot load the compiled code: " + cause);
}

/// The loader knows a library by its path, and descriptors are used again. So
/// each path spells a new number, in steps that lead nowhere.
std::string freshPath(StringRef process, int file) {
  static std::atomic<uint64_t> loaded;
  std::string path = (process + "/fd/").str();
  for (uint64_t bits = ++loaded; bits; bits >>= 1)
    path += bits & 1 ? "./" : "/";
  return path + std::to_string(file);
}

/// A child that was forked halfway through loading could load nothing more.
std::mutex loading;
[[maybe_unused]] const int keepsForksOut = pthread_atfork(
    [] { loading.lock(); }, [] { loading.unlock(); }, [] { loading.unlock(); });

} // namespace

Library::Library(void *handle)
    : handle(handle), exports(static_cast<const TwExports *>(
                          dlsym(handle, TW_EXPORTS_SYMBOL))) {}

Library::~Library() { dlclose(handle); }

llvm::Expected<std::unique_ptr<Library>> Library::load(const Image &image) {
  // A file in memory needs no writable folder that allows execution.
  int file = memfd_create("tilewright", MFD_CLOEXEC);
  if (file < 0)
    return cannotLoad(llvm::errnoAsErrorCode().message());
  llvm::raw_fd_ostream stream(file, /*shouldClose=*/false, /*unbuffered=*/true);
  llvm::scope_exit closer([&] { close(file); });
  stream << image.code;
  std::error_code problem = stream.error();
  stream.clear_error();
  // A debugger would take "self" to mean itself.
  SmallString<32> process;
  if (!problem)
    problem = llvm::sys::fs::real_path("/proc/self", process);
  if (problem)
    return cannotLoad(problem.message());
  auto library = loadFile(freshPath(process, file));
  if (!library)
    return library;
  if (llvm::Error error = (*library)->useWeightsOf(image))
    return error;
  return library;
}

llvm::Error Library::useWeightsOf(const Image &image) {
  if (image.entries.empty()) {
    weights = image.weights;
    exports->useWeights(weights.view.data());
    return llvm::Error::success();
  }
  std::optional<SharedWeights> adopted = SharedWeights::adopt(image);
  if (!adopted)
    return cannotLoad("the weights that it borrows are gone");
  shared = std::move(*adopted);
  for (const WeightEntry &entry : image.entries)
    addresses.push_back(shared.bytesOf(entry).data());
  exports->useWeights(reinterpret_cast<const char *>(addresses.data()));
  return llvm::Error::success();
}

llvm::Expected<std::unique_ptr<Library>> Library::loadFile(StringRef path) {
  std::lock_guard lock(loading);
  void *handle = dlopen(path.str().c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!handle)
    return cannotLoad(dlerror());
  std::unique_ptr<Library> library(new Library(handle));
  if (!library->exports)
    return makeError("'" + path + "' was not compiled by Tilewright");
  return library;
}

llvm::Error Library::status(int code) const {
  return code ? makeError(exports->lastError()) : llvm::Error::success();
}

llvm::Error Library::call(ArrayRef<uint64_t> slots) const {
  return status(exports->call(slots.data()));
}

llvm::Error Library::shapes(ArrayRef<uint64_t> slots) const {
  return status(exports->shapes(slots.data()));
}

void Library::setThreads(int count) const { exports->setThreads(count); }

void Library::profileInto(double *seconds) const {
  exports->profileInto(seconds);
}

void Library::notePrintedIn(std::vector<double> &numbers) const {
  exports->observePrinting(
      [](void *all, double printed) {
        static_cast<std::vector<double> *>(all)->push_back(printed);
      },
      &numbers);
}

} // namespace tw
