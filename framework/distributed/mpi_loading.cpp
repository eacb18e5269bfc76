#include <array>
#include <csignal>

#include "core/shared_library.h"
#include "distributed/engines.h"

namespace tactus::detail {

const MpiModule& load_mpi() {
  // MPI's transport takes SIGHUP and others as it loads, which are the program's to deal with.
  std::array<struct sigaction, NSIG> actions{};
  for (int signal = 1; signal < NSIG; ++signal) sigaction(signal, nullptr, &actions[signal]);
  // Open MPI's own plugins expect to find its symbols.
  const SharedLibrary library = SharedLibrary::module("mpi", SharedLibrary::Symbols::Global);
  for (int signal = 1; signal < NSIG; ++signal) sigaction(signal, &actions[signal], nullptr);
  return *library.find<const MpiModule>("tactus_mpi");
}

}  // namespace tactus::detail
