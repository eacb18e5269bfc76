#pragma once

#include <string>
#include <vector>

// Starting the processes of a job, and watching them.
namespace tactus::detail {

/// Runs `count` copies of this program on this machine, as one job, and returns its exit status.
/// With `through_mpi`, and a build that has MPI, mpiexec starts them.
int launch_locally(int count, std::vector<std::string> arguments, bool through_mpi);

/// Under mpiexec or srun, it forks. The child returns to do the work, and the parent stays to name
/// its rank if it is killed, which the launcher would not. Call it before any thread is started.
void fork_supervisor();

}  // namespace tactus::detail
