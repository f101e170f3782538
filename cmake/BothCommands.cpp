// The published wheel's one executable, which is either command by the name
// that it is started under. Two would each hold all of LLVM.
#include <string_view>

int tilewrightMain(int count, const char **values);
int tilewrightOptMain(int count, char **values);

int main(int count, char **values) {
  return count && std::string_view(values[0]).ends_with("tilewright-opt")
             ? tilewrightOptMain(count, values)
             : tilewrightMain(count, const_cast<const char **>(values));
}
