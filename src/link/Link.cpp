#include "link/Link.h"
#include "link/Image.h"
#include "link/Interface.h"
#include "lld/Common/Driver.h"
#include "runtime/Images.h"
#include "runtime/Runtime.h"
#include "support/Diagnostics.h"
#include "llvm/ObjCopy/ConfigManager.h"
#include "llvm/ObjCopy/ObjCopy.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/StringSaver.h"
#include "llvm/TargetParser/Triple.h"
#include <mutex>
#include <sys/mman.h>
#include <unistd.h>

LLD_HAS_DRIVER(elf)

namespace tw {
namespace {

/// The linker reads files. These are in memory, so that a kill leaves none
/// behind.
class MemoryFiles {
public:
  MemoryFiles() = default;
  MemoryFiles(const MemoryFiles &) = delete;
  ~MemoryFiles() { llvm::for_each(descriptors, close); }

  std::string add(StringRef bytes) {
    int file = memfd_create("tilewright", MFD_CLOEXEC);
    if (file < 0) {
      problem = llvm::errnoAsErrorCode();
      return "";
    }
    descriptors.push_back(file);
    llvm::raw_fd_ostream stream(file, /*shouldClose=*/false,
                                /*unbuffered=*/true);
    stream << bytes;
    if (stream.has_error())
      problem = stream.error();
    stream.clear_error();
    return "/proc/self/fd/" + std::to_string(file);
  }

  std::error_code problem;

private:
  std::vector<int> descriptors;
};

std::string weightsStub(const Target &target) {
  Unit unit;
  unit.module = std::make_unique<llvm::Module>("weights", *unit.context);
  unit.module->setModuleInlineAsm(
      (".section " + weightsSection +
       ", \"a\"\n.balign 64\n.globl twOwnWeights\n.hidden twOwnWeights\n"
       "twOwnWeights: .zero 64\n")
          .str());
  return generateCode(unit, target, CodeForm::Object);
}

llvm::Expected<std::string> edit(StringRef object,
                                 const llvm::objcopy::ConfigManager &options) {
  auto binary = llvm::object::createBinary({object, "object"});
  if (!binary)
    return binary.takeError();
  std::string result;
  llvm::raw_string_ostream stream(result);
  if (llvm::Error error =
          llvm::objcopy::executeObjcopyOnBinary(options, **binary, stream))
    return error;
  return result;
}

/// Several objects can then go into one program.
llvm::Expected<std::string> keepRuntimeLocal(StringRef object) {
  llvm::objcopy::ConfigManager options;
  options.ELF.LocalizeHidden = true;
  llvm::cantFail(options.Common.SymbolsToLocalize.addMatcher(
      llvm::objcopy::NameOrPattern::create(
          TW_EXPORTS_SYMBOL, llvm::objcopy::MatchStyle::Literal,
          [](llvm::Error error) { return error; })));
  return edit(object, options);
}

} // namespace

llvm::Error markAsVersion(MutableArrayRef<std::string> objects,
                          unsigned version) {
  if (version == 0)
    return llvm::Error::success();
  using llvm::object::SymbolRef;
  llvm::objcopy::ConfigManager options;
  llvm::BumpPtrAllocator memory;
  llvm::StringSaver names(memory);
  for (const std::string &object : objects) {
    auto file = cantFail(
        llvm::object::ObjectFile::createObjectFile({object, "object"}));
    for (SymbolRef symbol : file->symbols()) {
      uint32_t flags = cantFail(symbol.getFlags());
      StringRef name = cantFail(symbol.getName());
      if (flags & SymbolRef::SF_Global && !(flags & SymbolRef::SF_Undefined))
        options.Common.SymbolsToRename[name] =
            names.save(versionedName(name, version));
    }
  }
  for (std::string &object : objects)
    if (llvm::Error error = edit(object, options).moveInto(object))
      return error;
  return llvm::Error::success();
}

llvm::Expected<std::string> link(ArrayRef<std::string> objects,
                                 const Target &target, bool isRelocatable) {
  MemoryFiles files;
  // The linker replaces its output by renaming, which needs a real folder.
  SmallString<128> output;
  if (std::error_code problem =
          llvm::sys::fs::createTemporaryFile("tilewright", "so", output))
    return makeError("cannot create a temporary file: " + problem.message());
  llvm::FileRemover remover(output);
  std::vector<std::string> arguments = {
      "ld.lld", "--threads=1", "--no-mmap-output-file", "-o", output.c_str()};
  // A static link would leave out the threads that the runtime only hopes for.
  if (isRelocatable)
    llvm::append_values(arguments, "-r", "--undefined=pthread_create",
                        "--undefined=pthread_join",
                        "--undefined=pthread_setaffinity_np");
  else
    llvm::append_values(arguments, "-shared", "--gc-sections", "-Bsymbolic",
                        "-znow", "-znoexecstack", "--eh-frame-hdr", "-T",
                        files.add(("SECTIONS { " + weightsSection + " : { *(" +
                                   weightsSection + ") } } INSERT AFTER .bss;")
                                      .str()));
  for (const std::string &object : objects)
    arguments.push_back(files.add(object));
  arguments.push_back(files.add(weightsStub(target)));

  StringRef architecture = target.isX86 ? "x86_64" : "aarch64";
  size_t ownArguments = arguments.size();
  for (const TwImage *image = twImages; image->architecture; ++image) {
    StringRef name = image->fileName;
    if (image->architecture != architecture ||
        (isRelocatable && name.contains(".so")))
      continue;
    std::string path = files.add({image->bytes, image->size});
    // Objects come in only where they are referred to, as from an archive.
    if (name.ends_with(".o"))
      llvm::append_values(arguments, "--start-lib", path, "--end-lib");
    else
      arguments.push_back(path);
  }
  if (arguments.size() == ownArguments)
    return makeError("this build has no runtime for " + architecture +
                     "; install libc6-dev-arm64-cross and build again");
  if (files.problem)
    return makeError("cannot hold the library in memory: " +
                     files.problem.message());

  std::string errors;
  llvm::raw_string_ostream errorStream(errors);
  auto pointers = llvm::map_to_vector(
      arguments, [](const std::string &text) { return text.c_str(); });
  // The linker keeps its state in globals.
  static std::mutex oneAtATime;
  std::lock_guard lock(oneAtATime);
  if (lld::lldMain(pointers, errorStream, errorStream,
                   {{lld::Gnu, &lld::elf::link}})
          .retCode)
    return makeError("linking failed: " + StringRef(errors).trim());
  auto image = llvm::MemoryBuffer::getFile(output, /*IsText=*/false,
                                           /*RequiresNullTerminator=*/false);
  if (!image)
    return llvm::errorCodeToError(image.getError());
  return isRelocatable ? keepRuntimeLocal((*image)->getBuffer())
                       : (*image)->getBuffer().str();
}

} // namespace tw
