// Compiles the product.mlir that is named on the command line, and calls it.
#include <iostream>
#include <tilewright/Tilewright.h>

int main(int count, char **arguments) {
  if (count != 2) {
    std::cerr << "usage: just_in_time product.mlir\n";
    return 2;
  }
  float a[2][3] = {{1, 2, 3}, {4, 5, 6}};
  float b[3][2] = {{1, 0}, {0, 1}, {1, 1}};
  try {
    tilewright::Function product = tilewright::compileFile(arguments[1]);
    tilewright::Array c = product({{a, "f32", {2, 3}}, {b, "f32", {3, 2}}})[0];
    for (int64_t index = 0; index < c.shape[0] * c.shape[1]; ++index)
      std::cout << static_cast<float *>(c.data)[index] << ' ';
    std::cout << '\n';
  } catch (const tilewright::Error &error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
