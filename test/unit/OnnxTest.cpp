#include "onnx/Node.h"
#include "operators/Extents.h"
#include "support/Files.h"
#include "llvm/ADT/StringExtras.h"
#include <gtest/gtest.h>

namespace tw {
namespace {

std::string operatorTable() {
  std::map<StringRef, std::set<StringRef>> domains;
  for (StringRef name : onnx::allRules().keys()) {
    auto [domain, op] = name.split("::");
    domains[op.empty() ? "ai.onnx" : domain].insert(op.empty() ? name : op);
  }
  std::string table = "| Domain | Operators |\n|---|---|\n";
  for (const auto &[domain, names] : domains) {
    std::map<char, std::vector<StringRef>> rows;
    for (StringRef name : names)
      rows[names.size() > 100 ? name.front() : 0].push_back(name);
    for (const auto &[letter, row] : rows)
      table +=
          ("| " +
           (letter == rows.begin()->first ? "`" + domain.str() + "`" : "") +
           " | " + llvm::join(row, ", ") + " |\n");
  }
  return table;
}

/// With UPDATE_MANUAL set, this writes the table instead.
TEST(Onnx, TheManualListsTheOperators) {
  constexpr StringLiteral path = SOURCE_FOLDER "/docs/onnx.md";
  constexpr StringLiteral start = "<!-- operators -->\n",
                          end = "<!-- /operators -->";
  std::string page = cantFail(readFile(path))->getBuffer().str();
  size_t first = page.find(start) + start.size(), size = page.find(end) - first;
  if (std::getenv("UPDATE_MANUAL"))
    cantFail(writeFile(path, page.replace(first, size, operatorTable())));
  else
    EXPECT_EQ(page.substr(first, size), operatorTable());
}

TEST(Extents, DividesPolynomials) {
  Index x = Index::variable(0), y = Index::variable(1);
  EXPECT_EQ(ops::divideExactly((x + 1) * (2 * y - 3) * 6, 3 * x + 3),
            4 * y - 6);
  EXPECT_FALSE(ops::divideExactly(x * y + 1, x));
  EXPECT_FALSE(ops::divideExactly(3 * x, 2));
}

TEST(Extents, LearnsFromWhatWasAsserted) {
  ops::Extents known;
  Index n = known.declare(0, {0, Bounds::infinity}),
        m = known.declare(1, {0, Bounds::infinity});
  EXPECT_FALSE(known.provesAtMost(0, (n - 2) * (m - 1)));
  known.assumeAtMost(1, floorDiv(n, 2));
  known.assumeAtMost(1, m);
  EXPECT_TRUE(known.provesAtMost(0, (n - 2) * (m - 1)));
  known.assumeEqual(min(m, 512), m);
  EXPECT_EQ(known.resolve(min(m, 512)), m);
}

TEST(Extents, KnowsWhichExtentsMayBroadcast) {
  ops::Extents known;
  Index n = known.declare(0, {0, Bounds::infinity}),
        m = known.declare(1, {0, Bounds::infinity});
  EXPECT_TRUE(known.mayStretch(n, m));
  EXPECT_FALSE(known.mayStretch(min(n, 512), n));
  EXPECT_TRUE(known.mayStretch(ceilDiv(n, 16), 2 * ceilDiv(n, 32)));
  EXPECT_FALSE(known.mayStretch(2 * ceilDiv(n, 32), ceilDiv(n, 16)));
}

} // namespace
} // namespace tw
