#include "lowest_loss.h"
#include "tactus/app/cli.h"
#include "tactus/recipes/standard_registry.h"

int main(int argc, char** argv) {
  tactus::Registry registry = tactus::standard_registry();
  registry.callbacks.add<LowestLoss>("lowest_loss", "Reports the lowest loss so far.");
  return tactus::run_cli(argc, argv, registry);
}
