#include "target/Target.h"
#include "runtime/Machine.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"
#include <mutex>
#include <unistd.h>

namespace tw {
namespace {

void initializeBackends() {
  static std::once_flag once;
  std::call_once(once, [] {
    for (auto initialize :
         {LLVMInitializeX86TargetInfo, LLVMInitializeX86Target,
          LLVMInitializeX86TargetMC, LLVMInitializeX86AsmPrinter,
          LLVMInitializeX86AsmParser, LLVMInitializeAArch64TargetInfo,
          LLVMInitializeAArch64Target, LLVMInitializeAArch64TargetMC,
          LLVMInitializeAArch64AsmPrinter, LLVMInitializeAArch64AsmParser})
      initialize();
  });
}

const llvm::Target &backendFor(const llvm::Triple &triple) {
  std::string ignored;
  return *llvm::TargetRegistry::lookupTarget(triple, ignored);
}

std::string hostFeatures() {
  std::vector<std::string> features;
  for (const auto &feature : llvm::sys::getHostCPUFeatures())
    features.push_back((feature.second ? "+" : "-") + feature.first().str());
  llvm::sort(features);
  return llvm::join(features, ",");
}

void readHostCache(int name, int64_t &bytes) {
  if (long found = sysconf(name); found > 0)
    bytes = found;
}

std::vector<Product> productsOf(const llvm::MCSubtargetInfo &info) {
  // LLVM treats a feature of another architecture as a fatal error.
  auto has = [&](StringRef features) {
    return llvm::all_of(llvm::split(features, ','), [&](StringRef wanted) {
      return llvm::any_of(
          info.getAllProcessorFeatures(), [&](const auto &each) {
            return wanted.substr(1) == each.Key && info.hasFeature(each.Value);
          });
    });
  };
  std::vector<Product> products;
  for (auto [row, instruction] : llvm::enumerate(productInstructions()))
    for (int width = 3; width-- > 0;)
      if (llvm::any_of(llvm::split(instruction.features[width], ' '), has)) {
        products.push_back({unsigned(row), 16 << width});
        break;
      }
  return products;
}

/// Of the CPUs that run x86-64-v4, Ice Lake has the caches in the middle.
void assumeServerCaches(Target &target) {
  StringRef cpu = target.cpu;
  bool isIceLake = cpu == "icelake-server" || cpu == "x86-64-v4",
       isLater = cpu.ends_with("rapids");
  if (isIceLake || isLater || cpu == "znver5")
    target.level1Bytes = 48 << 10;
  target.level2Bytes = (isLater ? 2048 : isIceLake ? 1280 : 1024) << 10;
  target.level3Bytes = 32 << 20;
}

/// Libraries are made for glibc, with 64-bit pointers.
bool isServed(const llvm::Triple &triple) {
  return triple.isOSLinux() &&
         llvm::is_contained({llvm::Triple::x86_64, llvm::Triple::aarch64},
                            triple.getArch()) &&
         triple.isOSBinFormatELF() &&
         llvm::is_contained({"", "gnu"}, triple.getEnvironmentName());
}

} // namespace

llvm::Expected<Target> Target::describe(StringRef triple, StringRef cpu,
                                        int threads) {
  initializeBackends();
  llvm::Triple host(llvm::sys::getProcessTriple());
  llvm::Triple wanted =
      triple.empty() ? host : llvm::Triple(llvm::Triple::normalize(triple));
  Target target;
  target.isX86 = wanted.getArch() == llvm::Triple::x86_64;
  if (!isServed(wanted))
    return llvm::createStringError(
        "unsupported target '" + triple +
        "': the targets are x86_64-linux-gnu and aarch64-linux-gnu");
  target.triple = wanted.str();
  target.threads = threads > 0 ? threads : twThreadsByDefault();

  bool native =
      wanted.getArch() == host.getArch() && (cpu.empty() || cpu == "native");
  if (native) {
    target.cpu = llvm::sys::getHostCPUName();
    target.features = hostFeatures();
  } else {
    target.cpu = !cpu.empty() ? cpu : target.isX86 ? "x86-64" : "generic";
  }

  const llvm::Target &backend = backendFor(wanted);
  std::unique_ptr<llvm::MCSubtargetInfo> info(
      backend.createMCSubtargetInfo(wanted, "", ""));
  bool known = info->isCPUStringValid(target.cpu);
  if (known)
    info.reset(
        backend.createMCSubtargetInfo(wanted, target.cpu, target.features));
  if (!known || (target.isX86 && !info->checkFeatures("+64bit")))
    return llvm::createStringError("unknown CPU '" + cpu + "' for " +
                                   wanted.getArchName());

  target.costs = Costs::of(target.cpu);
  target.products = productsOf(*info);
  target.hasFma = !target.isX86 || info->checkFeatures("+fma");
  target.widensHalves = !target.isX86 || info->checkFeatures("+f16c");
  if (!target.isX86) {
    target.vectorRegisters = 32;
  } else if (info->checkFeatures("+avx512f,+avx512vl")) {
    target.assumeLanes(16);
    assumeServerCaches(target);
  } else if (info->checkFeatures("+avx")) {
    target.assumeLanes(8);
  }
  if (target.isX86 && info->checkFeatures("+avx2"))
    target.permutedLanes = target.vectorBytes / 4;
  // AMD's are microcoded, as are earlier Xeons' since the Downfall flaw.
  target.gathersFast = llvm::is_contained(
      {"sapphirerapids", "emeraldrapids", "graniterapids"}, target.cpu);
  if (native) {
    readHostCache(_SC_LEVEL1_DCACHE_SIZE, target.level1Bytes);
    readHostCache(_SC_LEVEL2_CACHE_SIZE, target.level2Bytes);
    readHostCache(_SC_LEVEL3_CACHE_SIZE, target.level3Bytes);
    // A server reports the whole socket's, of which one core gets a part.
    target.level3Bytes = std::min<int64_t>(target.level3Bytes, 32 << 20);
  }
  return target;
}

void Target::assumeLanes(int lanes) {
  vectorBytes = 4 * lanes;
  if (isX86)
    vectorRegisters = lanes >= 16 ? 32 : 16;
}

std::unique_ptr<llvm::TargetMachine> Target::createMachine() const {
  llvm::Triple parsed(triple);
  // With these, LLVM 22 cannot select some shuffles of bf16. No kernel needs
  // their instructions, which flush denormals.
  std::string used = features;
  if (isX86)
    used += ",-avx512bf16,-avxneconvert";
  return std::unique_ptr<llvm::TargetMachine>(
      backendFor(parsed).createTargetMachine(
          parsed, cpu, used, llvm::TargetOptions(), llvm::Reloc::PIC_,
          llvm::CodeModel::Small, llvm::CodeGenOptLevel::Default));
}

} // namespace tw
