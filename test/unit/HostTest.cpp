#include "compile/Cache.h"
#include "reader/Npy.h"
#include "support/Crash.h"
#include "support/Files.h"
#include "support/Limits.h"
#include "llvm/Support/FileSystem.h"
#include <filesystem>
#include <gtest/gtest.h>

namespace tw {
namespace {

using namespace std::string_literals;

std::string npy(char version, const std::string &type, bool fortran,
                const std::string &shape, const std::string &data) {
  std::string header = "{'descr': '" + type +
                       "', 'fortran_order': " + (fortran ? "True" : "False") +
                       ", 'shape': (" + shape + "), }\n";
  return "\x93NUMPY"s + version + '\0' + char(header.size()) +
         std::string(version == 1 ? 1 : 3, '\0') + header + data;
}

std::vector<double> valuesOf(const Array &array) {
  std::vector<double> values;
  for (int64_t index = 0; index < array.size(); ++index)
    values.push_back(array.real(index));
  return values;
}

std::string refusal(StringRef bytes) {
  return toString(parseNpy(bytes).takeError());
}

TEST(Npy, ReadsEveryVersionAndOrder) {
  std::vector<double> wanted = {1, 2, 3, 4, 5, -256};
  for (char version : {1, 2, 3}) {
    Array plain = cantFail(parseNpy(
        npy(version, "<i2", false, "2, 3", "\1\0\2\0\3\0\4\0\5\0\0\xff"s)));
    Array turned = cantFail(parseNpy(
        npy(version, ">i2", true, "2L, 3L", "\0\1\0\4\0\2\0\5\0\3\xff\0"s)));
    EXPECT_EQ(valuesOf(plain), wanted);
    EXPECT_EQ(valuesOf(turned), wanted);
    EXPECT_EQ(formatShape(turned.shape()), "2x3");
  }
  EXPECT_EQ(cantFail(parseNpy(npy(1, ">f2", false, "", "\x3e\0"s))).real(0),
            1.5);
  EXPECT_EQ(cantFail(parseNpy(npy(1, "<V2", false, "", "\xc0\x3f"))).real(0),
            1.5);
}

TEST(Npy, RefusesWhatIsNotAWholeArray) {
  std::string whole = npy(1, "<f4", false, "2,", "12345678");
  for (size_t size = 0; size < whole.size(); ++size)
    EXPECT_NE(refusal(whole.substr(0, size)), "") << size;
  auto says = [](StringRef bytes, StringRef cause) {
    return StringRef(refusal(bytes)).contains(cause);
  };
  EXPECT_TRUE(says(npy(1, "|O", false, "1,", "12345678"), "Python objects"));
  EXPECT_TRUE(says(npy(1, "<c8", false, "1,", "12345678"), "'<c8'"));
  EXPECT_TRUE(
      says(npy(1, "<f4", false, "4294967296, 4294967296", ""), "overflows"));
  EXPECT_TRUE(says(npy(1, "<f4", false, "3000000, 3000000", ""), "cut off"));
}

TEST(Array, ConvertsOnlyWhatFits) {
  auto converted = [](StringRef from, double value,
                      StringRef to) -> std::string {
    Array array = cantFail(Array::allocate(Element::named(from), {}));
    if (array.element().isFloat())
      array.setReal(0, value);
    else
      array.setInteger(0, int64_t(value));
    auto result = llvm::expectedToOptional(convert(array, Element::named(to)));
    return result ? result->formatElement(0) : "refused";
  };
  EXPECT_EQ(converted("f64", 0.1, "f16"), "0.09997559");
  EXPECT_EQ(converted("f64", -INFINITY, "f32"), "-inf");
  EXPECT_EQ(converted("f64", 1e300, "f32"), "refused");
  EXPECT_EQ(converted("i64", -128, "i8"), "-128");
  EXPECT_EQ(converted("i64", 128, "i8"), "refused");
  EXPECT_EQ(converted("i64", -1, "ui64"), "refused");
  EXPECT_EQ(converted("i64", 2, "i1"), "refused");
  EXPECT_EQ(converted("ui8", 255, "i8"), "-1");
  EXPECT_EQ(converted("f64", 3, "i32"), "3");
  EXPECT_EQ(converted("f64", 3.5, "i32"), "refused");
  EXPECT_EQ(converted("f64", NAN, "i64"), "refused");
}

TEST(Limits, SizesDoNotOverflow) {
  EXPECT_EQ(checkedProduct({3, 0, 5}, 4), 0);
  EXPECT_EQ(checkedProduct({1ll << 31, 1ll << 31}, 4), std::nullopt);
  EXPECT_EQ(checkedProduct({-1, -1}), std::nullopt);
}

struct InFolder : testing::Test {
  InFolder() {
    EXPECT_FALSE(
        llvm::sys::fs::createUniqueDirectory("tilewright-test", folder));
  }
  ~InFolder() override { (void)llvm::sys::fs::remove_directories(folder); }
  std::vector<std::filesystem::path> files() {
    return {std::filesystem::directory_iterator(folder.c_str()), {}};
  }
  SmallString<64> folder;
};

TEST_F(InFolder, OutputsAppearTogetherOrNotAtAll) {
  std::string path = (folder + "/a").str();
  cantFail(writeFile(path, "old"));
  {
    OutputFiles outputs;
    cantFail(outputs.add(path, StringRef("new")));
    cantFail(outputs.add("/dev/full", StringRef("more")));
    EXPECT_TRUE(errorToBool(outputs.commit()));
  }
  EXPECT_EQ(cantFail(readFile(path))->getBuffer(), "old");
  EXPECT_EQ(files().size(), 1u);
}

TEST_F(InFolder, TheCacheDropsWhatWasUsedLongestAgo) {
  Cache cache(folder.c_str(), 25000);
  std::string image(10000, 'x');
  Compiled entry{{"f", {{ValueType::Kind::Buffer, "f32", {-1, 2}}}, {}},
                 {"code", SharedBytes().slice(image)}};
  entry.warnings = "a warning\n";
  cache.store("a", entry);
  cache.store("b", entry);
  for (const std::filesystem::path &file : files())
    last_write_time(file, last_write_time(file) - std::chrono::hours(1));
  std::optional<Compiled> found = cache.find("a");
  ASSERT_TRUE(found);
  EXPECT_EQ(found->image.code, "code");
  EXPECT_EQ(found->image.weights.view, image);
  EXPECT_EQ(found->warnings, entry.warnings);
  EXPECT_EQ(found->signature.arguments, entry.signature.arguments);
  cache.store("c", entry);
  EXPECT_TRUE(cache.find("a") && !cache.find("b") && cache.find("c"));

  for (const std::filesystem::path &file : files())
    resize_file(file, 9000);
  EXPECT_FALSE(cache.find("a"));
}

[[gnu::noinline]] int recurse(volatile int *depth) {
  volatile int next = *depth + 1;
  return next ? recurse(&next) + next : 0;
}

TEST_F(InFolder, ACrashBecomesAnErrorAndAReproducer) {
  auto crash = [&](function_ref<int()> body) {
    setenv("TMPDIR", folder.c_str(), /*overwrite=*/true);
    runGuarded({"tool", "run"}, [&] {
      keepForReproducer("in.mlir", "the program");
      return body();
    });
  };
  volatile int depth = 0;
  EXPECT_EXIT(crash([&] { return recurse(&depth); }),
              testing::ExitedWithCode(1),
              "in.mlir: error: internal error.*a reproducer is in");
  ASSERT_EQ(files().size(), 1u);
  EXPECT_EQ(
      cantFail(readFile((files()[0] / "1-in.mlir").string()))->getBuffer(),
      "the program");
  EXPECT_EXIT(crash([]() -> int { llvm::report_fatal_error("cannot select"); }),
              testing::ExitedWithCode(1), "internal error: cannot select");
}

} // namespace
} // namespace tw
