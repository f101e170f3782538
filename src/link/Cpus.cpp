#include "link/Cpus.h"
#include "runtime/Cpu.h"
#include "support/Diagnostics.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/Target/TargetMachine.h"
#include <bit>

namespace tw {
namespace {

struct Extension {
  /// LLVM's.
  StringLiteral name;
  unsigned bit;
};

/// All that LLVM can test for, so that a new one is guarded unasked.
constexpr Extension x86Extensions[] = {
#define X86_FEATURE_COMPAT(ENUM, NAME, PRIORITY, BIT) {NAME, BIT},
#include "llvm/TargetParser/X86TargetParser.def"
    // One of the parts of APX, which all come together.
    {"egpr", 111}};

/// Ciphers, matrix units and system instructions come only from intrinsics that
/// we never emit, and virtual machines often hide them.
bool isNeverEmitted(StringRef name) {
  static const llvm::StringSet<> names = {"64bit",
                                          "adx",
                                          "aes",
                                          "cldemote",
                                          "clflushopt",
                                          "clwb",
                                          "clzero",
                                          "cmpccxadd",
                                          "enqcmd",
                                          "fsgsbase",
                                          "hreset",
                                          "kl",
                                          "lwp",
                                          "movdir64b",
                                          "movdiri",
                                          "movrs",
                                          "mwaitx",
                                          "pclmul",
                                          "pconfig",
                                          "pku",
                                          "prefetchi",
                                          "prfchw",
                                          "ptwrite",
                                          "rdpid",
                                          "rdrnd",
                                          "rdseed",
                                          "rtm",
                                          "serialize",
                                          "sgx",
                                          "sha",
                                          "sha512",
                                          "shstk",
                                          "sm3",
                                          "sm4",
                                          "tsxldtrk",
                                          "uintr",
                                          "usermsr",
                                          "vaes",
                                          "vpclmulqdq",
                                          "waitpkg",
                                          "wbnoinvd",
                                          "widekl",
                                          "avx512vp2intersect"};
  return names.contains(name) || name.starts_with("amx") ||
         name.starts_with("xsave");
}

/// Bits of Linux's HWCAP, and from 64 on of its HWCAP2.
constexpr Extension armExtensions[] = {
    {"crc", 7},        {"lse", 8},       {"fullfp16", 10},  {"rdm", 12},
    {"complxnum", 14}, {"rcpc", 15},     {"sha3", 17},      {"dotprod", 20},
    {"sve", 22},       {"fp16fml", 23},  {"rcpc-immo", 26}, {"flagm", 27},
    {"sve2", 65},      {"fptoint", 72},  {"i8mm", 77},      {"bf16", 78},
    {"cssc", 98},      {"sve2p1", 100},  {"mops", 107},     {"rcpc3", 110},
    {"lse128", 111},   {"faminmax", 114}};

int countOf(const Extensions &extensions) {
  int count = 0;
  for (uint32_t word : extensions)
    count += std::popcount(word);
  return count;
}

} // namespace

Extensions requiredExtensions(const Target &target) {
  std::unique_ptr<llvm::TargetMachine> machine = target.createMachine();
  llvm::StringSet<> enabled;
  for (const llvm::SubtargetFeatureKV &feature :
       machine->getMCSubtargetInfo()->getEnabledProcessorFeatures())
    enabled.insert(feature.Key);
  bool isThisMachine = !target.features.empty();
  Extensions required = {};
  for (auto [name, bit] :
       target.isX86 ? ArrayRef(x86Extensions) : ArrayRef(armExtensions)) {
    Extensions alone = {};
    alone[bit / 32] = 1u << bit % 32;
    // An old kernel does not report all that its CPU has.
    if (enabled.contains(name) && !isNeverEmitted(name) &&
        (!isThisMachine || twCpuHas(alone.data())))
      required[bit / 32] |= alone[bit / 32];
  }
  return required;
}

llvm::Expected<std::vector<Target>> describeCpus(StringRef triple,
                                                 StringRef cpus, int threads) {
  std::vector<Target> targets;
  llvm::StringSet<> seen;
  for (StringRef name : llvm::split(cpus, ',')) {
    if (name.empty() && !cpus.empty())
      return makeError("the list of CPUs '" + printable(cpus) +
                       "' has an empty name");
    llvm::Expected<Target> target = Target::describe(triple, name, threads);
    if (!target)
      return target.takeError();
    if (seen.insert(name).second)
      targets.push_back(std::move(*target));
  }
  auto rank = [](const Target &target) {
    return std::tuple(target.vectorBytes, countOf(requiredExtensions(target)),
                      target.cpu);
  };
  llvm::sort(targets, [&](const Target &a, const Target &b) {
    return rank(a) > rank(b);
  });
  return targets;
}

std::string cpuPickedHere(StringRef cpus) {
  if (!cpus.contains(','))
    return cpus.str();
  if (auto targets = llvm::expectedToOptional(describeCpus("", cpus, 1)))
    for (const Target &target : *targets)
      if (twCpuHas(requiredExtensions(target).data()))
        return target.features.empty() ? target.cpu : "native";
  return cpus.str();
}

} // namespace tw
