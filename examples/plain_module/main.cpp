#include "classifier.h"
#include "spirals.h"
#include "tactus/app/cli.h"
#include "tactus/recipes/standard_registry.h"

int main(int argc, char** argv) {
  tactus::Registry registry = tactus::standard_registry();
  registry.models.add<Classifier>("classifier", "A perceptron with two hidden layers.");
  registry.datasets.add<Spirals>("spirals", "Points on interleaved spirals.");
  return tactus::run_cli(argc, argv, registry);
}
