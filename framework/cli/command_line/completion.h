#pragma once

#include <CLI/CLI.hpp>
#include <string>

#include "tactus/app/registry.h"

namespace tactus::detail {

/// The script for "bash", "zsh" or "fish": a table of what `app` takes, and then the shell's code
/// from share/completions that looks words up in it. A row has four fields between tabs:
///
///     PLACE   a command, "tactus train"; the value of its option, "tactus train --nproc"; or its
///             argument, "tactus train 0", where "tactus report any" stands for each position
///     KIND    "command", "flag", "option" (which takes a value), "value" or "files"
///     WORD    what may be typed there
///     HELP    a line about it
std::string completion_script(const CLI::App& app, const Registry& registry,
                              const std::string& shell);

}  // namespace tactus::detail
