#include "distributed/launcher.h"

#include <charconv>
#include <format>

namespace tactus::detail {
namespace {

std::optional<Launch> launch_in(const Variables& variables, const char* rank_variable,
                                const char* size_variable, std::optional<Pmi> pmi) {
  const std::optional<int> rank = number_in(variables, rank_variable);
  if (!rank) return {};
  if (size_variable == nullptr) return Launch{.rank = *rank, .pmi = pmi};
  return Launch{*rank, number_in(variables, size_variable), size_variable, pmi};
}

// Also for a job of one.
std::optional<Launch> innermost_mpi_launch(const Variables& variables) {
  auto open_mpi = launch_in(variables, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", Pmi::Pmix);
  auto classic = launch_in(variables, "PMI_RANK", "PMI_SIZE", Pmi::Classic);
  // A job of one may be the shell in which the other launcher was run.
  if (open_mpi && open_mpi->size != 1) return open_mpi;
  if (classic && classic->size != 1) return classic;
  // MPICH's mpiexec with -pmi-port.
  if (!variables("PMI_PORT").empty() && !classic) {
    if (auto by_port = launch_in(variables, "PMI_ID", nullptr, Pmi::Classic)) return by_port;
  }
  if (open_mpi || classic) return open_mpi ? open_mpi : classic;
  // PMIx has no variable for the size. Slurm's holds only if it is srun that speaks PMIx.
  const std::string space = variables("PMIX_NAMESPACE");
  const bool is_srun = space.empty() || space.starts_with("slurm.");
  return launch_in(variables, "PMIX_RANK", is_srun ? "SLURM_STEP_NUM_TASKS" : nullptr, Pmi::Pmix);
}

std::optional<Launch> of_several(std::optional<Launch> launch) {
  if (!launch || launch->size == 1) return {};
  if (launch->size && launch->rank >= *launch->size) {
    throw InputError(std::format("this process has the rank {}, but {} is {}", launch->rank,
                                 launch->size_variable, *launch->size));
  }
  return launch;
}

}  // namespace

std::optional<int> number_in(const Variables& variables, const char* name) {
  const std::string text = variables(name);
  if (text.empty()) return {};
  int number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error == std::errc() && *end == '\0' && number >= 0) return number;
  throw InputError(
      std::format("the environment variable {} is \"{}\"; expected a whole number", name, text));
}

std::optional<Launch> read_mpi_launch(const Variables& variables) {
  return of_several(innermost_mpi_launch(variables));
}

std::optional<Launch> read_launch(const Variables& variables) {
  // First, since torchrun may itself have been started by srun. Containers set a WORLD_SIZE of 1
  // for everything in them, so that counts only if it is torchrun's.
  const std::optional<int> size = number_in(variables, "WORLD_SIZE");
  if (size > 1 || (size && !variables("TORCHELASTIC_RUN_ID").empty())) {
    if (auto launch = launch_in(variables, "RANK", "WORLD_SIZE", {})) return of_several(launch);
  }
  if (auto launch = innermost_mpi_launch(variables)) return of_several(launch);
  const std::optional<int> tasks = number_in(variables, "SLURM_STEP_NUM_TASKS");
  if (tasks.value_or(1) <= 1) return {};
  const auto launch = launch_in(variables, "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", {});
  if (launch) return of_several(launch);
  throw InputError(
      "SLURM_STEP_NUM_TASKS says that this is one of several, but SLURM_PROCID is not set");
}

std::optional<StoreAddress> read_store_address(const Variables& variables) {
  const std::string host = variables("MASTER_ADDR");
  const int port = number_in(variables, "MASTER_PORT").value_or(0);
  if (host.empty() || port == 0) return {};
  if (port > UINT16_MAX) {
    throw InputError(std::format("MASTER_PORT is {}; expected at most {}", port, UINT16_MAX));
  }
  return StoreAddress{host, static_cast<std::uint16_t>(port),
                      variables("TORCHELASTIC_USE_AGENT_STORE") != "True"};
}

}  // namespace tactus::detail
