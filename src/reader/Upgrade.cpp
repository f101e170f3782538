#include "reader/Upgrade.h"
#include "reader/UpgradeCursor.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

namespace tw::upgrade {
namespace {

/// Old names of ops whose syntax has not changed, and their names today.
llvm::StringMap<std::string> renamedOps() {
  llvm::StringMap<std::string> names = {
      {"and", "arith.andi"},
      {"or", "arith.ori"},
      {"xor", "arith.xori"},
      {"divi_signed", "arith.divsi"},
      {"divi_unsigned", "arith.divui"},
      {"remi_signed", "arith.remsi"},
      {"remi_unsigned", "arith.remui"},
      {"ceildivi_signed", "arith.ceildivsi"},
      {"floordivi_signed", "arith.floordivsi"},
      {"shift_left", "arith.shli"},
      {"shift_right_signed", "arith.shrsi"},
      {"shift_right_unsigned", "arith.shrui"},
      {"fpext", "arith.extf"},
      {"fptrunc", "arith.truncf"},
      {"sexti", "arith.extsi"},
      {"zexti", "arith.extui"},
      {"maxf", "arith.maximumf"},
      {"minf", "arith.minimumf"},
      {"arith.maxf", "arith.maximumf"},
      {"arith.minf", "arith.minimumf"},
      {"ceilf", "math.ceil"},
      {"floorf", "math.floor"},
      {"fmaf", "math.fma"},
      {"math.abs", "math.absf"},
      {"memref_cast", "memref.cast"},
      {"global_memref", "memref.global"},
      {"get_global_memref", "memref.get_global"},
      {"tensor_cast", "tensor.cast"},
      {"extract_element", "tensor.extract"},
      {"subtensor", "tensor.extract_slice"},
      {"subtensor_insert", "tensor.insert_slice"},
      {"builtin.func", "func.func"},
      {"loop.for", "scf.for"},
      {"loop.if", "scf.if"},
      {"loop.parallel", "scf.parallel"},
      {"loop.yield", "scf.yield"},
      {"tensor.pack", "linalg.pack"},
      {"tensor.unpack", "linalg.unpack"},
      {"linalg.pad_tensor", "tensor.pad"},
      {"linalg.collapse_shape", "memref.collapse_shape"},
      {"linalg.tensor_collapse_shape", "tensor.collapse_shape"},
      {"linalg.conv_2d_input_nhwc_filter_hwcf", "linalg.conv_2d_nhwc_hwcf"},
      {"bufferization.to_memref", "bufferization.to_buffer"},
      {"transform.structured.tile_to_forall_op",
       "transform.structured.tile_using_forall"}};
  auto moved = [&](StringRef dialect, StringRef ops) {
    for (StringRef op : llvm::split(ops, ' '))
      names[op] = (dialect + "." + op).str();
  };
  moved("arith", "constant addf addi subf subi mulf muli divf remf negf cmpf "
                 "cmpi select index_cast sitofp uitofp fptosi fptoui trunci "
                 "maxsi minsi maxui minui");
  moved("math", "absf atan atan2 copysign cos exp exp2 log log2 log10 powf "
                "rsqrt sin sqrt tanh");
  moved("memref", "alloc alloca dealloc load store subview view");
  moved("cf", "assert br cond_br");
  moved("func", "func call return");
  return names;
}

/// Inside these dialects' regions, a name with no prefix is one of their ops.
bool ownsBareNames(StringRef op) {
  auto [dialect, name] = op.ltrim('"').split('.');
  return !name.empty() &&
         !llvm::is_contained({"affine", "builtin", "func", "linalg", "loop",
                              "memref", "scf", "tensor"},
                             dialect);
}

/// Drops line ends and comments, as a rule may repeat what it copies.
std::string onOneLine(StringRef text) {
  std::string line;
  for (Cursor cursor(text); !cursor.peek().empty();) {
    const char *gap = cursor.position();
    StringRef token = cursor.next();
    line.append(token.begin() != gap, ' ').append(token);
  }
  llvm::replace(line, '\n', ' ');
  return line;
}

class Upgrader {
public:
  explicit Upgrader(StringRef text)
      : text(text), cursor(text), copied(text.begin()) {}

  std::optional<std::string> run() {
    for (StringRef token; !(token = cursor.next()).empty();) {
      visit(token);
      beforePrevious = std::exchange(previous, token);
    }
    if (copied == text.begin())
      return std::nullopt;
    output.append(copied, text.end());
    return std::move(output);
  }

private:
  struct Scope {
    StringRef owner;
    bool ownsBareNames;
  };

  /// Replaces the text from `begin` to the cursor, keeping its line ends.
  void replace(const char *begin, StringRef replacement) {
    StringRef old(begin, cursor.position() - begin);
    output.append(copied, begin).append(onOneLine(replacement));
    output.append(old.count('\n'), '\n');
    copied = cursor.position();
  }

  /// Moves the cursor to where a look-ahead ended.
  void advanceTo(const Cursor &ahead) {
    cursor = Cursor(text.substr(ahead.position() - text.begin()));
  }

