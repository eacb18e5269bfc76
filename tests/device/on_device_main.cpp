// `tactus` on the test device. TACTUS_DEVICE_BYTES is the device's limit.
#include <iostream>

#include "core/environment.h"
#include "device/test_device.h"
#include "tactus/app/cli.h"
#include "tactus/recipes/standard_registry.h"

// NOLINTNEXTLINE(bugprone-exception-escape)
int main(int argc, char** argv) {
  tactus::test::TestDevice device;
  const std::string limit = tactus::detail::variable_or("TACTUS_DEVICE_BYTES");
  if (!limit.empty()) device.set_limit(std::stoll(limit));
  const int status = tactus::run_cli(argc, argv, tactus::standard_registry());
  // In one piece, since the processes of a job share the stream.
  std::cerr << std::format("device peak: {} bytes\n", device.peak_bytes());
  return status;
}
