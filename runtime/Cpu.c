#include "Cpu.h"
#include <sys/auxv.h>

#ifdef __x86_64__
// NOLINTBEGIN(readability-identifier-naming): compiler-rt's names.
extern struct {
  unsigned vendor, type, subtype, features;
} __cpu_model;
extern unsigned __cpu_features2[3];
// NOLINTEND(readability-identifier-naming)

static uint32_t presentExtensions(int word) {
  __builtin_cpu_init();
  return word ? __cpu_features2[word - 1] : __cpu_model.features;
}
#else
static uint32_t presentExtensions(int word) {
  return getauxval(word < 2 ? AT_HWCAP : AT_HWCAP2) >> word % 2 * 32;
}
#endif

bool twCpuHas(const uint32_t extensions[4]) {
  for (int word = 0; word < 4; ++word)
    if (extensions[word] & ~presentExtensions(word))
      return false;
  return true;
}
