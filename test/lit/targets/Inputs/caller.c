/* Compares the library of layer.mlir with plain loops in double precision. */
#include "layer.h"
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static float image[15][15][24], filter[3][3][24][40], weights[40][19];
static float found[13][13][19];

static void fill(void *array, size_t bytes, float scale) {
  for (size_t at = 0; at < bytes / sizeof(float); ++at)
    ((float *)array)[at] = scale * (rand() % 2001 - 1000) / 1000;
}

static int isRight(int y, int x) {
  double scores[19] = {0}, total = 0;
  for (int f = 0; f < 40; ++f) {
    double sum = 0;
    for (int tap = 0; tap < 9; ++tap)
      for (int c = 0; c < 24; ++c)
        sum += (double)image[y + tap / 3][x + tap % 3][c] *
               filter[tap / 3][tap % 3][c][f];
    for (int k = 0; k < 19; ++k)
      scores[k] += sum * weights[f][k];
  }
  for (int k = 0; k < 19; ++k)
    total += exp(scores[k]);
  for (int k = 0; k < 19; ++k)
    if (!(fabs(found[y][x][k] - exp(scores[k]) / total) < 1e-5))
      return 0;
  return 1;
}

int main(void) {
  fill(image, sizeof image, 1);
  fill(filter, sizeof filter, 0.25f);
  fill(weights, sizeof weights, 0.25f);
  if (layer_main(**image, ***filter, *weights, **found) != 0) {
    printf("the call failed: %s\n", layer_last_error());
    return 1;
  }
  for (int pixel = 0; pixel < 169; ++pixel)
    if (!isRight(pixel / 13, pixel % 13)) {
      printf("pixel %d is wrong\n", pixel);
      return 1;
    }
  return 0;
}
