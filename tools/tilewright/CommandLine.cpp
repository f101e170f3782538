#include "CommandLine.h"
#include "support/Diagnostics.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Format.h"
#include <cmath>

namespace tw {

void CommandLine::add(StringRef spelling, StringRef help, Setter set) {
  auto [name, value] = spelling.split(' ');
  flags.push_back({name, value, help, std::move(set)});
}

void CommandLine::add(StringRef spelling, StringRef help, bool &given) {
  add(spelling, help, [&given](StringRef) {
    given = true;
    return "";
  });
}

void CommandLine::add(StringRef spelling, StringRef help, std::string &value) {
  add(spelling, help, [&value](StringRef text) {
    value = text;
    return text.empty() ? "a name" : "";
  });
}

void CommandLine::add(StringRef spelling, StringRef help, uint64_t &value) {
  add(spelling, help, [&value](StringRef text) {
    return llvm::to_integer(text, value, 10) ? "" : "a whole number";
  });
}

void CommandLine::add(StringRef spelling, StringRef help, double &value) {
  add(spelling, help, [&value](StringRef text) {
    bool valid =
        llvm::to_float(text, value) && value > 0 && std::isfinite(value);
    return valid ? "" : "a positive number";
  });
}

void CommandLine::add(StringRef spelling, StringRef help,
                      std::vector<std::string> &values) {
  add(spelling, help, [&values](StringRef text) {
    values.push_back(text.str());
    return "";
  });
}

std::optional<Status> CommandLine::parse(size_t mostFiles) {
  bool onlyFiles = false;
  for (size_t at = 0; at < arguments.size(); ++at) {
    StringRef argument = arguments[at];
    if (onlyFiles || argument == "-" || !argument.starts_with("-")) {
      paths.push_back(argument.str());
      continue;
    }
    if ((onlyFiles = argument == "--"))
      continue;
    if (argument == "--help" || argument == "-h") {
      printHelp();
      return Done;
    }

    auto [name, value] = argument.split('=');
    auto flag = llvm::find_if(
        flags, [&](const Flag &each) { return each.name == name; });
    if (flag == flags.end())
      return unknownFlag(name);
    if (flag->value.empty() && name != argument)
      return wrongUsage(name + " takes no value");
    if (!flag->value.empty() && name == argument) {
      if (++at == arguments.size())
        return wrongUsage(name + " needs a value: " + flag->value);
      value = arguments[at];
    }
    if (std::string expected = flag->set(value); !expected.empty())
      return wrongUsage(name + " takes " + expected + ", not '" + value + "'");
  }
  if (paths.empty())
    return wrongUsage("no program is named; give a file, or - for standard "
                      "input");
  if (paths.size() > mostFiles)
    return wrongUsage("unexpected argument '" + paths[mostFiles] + "'");
  return std::nullopt;
}

Status CommandLine::wrongUsage(const Twine &cause) const {
  llvm::errs() << "tilewright: error: " << printable(cause.str())
               << "\nnote: see 'tilewright " << command << " --help'\n";
  return WrongUsage;
}

Status CommandLine::unknownFlag(StringRef name) const {
  std::string cause = ("'" + command + "' has no option '" + name + "'").str();
  for (const Flag &flag : flags)
    if (name.size() > 3 && !flag.help.empty() &&
        name.edit_distance(flag.name) <= 2)
      return wrongUsage(cause + "; did you mean " + flag.name + "?");
  return wrongUsage(cause);
}

void CommandLine::printHelp() const {
  llvm::outs() << "usage: tilewright " << command << ' ' << operands
               << " [options]\n\n"
               << summary
               << "\nA program is MLIR text or bytecode, or an ONNX model; - "
                  "is standard input.\n\noptions:\n";
  for (const Flag &flag : flags)
    if (!flag.help.empty())
      llvm::outs() << "  "
                   << llvm::left_justify((flag.name + " " + flag.value).str(),
                                         18)
                   << ' ' << flag.help << '\n';
}

} // namespace tw
