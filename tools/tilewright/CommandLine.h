/// One subcommand's flags and help. `llvm::cl` is no use here: its options are
/// global, shared with LLVM's own, and reset by the linker that we embed.
#pragma once

#include "support/Mlir.h"
#include "llvm/ADT/StringRef.h"
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace tw {

/// A command's exit status.
enum Status { Done = 0, Failed = 1, WrongUsage = 2 };

class CommandLine {
public:
  /// Stores a flag's value. Returns what was expected where the value is wrong,
  /// and otherwise nothing.
  using Setter = std::function<std::string(StringRef value)>;

  CommandLine(StringRef command, StringRef operands, StringRef summary,
              ArrayRef<const char *> arguments)
      : command(command), operands(operands), summary(summary),
        arguments(arguments) {}

  /// `spelling` is the flag and its value's name, as in `--seed N`. An empty
  /// `help` hides the flag.
  void add(StringRef spelling, StringRef help, Setter set);
  void add(StringRef spelling, StringRef help, bool &given);
  void add(StringRef spelling, StringRef help, std::string &value);
  void add(StringRef spelling, StringRef help, uint64_t &value);
  /// A positive number.
  void add(StringRef spelling, StringRef help, double &value);
  /// A flag that may be repeated.
  void add(StringRef spelling, StringRef help,
           std::vector<std::string> &values);

  /// Takes one file, or up to `mostFiles`. Gives a status where the command
  /// should stop: after `--help`, or on wrong usage.
  std::optional<Status> parse(size_t mostFiles = 1);
  ArrayRef<std::string> files() const { return paths; }

  Status wrongUsage(const Twine &cause) const;

private:
  struct Flag {
    StringRef name, value, help;
    Setter set;
  };
  Status unknownFlag(StringRef name) const;
  void printHelp() const;

  StringRef command, operands, summary;
  ArrayRef<const char *> arguments;
  std::vector<Flag> flags;
  std::vector<std::string> paths;
};

} // namespace tw
