/* Compares the library of weights.py with plain loops, on some rows. */
#include "weighted.h"
#include <math.h>

enum { Size = 512 };
static float x[Size * Size], y[Size * Size];

int main(void) {
  for (int at = 0; at < Size * Size; ++at)
    x[at] = at % 5;
  if (weighted_main(x, y))
    return 1;
  for (int at = 0; at < Size * Size; at += 101) {
    double sum = at % 1009 / 11.0;
    for (int k = 0; k < Size; ++k)
      sum += x[at / Size * Size + k] * ((k * Size + at % Size) % 1009 / 7.0);
    if (!(fabs(y[at] - sum) < 1e-5 * sum))
      return 2;
  }
  return 0;
}
