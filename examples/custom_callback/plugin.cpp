#include "tactus/app/plugin.h"

#include "lowest_loss.h"

TACTUS_PLUGIN(registry) {
  registry.callbacks.add<LowestLoss>("lowest_loss", "Reports the lowest loss so far.");
}
