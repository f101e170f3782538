/* The functions that MLIR's own lowerings call, and those that programs written
   for mlir-runner print with. Linked only into libraries that use them. */
#include "Internal.h"
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

// NOLINTBEGIN(readability-identifier-naming): the names are MLIR's.

/* A ranked buffer: its sizes are followed by its strides. */
typedef struct {
  void *allocated;
  char *data;
  int64_t offset, sizes[];
} Descriptor;

typedef struct {
  int64_t rank;
  Descriptor *descriptor;
} Unranked;

void *_mlir_memref_to_llvm_alloc(int64_t bytes) { return twAllocate(bytes); }
void _mlir_memref_to_llvm_free(void *memory) { twRelease(memory); }

static void copyFrom(int64_t dimension, int64_t rank, int64_t bytes,
                     const Descriptor *source, int64_t from,
                     const Descriptor *target, int64_t to) {
  if (dimension == rank) {
    memmove(target->data + to * bytes, source->data + from * bytes, bytes);
    return;
  }
  for (int64_t i = 0; i < source->sizes[dimension]; ++i)
    copyFrom(dimension + 1, rank, bytes, source,
             from + i * source->sizes[rank + dimension], target,
             to + i * target->sizes[rank + dimension]);
}

void memrefCopy(int64_t elementBytes, const Unranked *source,
                const Unranked *target) {
  copyFrom(0, source->rank, elementBytes, source->descriptor,
           source->descriptor->offset, target->descriptor,
           target->descriptor->offset);
}

static float fromBfloat(uint16_t bits) {
  uint32_t wide = (uint32_t)bits << 16;
  float value;
  memcpy(&value, &wide, sizeof value);
  return value;
}

void printI64(int64_t value) {
  twNotePrinted((double)value);
  printf("%" PRId64, value);
}
void printU64(uint64_t value) {
  twNotePrinted((double)(int64_t)value);
  printf("%" PRIu64, value);
}
void printF64(double value) {
  twNotePrinted(value);
  printf("%g", value);
}
void printF32(float value) { printF64(value); }
void printF16(uint16_t bits) {
  _Float16 value;
  memcpy(&value, &bits, sizeof bits);
  printF64((double)value);
}
void printBF16(uint16_t bits) { printF64(fromBfloat(bits)); }
static void printCharacter(int8_t value) {
  twNotePrinted(value);
  putchar(value);
}
void printString(const char *text) { printf("%s", text); }
void printOpen(void) { printf("( "); }
void printClose(void) { printf(" )"); }
void printComma(void) { printf(", "); }
void printNewline(void) { printf("\n"); }
void printFlops(double flops) { fprintf(stderr, "%f GFLOPS\n", flops / 1e9); }
double rtclock(void) { return twSeconds(); }
int64_t nanoTime(void) { return (int64_t)(twSeconds() * 1e9); }

typedef void PrintElement(const char *data, int64_t position);

static void printSlice(const Descriptor *buffer, int64_t rank,
                       int64_t dimension, int64_t position,
                       PrintElement *print) {
  if (dimension == rank) {
    print(buffer->data, position);
    return;
  }
  printf("[");
  for (int64_t i = 0; i < buffer->sizes[dimension]; ++i) {
    if (i > 0)
      printf(", %s%*s", dimension + 1 < rank ? "\n" : "", (int)dimension + 1,
             "");
    printSlice(buffer, rank, dimension + 1,
               position + i * buffer->sizes[rank + dimension], print);
  }
  printf("]");
}

static void printShape(const Descriptor *buffer, int64_t rank) {
  printf("Unranked Memref base@ = %p rank = %" PRId64 " offset = %" PRId64,
         (void *)buffer->data, rank, buffer->offset);
  for (int list = 0; list < 2; ++list) {
    printf(list ? " strides = [" : " sizes = [");
    for (int64_t i = 0; i < rank; ++i)
      printf(i ? ", %" PRId64 : "%" PRId64, buffer->sizes[list * rank + i]);
    printf("]");
  }
}

static void printBuffer(const Descriptor *buffer, int64_t rank,
                        PrintElement *print) {
  printShape(buffer, rank);
  printf(rank ? " data = \n" : " data = \n[");
  printSlice(buffer, rank, 0, buffer->offset, print);
  printf(rank ? "\n" : "]\n");
}

#define DEFINE_PRINTERS(Suffix, Element, print)                                \
  static void printElement##Suffix(const char *data, int64_t position) {       \
    print(((const Element *)data)[position]);                                  \
  }                                                                            \
  void printMemref##Suffix(int64_t rank, const Descriptor *buffer) {           \
    printBuffer(buffer, rank, printElement##Suffix);                           \
  }                                                                            \
  void printMemrefShape##Suffix(int64_t rank, const Descriptor *buffer) {      \
    printShape(buffer, rank);                                                  \
    printNewline();                                                            \
  }

DEFINE_PRINTERS(F16, uint16_t, printF16)
DEFINE_PRINTERS(BF16, uint16_t, printBF16)
DEFINE_PRINTERS(F32, float, printF32)
DEFINE_PRINTERS(F64, double, printF64)
DEFINE_PRINTERS(I8, int8_t, printCharacter)
DEFINE_PRINTERS(I16, int16_t, printI64)
DEFINE_PRINTERS(I32, int32_t, printI64)
DEFINE_PRINTERS(I64, int64_t, printI64)
DEFINE_PRINTERS(Ind, uint64_t, printU64)

// NOLINTEND(readability-identifier-naming)
