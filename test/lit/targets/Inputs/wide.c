#include "wide.h"
#include <stdio.h>

int main(void) {
  int64_t rest;
  if (wide_main(1ll << 62, 1ll << 40, 1000000007, &rest))
    return puts(wide_last_error()), 1;
  return printf("%lld\n", (long long)rest), 0;
}
