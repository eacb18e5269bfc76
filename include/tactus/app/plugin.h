#pragma once

#include <torch/version.h>

#include "tactus/app/interface_id.h"
#include "tactus/app/registry.h"

/// What a plugin and the program that loads it must have been built for.
#define TACTUS_BUILT_FOR "Tactus " TACTUS_INTERFACE_ID ", with LibTorch " TORCH_VERSION

/// Begins the function of a shared library that adds its components to the program's registry:
///
///     TACTUS_PLUGIN(registry) { registry.callbacks.add<Mine>("mine", "Does my job."); }
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a parameter's name
#define TACTUS_PLUGIN(registry)                                                \
  extern "C" [[gnu::visibility("default")]] const char tactus_plugin_stamp[] = \
      "tactus-plugin-for:" TACTUS_BUILT_FOR;                                   \
  extern "C" [[gnu::visibility("default")]] void tactus_plugin(::tactus::Registry& registry)
// NOLINTEND(bugprone-macro-parentheses)
