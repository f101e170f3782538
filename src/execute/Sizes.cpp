#include "execute/Sizes.h"
#include "execute/Executable.h"
#include "support/Diagnostics.h"
#include "llvm/ADT/StringExtras.h"

namespace tw {
namespace {

constexpr Bounds anyExtent{0, Bounds::infinity};

struct Item {
  std::optional<StringRef> name;
  StringRef text;
  std::vector<Bounds> extents;
};

std::optional<std::vector<Item>> parse(StringRef list) {
  std::vector<Item> items;
  for (StringRef text : llvm::split(list, ',')) {
    Item &item = items.emplace_back();
    size_t equals = text.rfind('=');
    if (equals != StringRef::npos)
      item.name = text.take_front(equals);
    item.text = text.substr(equals + 1);
    for (StringRef extent : llvm::split(item.text, 'x')) {
      Bounds &range = item.extents.emplace_back(anyExtent);
      auto [low, high] = extent.split("..");
      if (extent != "?" &&
          (!llvm::to_integer(low, range.low, 10) ||
           !llvm::to_integer(low == extent ? low : high, range.high, 10) ||
           range.low < 0 || range.low > range.high))
        return std::nullopt;
    }
  }
  return items;
}

class Resolver {
public:
  explicit Resolver(const Signature &signature) : signature(signature) {
    for (const ValueType &type : signature.arguments) {
      std::vector<Bounds> &shape = ranges.emplace_back();
      for (int64_t extent : type.shape)
        shape.push_back(extent == ValueType::dynamic ? anyExtent
                                                     : Bounds{extent, extent});
    }
  }

  llvm::Error applyNamed(const Item &item) {
    bool isUsed = false;
    for (auto [type, shape] : llvm::zip_equal(signature.arguments, ranges))
      for (auto [range, called] : llvm::zip(shape, type.extentNames))
        if (!called.empty() && called == item.name &&
            item.extents.size() == 1) {
          range = item.extents[0];
          isUsed = true;
        }
    if (isUsed)
      return llvm::Error::success();
    size_t argument =
        llvm::find_if(signature.arguments,
                      [&](const ValueType &type) {
                        return !type.name.empty() && type.name == item.name;
                      }) -
        signature.arguments.begin();
    if (argument < ranges.size() ||
        (llvm::to_integer(*item.name, argument, 10) &&
         argument < ranges.size()))
      return apply(item, argument);
    return makeError("--shape names '" + printable(*item.name) +
                     "', which is no input or extent of " +
                     listArguments(signature));
  }

  llvm::Error applyToNext(const Item &item) {
    while (next < ranges.size() && !llvm::is_contained(ranges[next], anyExtent))
      ++next;
    if (next == ranges.size())
      return makeError("no dynamic argument of '" + signature.entry +
                       "' is left for --shape " + item.text);
    return apply(item, next++);
  }

  ShapeRanges ranges;

private:
  llvm::Error apply(const Item &item, size_t argument) {
    const ValueType &type = signature.arguments[argument];
    bool fits = type.shape.size() == item.extents.size();
    for (auto [declared, given, range] :
         llvm::zip(type.shape, item.extents, ranges[argument]))
      if (declared != ValueType::dynamic)
        fits &= given.low <= declared && declared <= given.high;
      else if (given != anyExtent)
        range = given;
    return fits ? llvm::Error::success()
                : makeError(describeArgument(signature, argument) +
                            ", but --shape gives it " + item.text);
  }

  const Signature &signature;
  size_t next = 0;
};

} // namespace

bool isListOfSizes(StringRef text) { return parse(text).has_value(); }

llvm::Expected<ShapeRanges> resolveSizes(StringRef text,
                                         const Signature &signature) {
  Resolver resolver(signature);
  std::optional<std::vector<Item>> items =
      text.empty() ? std::vector<Item>() : parse(text);
  if (!items)
    return makeError("'" + printable(text) +
                     "' is no list of shapes such as 8x128 or 1x1..512");
  for (const Item &item : *items)
    if (llvm::Error error =
            item.name ? resolver.applyNamed(item) : llvm::Error::success())
      return error;
  llvm::erase_if(*items, [](const Item &item) { return item.name; });
  if (items->size() == 1 && items->front().extents.size() == 1) {
    ShapeRanges before = resolver.ranges;
    for (std::vector<Bounds> &shape : resolver.ranges)
      llvm::replace(shape, anyExtent, items->front().extents[0]);
    if (before != resolver.ranges)
      items->clear();
  }
  for (const Item &item : *items)
    if (llvm::Error error = resolver.applyToNext(item))
      return error;
  return std::move(resolver.ranges);
}

} // namespace tw
