#pragma once

namespace tactus {

struct Registry;

/// The whole `tactus` program, over the components of a registry. It returns the exit status: 0
/// when done, 2 for a wrong recipe, flag or input file, 1 if the run failed, and 128 + the signal
/// after one.
int run_cli(int argc, const char* const* argv, const Registry& registry);

}  // namespace tactus
