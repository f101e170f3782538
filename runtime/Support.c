/* The functions that MLIR's own lowerings call, and those that programs written
   for mlir-runner print with. Linked only into libraries that use them. */
#include "Internal.h"
#include <inttypes.h>
#include <math.h>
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

static float fromHalf(uint16_t bits) {
  _Float16 value;
  memcpy(&value, &bits, sizeof bits);
  return (float)value;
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
void printF16(uint16_t bits) { printF64(fromHalf(bits)); }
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
  printf("Memref base@ = %p rank = %" PRId64 " offset = %" PRId64,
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

typedef struct {
  float real, imaginary;
} Complex32;

typedef struct {
  double real, imaginary;
} Complex64;

static void printComplex64(Complex64 value) {
  printf("(");
  printF64(value.real);
  printf(",");
  printF64(value.imaginary);
  printf(")");
}

static void printComplex32(Complex32 value) {
  printComplex64((Complex64){value.real, value.imaginary});
}

static void printElementVector4x4xf32(const char *data, int64_t position) {
  for (int lane = 0; lane < 16; ++lane) {
    printf("%s", lane == 0   ? "(("
                 : lane % 4  ? ", "
                 : lane < 12 ? "),   ("
                             : "),  (");
    printF32(((const float *)data)[position * 16 + lane]);
  }
  printf("))");
}

/* Whether two elements agree. */
typedef int Agree(const char *found, const char *wanted);

static int64_t countMismatches(int64_t dimension, int64_t rank, int64_t bytes,
                               const Descriptor *found, int64_t from,
                               const Descriptor *wanted, int64_t to,
                               Agree *agree) {
  if (dimension == rank)
    return !agree(found->data + from * bytes, wanted->data + to * bytes);
  int64_t count = 0;
  for (int64_t i = 0; i < found->sizes[dimension]; ++i)
    count += countMismatches(dimension + 1, rank, bytes, found,
                             from + i * found->sizes[rank + dimension], wanted,
                             to + i * wanted->sizes[rank + dimension], agree);
  return count;
}

/* Layouts do not count, since the compiler chooses those of tensors. */
static int64_t verify(Unranked found, Unranked wanted, int64_t bytes,
                      Agree *agree) {
  const Descriptor *a = found.descriptor, *b = wanted.descriptor;
  if (found.rank != wanted.rank ||
      memcmp(a->sizes, b->sizes, found.rank * sizeof(int64_t)) != 0)
    return -1;
  return countMismatches(0, found.rank, bytes, a, a->offset, b, b->offset,
                         agree);
}

static int isClose(double found, double wanted, double tolerance) {
  return isfinite(found) && isfinite(wanted) &&
         fabs(found - wanted) <= tolerance * fabs(wanted);
}

/* `agrees` is an expression of two elements, `a` and `b`. */
#define DEFINE_UNRANKED(Suffix, Element, print, agrees)                        \
  static void printElement##Suffix(const char *data, int64_t position) {       \
    print(((const Element *)data)[position]);                                  \
  }                                                                            \
  void printMemref##Suffix(int64_t rank, const Descriptor *buffer) {           \
    printf("Unranked ");                                                       \
    printBuffer(buffer, rank, printElement##Suffix);                           \
  }                                                                            \
  void printMemrefShape##Suffix(int64_t rank, const Descriptor *buffer) {      \
    printf("Unranked ");                                                       \
    printShape(buffer, rank);                                                  \
    printNewline();                                                            \
  }                                                                            \
  static int agree##Suffix(const char *found, const char *wanted) {            \
    Element a = *(const Element *)found, b = *(const Element *)wanted;         \
    return agrees;                                                             \
  }                                                                            \
  int64_t verifyMemRef##Suffix(int64_t rank, Descriptor *found,                \
                               int64_t wantedRank, Descriptor *wanted) {       \
    return verify((Unranked){rank, found}, (Unranked){wantedRank, wanted},     \
                  sizeof(Element), agree##Suffix);                             \
  }

DEFINE_UNRANKED(F16, uint16_t, printF16, fromHalf(a) == fromHalf(b))
DEFINE_UNRANKED(BF16, uint16_t, printBF16, fromBfloat(a) == fromBfloat(b))
DEFINE_UNRANKED(F32, float, printF32, isClose(a, b, 1e-6))
DEFINE_UNRANKED(F64, double, printF64, isClose(a, b, 1e-12))
DEFINE_UNRANKED(I8, int8_t, printCharacter, a == b)
DEFINE_UNRANKED(I16, int16_t, printI64, a == b)
DEFINE_UNRANKED(I32, int32_t, printI64, a == b)
DEFINE_UNRANKED(I64, int64_t, printI64, a == b)
DEFINE_UNRANKED(Ind, uint64_t, printU64, a == b)
DEFINE_UNRANKED(C32, Complex32, printComplex32,
                (a.real == b.real && a.imaginary == b.imaginary))
DEFINE_UNRANKED(C64, Complex64, printComplex64,
                (a.real == b.real && a.imaginary == b.imaginary))

/* `fields` are the offset, the sizes and the strides. */
static void printRanked(void *allocated, char *data, const int64_t *fields,
                        int64_t rank, PrintElement *print) {
  union {
    Descriptor buffer;
    char room[sizeof(Descriptor) + 8 * sizeof(int64_t)];
  } whole;
  whole.buffer.allocated = allocated;
  whole.buffer.data = data;
  whole.buffer.offset = fields[0];
  memcpy(whole.room + sizeof(Descriptor), fields + 1,
         2 * rank * sizeof(int64_t));
  printBuffer(&whole.buffer, rank, print);
}

/* A ranked buffer is passed a field at a time. */
#define SIZES_0
#define SIZES_1 , int64_t a, int64_t b
#define SIZES_2 SIZES_1, int64_t c, int64_t d
#define SIZES_3 SIZES_2, int64_t e, int64_t f
#define SIZES_4 SIZES_3, int64_t g, int64_t h
#define DEFINE_RANKED(Prefix, Suffix, rank, ...)                               \
  void printMemref##Prefix##Suffix(void *allocated, char *data,                \
                                   int64_t offset SIZES_##rank) {              \
    int64_t fields[] = {offset, __VA_ARGS__};                                  \
    printRanked(allocated, data, fields, rank, printElement##Suffix);          \
  }

DEFINE_RANKED(0d, F32, 0, 0)
DEFINE_RANKED(1d, F32, 1, a, b)
DEFINE_RANKED(2d, F32, 2, a, b, c, d)
DEFINE_RANKED(3d, F32, 3, a, b, c, d, e, f)
DEFINE_RANKED(4d, F32, 4, a, b, c, d, e, f, g, h)
DEFINE_RANKED(1d, F64, 1, a, b)
DEFINE_RANKED(1d, I8, 1, a, b)
DEFINE_RANKED(1d, I32, 1, a, b)
DEFINE_RANKED(1d, I64, 1, a, b)
DEFINE_RANKED(1d, Ind, 1, a, b)
DEFINE_RANKED(1d, C32, 1, a, b)
DEFINE_RANKED(1d, C64, 1, a, b)
DEFINE_RANKED(, Vector4x4xf32, 2, a, b, c, d)

// NOLINTEND(readability-identifier-naming)
