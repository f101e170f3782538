/// The subcommands. Each declares its flags, parses them and does its job.
/// Main.cpp lists them.
#pragma once

#include "CommandLine.h"

namespace tw {

Status runCommand(CommandLine &line);
Status compileCommand(CommandLine &line);
Status benchCommand(CommandLine &line);
Status checkCommand(CommandLine &line);
Status explainCommand(CommandLine &line);
Status tuneCommand(CommandLine &line);

/// What Python and C++ start in order to compile.
Status compileForParent();

} // namespace tw
