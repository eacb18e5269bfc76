// One process of a job that does nothing but use its ProcessGroup: `group_member SCENE [TIMEOUT]`,
// with the timeout in seconds. A scene throws if a result is wrong. With `--nproc N` first, it
// starts the job, through MPI if the build has it. JOINING_SECONDS is the timeout for joining.
#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <format>
#include <iostream>
#include <map>
#include <thread>

#include "core/environment.h"
#include "distributed/job_store.h"
#include "distributed/launch.h"
#include "distributed/process_group.h"
#include "distributed/world.h"
#include "tactus/core/log.h"

namespace {

using namespace std::chrono_literals;
using namespace tactus;
using namespace tactus::detail;

// They outlive World::leave(), as those of a Trainer in a static variable do.
std::vector<std::shared_ptr<ProcessGroup>> kept_groups;

void expect(bool holds, std::string_view what) {
  if (!holds) throw Error(std::format("wrong {}", what));
}

// What the process with this rank in the job gives. Sums of them depend on their order.
at::Tensor rows_from(int member, int rows, std::int64_t width, at::ScalarType type) {
  return at::arange(rows * width, at::kDouble)
      .add(member * 0.37)
      .sin()
      .to(type)
      .view({rows, width});
}

at::Tensor total_of(const ProcessGroup& group, std::int64_t width, at::ScalarType type) {
  at::Tensor total = at::zeros({group.size(), width}, type);
  for (const int member : group.members()) total += rows_from(member, group.size(), width, type);
  return total;
}

// Begins each collective, and returns what waits for them and checks them.
ProcessGroup::Wait begin_collectives(ProcessGroup& group, std::int64_t width, at::ScalarType type) {
  const int rank = group.rank();
  const auto mine = [&] { return rows_from(group.members()[rank], group.size(), width, type); };
  const at::Tensor whole = rows_from(0, group.size(), width, at::kBFloat16);
  const at::Tensor gathered = at::zeros_like(whole);
  gathered[rank].copy_(whole[rank]);
  const at::Tensor own = at::empty({width}, type);
  const at::Tensor in_place = mine();
  const at::Tensor summed = mine();
  const at::Tensor sent = mine();
  const std::vector waits = {group.all_gather(gathered), group.reduce_scatter(own, mine()),
                             group.reduce_scatter(in_place[rank], in_place),
                             group.sum(summed, ProcessGroup::kEveryone),
                             group.broadcast(sent, group.size() - 1)};
  return [=, total = total_of(group, width, type),
          last = rows_from(group.members().back(), group.size(), width, type)] {
    for (const ProcessGroup::Wait& wait : waits) wait();
    expect(gathered.equal(whole), "all_gather");
    expect(own.equal(total[rank]), "reduce_scatter");
    expect(in_place[rank].equal(total[rank]), "reduce_scatter in place");
    expect(summed.allclose(total, 1e-5, 1e-5), "sum");
    expect(sent.equal(last), "broadcast");
  };
}

void collectives(ProcessGroup& world) {
  const auto columns = world.split(world.rank() % 2);
  const auto rows = world.split(world.rank() / 3);
  expect(columns->rank() == world.rank() / 2 && rows->rank() == world.rank() % 3, "ranks");
  expect(columns->placement().local_size == columns->size(), "local size");
  const std::vector<std::string> names = columns->gather(std::string(world.rank(), 'x'));
  for (int each = 0; each < columns->size(); ++each) {
    expect(std::ssize(names[each]) == (2 * each) + (world.rank() % 2), "gather");
  }
  const auto inner = rows->split(rows->rank() == 0 ? -1 : 7);
  for (const auto& [width, type] :
       {std::pair{0, at::kFloat}, {1, at::kFloat}, {1031, at::kDouble}, {700'001, at::kFloat}}) {
    const std::vector checks = {
        begin_collectives(*columns, width, type), begin_collectives(*rows, width, type),
        begin_collectives(world, width, type), begin_collectives(*inner, width, type)};
    for (const ProcessGroup::Wait& check : checks) check();
  }
  kept_groups = {columns, rows};
}

// More than MPI has communicators.
void many_splits(ProcessGroup& world) {
  for (int turn = 0; turn < 2100; ++turn) {
    const auto group = world.split(world.rank() / 2);
    const at::Tensor count = at::ones({1});
    const ProcessGroup::Wait wait = group->sum(count, ProcessGroup::kEveryone);
    if (world.rank() == 0) kept_groups.push_back(group);
    wait();
    expect(count.item<int>() == group->size(), "sum");
  }
}

std::int64_t peak_mib() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss / 1024;
}

void large_tensors(ProcessGroup& world) {
  const at::Tensor all = at::ones({world.size(), 50'000'000 / world.size()});
  const std::int64_t before = peak_mib();
  world.reduce_scatter(all[world.rank()], all)();
  world.all_gather(all)();
  world.sum(all, ProcessGroup::kEveryone)();
  world.sum(all, 0)();
  world.broadcast(all, 0)();
  const std::int64_t growth = peak_mib() - before;
  expect(growth < 48, std::format("memory: it grew by {} MiB", growth));
  const int cube = world.size() * world.size() * world.size();
  expect(all.min().item<int>() == cube && all.max().item<int>() == cube, "sums");
}

// Rank 3 goes wrong. Rank 2 waits for it in their pair, and the others for rank 2 or each other.
void in_pairs(ProcessGroup& world, const std::function<void()>& harm) {
  const auto pair = world.split(world.rank() / 2);
  const auto across = world.split(world.rank() % 2);
  if (world.rank() == 3) harm();
  pair->barrier();
  across->barrier();
  world.barrier();
}

// As behind a GPU that waits for a collective.
void stay_stuck() {
  for (;;) pause();
}

void sabotage() { throw Error("sabotage"); }

void throw_beside_stuck(ProcessGroup& world) {
  if (world.rank() == 1) stay_stuck();
  if (world.rank() == 2) {
    // Until the others have joined.
    std::this_thread::sleep_for(1s);
    sabotage();
  }
  world.barrier();
}

void among_stuck_ranks(ProcessGroup& world, int victim, int signal) {
  if (world.rank() == victim) {
    // Until the others have joined.
    std::this_thread::sleep_for(1s);
    std::raise(signal);
  }
  stay_stuck();
}

// Rank 1 does not wait for rank 0, which leaves and takes the store with it.
void work_on_alone(ProcessGroup& world) {
  if (world.rank() == 1) std::this_thread::sleep_for(10s);
}

// As NCCL does, but with a value that has every kind of byte.
void meet_in_store(ProcessGroup& world) {
  const auto pair = world.split(world.rank() / 2);
  const auto id_of = [](const ProcessGroup& group) {
    return std::string("\0\xFF", 2) + std::to_string(group.members()[0] + group.size());
  };
  for (ProcessGroup* const group : {&world, pair.get()}) {
    const auto store = store_over(group->job(), name_of_members(group->members()));
    if (group->is_first()) store->set("0", id_of(*group));
    expect(store->clone()->get_to_str("0") == id_of(*group), "id");
    expect(store->check({"0"}) && !store->check({"0", "exception_dump"}), "check");
  }
}

void wait_for_unset_key(ProcessGroup& world) {
  if (world.rank() == 1) store_over(world.job(), "name")->get("0");
  std::this_thread::sleep_for(3s);
}

std::map<std::string, std::function<void(ProcessGroup&)>> scenes() {
  return {
      {"meet", [](ProcessGroup& world) { world.barrier(); }},
      {"collectives", collectives},
      {"many_splits", many_splits},
      {"large_tensors", large_tensors},
      {"throw_in_pair", [](ProcessGroup& world) { in_pairs(world, sabotage); }},
      {"stick_in_pair", [](ProcessGroup& world) { in_pairs(world, stay_stuck); }},
      {"throw_beside_stuck", throw_beside_stuck},
      {"die_among_stuck", [](ProcessGroup& world) { among_stuck_ranks(world, 2, SIGKILL); }},
      {"kill_first", [](ProcessGroup& world) { among_stuck_ranks(world, 0, SIGKILL); }},
      {"stop_first", [](ProcessGroup& world) { among_stuck_ranks(world, 0, SIGSTOP); }},
      {"work_on_alone", work_on_alone},
      {"meet_in_store", meet_in_store},
      {"wait_for_unset_key", wait_for_unset_key},
      {"choose_gpu",
       [](ProcessGroup& /*world*/) {
         expect(!World(World::Stay::UntilExit).choose_gpu(false), "device");
       }},
  };
}

}  // namespace

int main(int argc, char** argv) {
  World job;
  std::optional<std::string> failure;
  try {
    if (std::string_view(argv[1]) == "--nproc") {
      return launch_locally(std::stoi(argv[2]), {argv + 3, argv + argc}, /*through_mpi=*/true);
    }
    at::set_num_threads(1);
    job.join(std::chrono::seconds(std::stoi(variable_or("JOINING_SECONDS", "120"))));
    const std::shared_ptr<ProcessGroup> world = job.group();
    world->set_timeout(std::chrono::seconds(argc > 2 ? std::stoi(argv[2]) : 120));
    scenes().at(argv[1])(*world);
    std::cout << std::format("rank {} of {} through {}\n", world->rank(), world->size(),
                             world->engine())
              << std::flush;
  } catch (const std::exception& error) {
    failure = error.what();
    log::write(log::Level::Error, *failure);
  }
  job.leave(failure ? 1 : 0, failure);
  return failure ? 1 : 0;
}
