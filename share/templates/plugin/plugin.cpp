#include "tactus/app/plugin.h"

#include "callback.h"

// Recipes know the callback by this name. The registry also takes algorithms, optimizers and tasks.
TACTUS_PLUGIN(registry) {
  registry.callbacks.add<MyPluginCallback>("my_plugin", "Counts the steps whose loss jumps.");
}
