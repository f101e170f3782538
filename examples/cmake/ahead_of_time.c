/* Calls a library that `tilewright compile` made from product.mlir. */
#include "product.h"
#include <stdio.h>

int main(void) {
  const float a[2][3] = {{1, 2, 3}, {4, 5, 6}};
  const float b[3][2] = {{1, 0}, {0, 1}, {1, 1}};
  float c[2][2];
  if (product_main(*a, 2, *b, *c) != 0) {
    fprintf(stderr, "%s\n", product_last_error());
    return 1;
  }
  printf("%g %g %g %g\n", c[0][0], c[0][1], c[1][0], c[1][1]);
  return 0;
}
