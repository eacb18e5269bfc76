#include "tactus/app/cli.h"

#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include <csignal>
#include <iostream>
#include <limits>

#include "cli/command_line/command_line.h"
#include "core/bucket_address.h"
#include "core/printable.h"
#include "ops/memory_budget.h"
#include "tactus/core/errors.h"
#include "tactus/core/log.h"

namespace tactus {
namespace {

using namespace detail;

constexpr int kSignalBase = 128;

void prepare_process() {
  // If standard output or error is closed, the next file would take its place and get the log.
  for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; ++descriptor) {
    if (fcntl(descriptor, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
  // Each step allocates what the last one freed. Returning it to the system in between would
  // cost a page fault for every 4 KB.
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, std::numeric_limits<int>::max());
  // It also fragments the heap less than LibTorch's.
  ops::install_counting_allocator();
  // A file size limit should fail the write, with a message, and not kill.
  std::signal(SIGXFSZ, SIG_IGN);
}

}  // namespace

int run_cli(int argc, const char* const* argv, const Registry& registry) {
  prepare_process();
  const PrintableStream out(std::cout);
  const PrintableStream errors(std::cerr);
  const auto world = std::make_shared<World>();
  int status = 0;
  std::optional<std::string> failure;
  try {
    CommandLine command_line(registry, world);
    status = command_line.run(argc, argv);
    if (!std::cout.flush() && command_line.needs_console) {
      throw Error("cannot write to standard output");
    }
  } catch (const Interrupted& interrupted) {
    status = kSignalBase + interrupted.signal();
  } catch (const InputError& error) {
    status = kWrongInput;
    failure = error.what();
  } catch (...) {
    status = kRunFailed;
    failure = message_of();
  }
  // A message may quote a flag or a line of the recipe.
  if (failure) failure = without_credentials(*failure);
  if (failure) log::write(log::Level::Error, *failure);
  world->leave(status, failure);
  return status;
}

}  // namespace tactus
