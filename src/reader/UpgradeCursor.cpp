#include "reader/UpgradeCursor.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

namespace tw::upgrade {
namespace {

bool isNameCharacter(char c) {
  return llvm::isAlnum(c) || c == '_' || c == '.' || c == '$';
}

/// Searches with memchr, since one string may hold all of a model's weights.
size_t stringLength(StringRef text) {
  for (size_t quote = 0; (quote = text.find('"', quote + 1)) != text.npos;) {
    size_t escapes = quote - 1 - text.find_last_not_of('\\', quote);
    if (escapes % 2 == 0)
      return quote + 1;
  }
  return text.size();
}

size_t tokenLength(StringRef text) {
  char first = text.front();
  if (first == '"')
    return stringLength(text);
  if (text.starts_with("->"))
    return 2;
  bool isValue = first == '%' || first == '^';
  if (!isValue && !isNameCharacter(first) && !StringRef("@#!").contains(first))
    return 1;
  size_t length = 1;
  while (length < text.size() &&
         (isNameCharacter(text[length]) ||
          (isValue && (text[length] == '#' || text[length] == '-'))))
    ++length;
  return length;
}

StringRef between(const char *begin, const char *end) {
  return {begin, size_t(end - begin)};
}

} // namespace

StringRef Cursor::next() {
  while ((rest = rest.drop_while(llvm::isSpace)).starts_with("//"))
    rest = rest.substr(rest.find('\n'));
  StringRef token = rest.take_front(rest.empty() ? 0 : tokenLength(rest));
  rest = rest.drop_front(token.size());
  return token;
}

bool Cursor::consume(StringRef token) {
  if (peek() != token)
    return false;
  next();
  return true;
}

StringRef Cursor::group(char open) {
  Cursor ahead = *this;
  StringRef first = ahead.next();
  if (first != StringRef(&open, 1))
    return {};
  for (int depth = 1; depth > 0;) {
    StringRef token = ahead.next();
    if (token.empty())
      return {};
    depth += StringRef("([{<").contains(token.front()) -
             StringRef(")]}>").contains(token.front());
  }
  *this = ahead;
  return between(first.begin(), position());
}

StringRef Cursor::item() {
  StringRef first = peek();
  if (first.empty() || StringRef(",)]}>").contains(first.front()))
    return {};
  if (StringRef("([{").contains(first.front()))
    return group(first.front());
  consume("-");
  next();
  group('<');
  return between(first.begin(), position());
}

SmallVector<StringRef> Cursor::items() {
  SmallVector<StringRef> result;
  do {
    if (StringRef text = item(); !text.empty())
      result.push_back(text);
  } while (consume(","));
  return result;
}

SmallVector<StringRef> itemsOf(StringRef group) {
  return Cursor(group.substr(1)).items();
}

Attributes::Attributes(StringRef dictionary) {
  Cursor cursor(dictionary.substr(1));
  do {
    StringRef name = cursor.item(), value;
    if (cursor.consume("=")) {
      value = cursor.item();
      if (!value.empty() && cursor.consume(":") && !cursor.item().empty())
        value = between(value.begin(), cursor.position());
    }
    if (!name.empty())
      add(name, value);
  } while (cursor.consume(","));
}

std::string Attributes::take(StringRef name) {
  for (auto &[key, value] : entries)
    if (key == name) {
      key.clear();
      return value;
    }
  return {};
}

void Attributes::add(StringRef name, const Twine &value) {
  entries.emplace_back(name, value.str());
}

std::string Attributes::str() const {
  std::string text;
  for (const auto &[name, value] : entries)
    if (!name.empty())
      text += (text.empty() ? " {" : ", ") + name +
              (value.empty() ? "" : " = " + value);
  return text.empty() ? text : text + "}";
}

std::optional<Shape> Statement::shapeOf(StringRef type) const {
  if (auto alias = typeAliases.find(type); alias != typeAliases.end())
    type = alias->second;
  Shape shape{type.consume_front("tensor<")};
  if (!shape.isTensor && !type.consume_front("memref<"))
    return std::nullopt;
  while ((type = type.ltrim()).starts_with("?") ||
         (!type.empty() && llvm::isDigit(type.front()))) {
    auto [extent, others] = type.split('x');
    shape.extents.push_back(extent.trim());
    type = others;
  }
  shape.element = Cursor(type).item();
  return shape;
}

} // namespace tw::upgrade
