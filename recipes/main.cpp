#include <cstdlib>

#include "tactus/app/cli.h"
#include "tactus/recipes/standard_registry.h"

int main(int argc, char** argv) {
  // The bundled recipes train on the manual of the CMake that built this program.
  setenv("TACTUS_CMAKE_MANUAL", TACTUS_CMAKE_MANUAL, /*overwrite=*/0);
  return tactus::run_cli(argc, argv, tactus::standard_registry());
}
