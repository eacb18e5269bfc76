#include "core/control_groups.h"

#include "support/workspace.h"

namespace tactus::test {

TEST_CASE_METHOD(Workspace,
                 "the memory limit is the lowest on the way to the process's control group") {
  const auto limit_with = [](const char* membership) {
    write("cgroup", membership);
    return detail::control_group_memory("cgroup", "fs");
  };
  write("fs/slurm/job_7/memory.max", "4000\n");
  write("fs/slurm/job_7/step_0/memory.max", "max\n");
  write("fs/slurm/job_8/memory.max", "10\n");
  write("fs/user.slice/memory.high", "3000\n");
  write("fs/memory/memory.limit_in_bytes", "9000\n");
  write("fs/memory/slurm/memory.limit_in_bytes", "2000\n");
  CHECK(limit_with("0::/slurm/job_7/step_0\n") == 4000);
  CHECK(limit_with("0::/user.slice/a:b.scope\n") == 3000);
  CHECK(limit_with("5:cpu:/other\n4:memory:/slurm/job_7\n0::/\n") == 2000);
  // A container has its own group mounted as the root.
  CHECK(limit_with("4:memory:/docker/abc\n") == 9000);
  CHECK_FALSE(limit_with("0::/\n").has_value());
}

}  // namespace tactus::test
