/* What the CPU that runs this can do. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* On x86 the bits are those of compiler-rt's CPU model, and on AArch64 those of
   HWCAP and HWCAP2. */
bool twCpuHas(const uint32_t extensions[4]);

#ifdef __cplusplus
}
#endif
