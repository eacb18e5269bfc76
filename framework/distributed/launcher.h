#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "distributed/engines.h"

// What a launcher's environment variables say about this process.
namespace tactus::detail {

/// Gives a variable's value, which is empty if it is not set.
using Variables = std::function<std::string(const char* name)>;

/// Empty if it is not set. Anything but a whole number is an InputError.
std::optional<int> number_in(const Variables& variables, const char* name);

/// This process's place in a job of several.
struct Launch {
  int rank = 0;
  /// Not every launcher says.
  std::optional<int> size;
  /// The variable that gave the size.
  std::string size_variable;
  /// How the launcher would start MPI, if it can.
  std::optional<Pmi> pmi;
};

/// What mpiexec, or srun with one of its MPI plugins, has started. Empty for a job of one.
std::optional<Launch> read_mpi_launch(const Variables& variables);
/// The same for any launcher. One may run inside another, and then the inner one decides.
std::optional<Launch> read_launch(const Variables& variables);
/// Empty unless MASTER_ADDR and MASTER_PORT are set.
std::optional<StoreAddress> read_store_address(const Variables& variables);

}  // namespace tactus::detail
