#include "execute/Library.h"
#include "runtime/Runtime.h"
#include "support/Diagnostics.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/raw_ostream.h"
#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

namespace tw {

Library::Library(void *handle)
    : handle(handle), exports(static_cast<const TwExports *>(
                          dlsym(handle, TW_EXPORTS_SYMBOL))) {}

Library::~Library() {
  dlclose(handle);
  if (memoryFile >= 0)
    close(memoryFile);
}

llvm::Expected<std::unique_ptr<Library>> Library::load(const Image &image) {
  // A file in memory needs no writable folder that allows execution. It stays
  // open, as the loader would take another library of its name for this one.
  int file = memfd_create("tilewright", MFD_CLOEXEC);
  if (file < 0)
    return llvm::errorCodeToError(llvm::errnoAsErrorCode());
  llvm::raw_fd_ostream stream(file, /*shouldClose=*/false, /*unbuffered=*/true);
  stream << image.code;
  std::error_code problem = stream.error();
  stream.clear_error();
  // A debugger would take "self" to mean itself.
  SmallString<32> process;
  if (!problem)
    problem = llvm::sys::fs::real_path("/proc/self", process);
  auto library = problem ? llvm::errorCodeToError(problem)
                         : loadFile((process + "/fd/" + Twine(file)).str());
  if (!library) {
    close(file);
    return library;
  }
  (*library)->memoryFile = file;
  (*library)->weights = image.weights;
  (*library)->exports->useWeights(image.weights.view.data());
  return library;
}

llvm::Expected<std::unique_ptr<Library>> Library::loadFile(StringRef path) {
  void *handle = dlopen(path.str().c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!handle)
    return makeError(Twine("cannot load the library: ") + dlerror());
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
