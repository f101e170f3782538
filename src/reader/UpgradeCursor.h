/// A forgiving scanner for MLIR text that the real parser would refuse.
#pragma once

#include "support/Mlir.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringRef.h"
#include <optional>
#include <string>

namespace tw::upgrade {

/// A position in the text. Copy it to look ahead. Every method that takes
/// something gives an empty string, or false, where it is not there.
class Cursor {
public:
  explicit Cursor(StringRef text) : rest(text) {}

  /// Takes a name with its sigil, a number, a string, `->` or one character.
  StringRef next();
  StringRef peek() const { return Cursor(*this).next(); }
  bool consume(StringRef token);
  /// Takes a bracketed group that starts with `open`, brackets included.
  StringRef group(char open);
  /// Takes a type, or an attribute's value.
  StringRef item();
  /// Takes items with commas between them.
  SmallVector<StringRef> items();
  const char *position() const { return rest.begin(); }
  /// A cursor that sees no further than any op's header reaches.
  Cursor nearby() const { return Cursor(rest.take_front(1 << 14)); }

private:
  StringRef rest;
};

/// The items of a bracketed group.
SmallVector<StringRef> itemsOf(StringRef group);

/// The entries of an attribute dictionary, in order.
class Attributes {
public:
  explicit Attributes(StringRef dictionary);
  /// Removes an entry and gives its value.
  std::string take(StringRef name);
  void add(StringRef name, const Twine &value);
  /// With a space in front, or empty where there are no entries.
  std::string str() const;

private:
  SmallVector<std::pair<std::string, std::string>> entries;
};

/// The parts of a ranked tensor or memref type.
struct Shape {
  bool isTensor;
  SmallVector<StringRef> extents;
  StringRef element;
};

/// The op whose name has just been scanned.
struct Statement {
  StringRef name;
  /// Just past the name. A rule moves it over what it replaces.
  Cursor cursor;
  const llvm::StringMap<StringRef> &typeAliases;
  /// Starts the names of the values that a rule introduces.
  std::string freshName;
  /// Ops that a rule wants in front of this one.
  std::string prelude;

  std::optional<Shape> shapeOf(StringRef type) const;
};

/// The text for an op whose syntax has changed, from its name to the cursor.
std::optional<std::string> rewriteSyntax(Statement &statement);

} // namespace tw::upgrade
