#include "core/shared_library.h"
#include "distributed/engines.h"

namespace tactus::detail {

const MpiModule& load_mpi() {
  // Open MPI's own plugins expect to find its symbols.
  return *SharedLibrary::module("mpi", SharedLibrary::Symbols::Global)
              .find<const MpiModule>("tactus_mpi");
}

}  // namespace tactus::detail
