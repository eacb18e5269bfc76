#include "tactus/app/cli.h"
#include "tactus/recipes/standard_registry.h"

int main(int argc, char** argv) { return tactus::run_cli(argc, argv, tactus::standard_registry()); }
