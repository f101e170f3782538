/* Compares the library of products.mlir with plain loops, at the extremes and
 * between them. */
#include "products.h"
#include <stdio.h>
#include <stdlib.h>

enum { Rows = 13, Depth = 71, Columns = 37, X = -1000, Y = 77 };
static int8_t a[Rows][Depth], b[Depth][Columns];
static int16_t c[Rows][Depth], d[Depth][Columns];
static int32_t found[4][Rows][Columns];

static int isRight(int m, int n) {
  uint32_t sums[4] = {0};
  for (int k = 0; k < Depth; ++k) {
    sums[0] += (a[m][k] - X) * (b[k][n] - Y);
    sums[1] += (uint8_t)a[m][k] * b[k][n];
    sums[2] += (uint8_t)a[m][k] * (uint8_t)b[k][n];
    sums[3] += c[m][k] * d[k][n];
  }
  for (int result = 0; result < 4; ++result)
    if ((uint32_t)found[result][m][n] != sums[result])
      return 0;
  return 1;
}

static int pick(int line, int bits) {
  int lowest = -(1 << (bits - 1)), extremes[] = {-1, lowest, -1 - lowest};
  return line < 3 ? extremes[line] : lowest + rand() % (1 << bits);
}

int main(void) {
  for (int k = 0; k < Depth; ++k) {
    for (int m = 0; m < Rows; ++m)
      a[m][k] = pick(m, 8), c[m][k] = pick(m, 16);
    for (int n = 0; n < Columns; ++n)
      b[k][n] = pick(n, 8), d[k][n] = pick(n, 16);
  }
  if (products_main(*a, *b, X, Y, *c, *d, *found[0], *found[1], *found[2],
                    *found[3]))
    return puts(products_last_error()), 1;
  for (int at = 0; at < Rows * Columns; ++at)
    if (!isRight(at / Columns, at % Columns))
      return printf("element %d is wrong\n", at), 1;
  return 0;
}