  bool startsLine(StringRef token) const {
    return previous.empty() ||
           StringRef(previous.end(), token.begin() - previous.end())
               .contains('\n');
  }

  void visit(StringRef token) {
    if (token == "{") {
      scopes.push_back(
          {currentOp, scopes.back().ownsBareNames || ownsBareNames(currentOp)});
    } else if (token == "}" && scopes.size() > 1) {
      currentOp = scopes.pop_back_val().owner;
    } else if (token == "=" && previous.starts_with("!")) {
      if (cursor.consume("type"))
        replace(token.begin(), "=");
      typeAliases[previous] = cursor.nearby().item();
    } else if (token == "offset" && previous == ",") {
      stridedLayout(token);
    } else if ((token == "maxf" || token == "minf") && previous == "<" &&
               (currentOp.starts_with("vector.") ||
                beforePrevious == "#vector.kind")) {
      replace(token.begin(), token == "maxf" ? "maximumf" : "minimumf");
    } else if (token.front() == '"' && cursor.peek() == "(") {
      currentOp = token;
    } else if (llvm::isAlpha(token.front())) {
      word(token);
    }
  }

  /// `memref<4xf32, offset: 0, strides: [1]>`
  void stridedLayout(StringRef token) {
    Cursor ahead = cursor.nearby();
    StringRef offset = ahead.consume(":") ? ahead.item() : "";
    if (!ahead.consume(",") || !ahead.consume("strides") || !ahead.consume(":"))
      return;
    StringRef strides = ahead.group('[');
    advanceTo(ahead);
    replace(token.begin(),
            ("strided<" + strides + ", offset: " + offset + ">").str());
  }

  /// Tells an op with no dialect from a keyword or an attribute's name.
  bool isBareOp(StringRef token, bool hasResult) const {
    StringRef next = cursor.peek();
    if (scopes.back().ownsBareNames || next.empty() || next == "=")
      return false;
    // These are still right inside a function, whose dialect they are in.
    if (token == "return" || token == "call" ||
        (token == "constant" && next.starts_with("@")))
      return false;
    if (hasResult)
      return true;
    bool mayStart = startsLine(token) || previous == "{" || previous == "}";
    if (token == "func" || token == "global_memref")
      return mayStart && (next.starts_with("@") || next.starts_with("\"") ||
                          next == "private" || next == "public");
    return mayStart && (next.starts_with("%") || next.starts_with("^"));
  }

  void word(StringRef token) {
    bool hasResult = previous == "=" && beforePrevious.starts_with("%");
    if (token == "init" && currentOp.starts_with("linalg.") &&
        previous == ")" && cursor.peek() == "(")
      return replace(token.begin(), "outs");
    if (token == "module")
      currentOp = "builtin.module";
    // Only a function's own region still takes a call with no prefix.
    StringRef owner = scopes.back().owner;
    if (token == "call" && cursor.peek().starts_with("@") &&
        (owner.starts_with("scf.") || owner.starts_with("loop.") ||
         owner.starts_with("affine.") || owner.starts_with("linalg.")))
      return replace(token.begin(), "func.call");
    if (!token.contains('.') && !isBareOp(token, hasResult))
      return;
    // A dotted name before `=` is an attribute's.
    if (cursor.peek() == "=")
      return;
    currentOp = token;
    StringRef name = token;
    name.consume_front("std.");
    if (name == "linalg.yield" && owner == "linalg.pad_tensor")
      return replace(token.begin(), "tensor.yield");
    if (!rewrite(token, name, hasResult))
      rename(token, name);
  }

  bool rewrite(StringRef token, StringRef name, bool hasResult) {
    Statement statement{name, cursor.nearby(), typeAliases,
                        "%upgraded" +
                            std::to_string(token.begin() - text.begin())};
    std::optional<std::string> replacement = rewriteSyntax(statement);
    if (!replacement)
      return false;
    advanceTo(statement.cursor);
    if (hasResult && !statement.prelude.empty() &&
        beforePrevious.begin() >= copied) {
      output.append(copied, beforePrevious.begin());
      output += onOneLine(statement.prelude) + " ";
      copied = beforePrevious.begin();
    }
    replace(token.begin(), *replacement);
    return true;
  }

  void rename(StringRef token, StringRef name) {
    auto entry = renames.find(name);
    if (entry == renames.end())
      return;
    std::string replacement = entry->second;
    // A comparison's predicate was a string.
    if (name.starts_with("cmp") && cursor.peek().starts_with("\""))
      replacement += " " + cursor.next().trim('"').str();
    replace(token.begin(), replacement);
  }

  const llvm::StringMap<std::string> renames = renamedOps();
  llvm::StringMap<StringRef> typeAliases;
  StringRef text, previous, beforePrevious, currentOp;
  SmallVector<Scope> scopes = {{"builtin.module", false}};
  Cursor cursor;
  std::string output;
  /// The text before this has gone to `output`.
  const char *copied;
};

} // namespace
} // namespace tw::upgrade

std::optional<std::string> tw::upgradeSpellings(StringRef text) {
  return upgrade::Upgrader(text).run();
}
