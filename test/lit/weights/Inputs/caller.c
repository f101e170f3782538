#include "stack.h"
#include <stdio.h>

int main(void) {
  float x[512], y[512];
  for (int i = 0; i < 512; ++i)
    x[i] = 1;
  return stack_main(x, y) || fwrite(y, sizeof y, 1, stdout) != 1;
}
