#include <algorithm>

#include "distributed/engines.h"
#include "distributed/mpi/mpi_job.h"

namespace tactus::detail {
namespace {

void check_addable(const at::Tensor& tensor) {
  if (tensor.scalar_type() != at::kFloat && tensor.scalar_type() != at::kDouble) {
    throw Error("processes on the CPU can add up fp32 and fp64 tensors only");
  }
}

// A queued work refers to the job's communicator and not to the group, which may go before it.
class MpiGroup final : public ProcessGroup {
 public:
  MpiGroup(const std::shared_ptr<MpiJob>& job, const std::vector<int>& members)
      : ProcessGroup(job, members), mpi_(job), communicator_(&job->communicator_of(members)) {}

  using ProcessGroup::find_local_ranks;

  std::string engine() const override { return "MPI"; }

  std::vector<std::string> gather(const std::string& bytes) override {
    std::vector<std::string> parts;
    mpi_->queue([&] { parts = communicator_->gather(bytes); })();
    return parts;
  }

  Wait sum(const at::Tensor& tensor, int receiver) override {
    check_addable(tensor);
    return mpi_->queue([=, among = communicator_] { among->sum(tensor, receiver); });
  }

  Wait broadcast(const at::Tensor& tensor, int sender) override {
    return mpi_->queue([=, among = communicator_] { among->broadcast(tensor, sender); });
  }

  Wait all_gather(const at::Tensor& all) override {
    check_rows(all);
    return mpi_->queue([=, among = communicator_] { among->all_gather(all); });
  }

  Wait reduce_scatter(const at::Tensor& own, const at::Tensor& all) override {
    check_rows(own, all);
    check_addable(all);
    return mpi_->queue([=, among = communicator_] { among->reduce_scatter(own, all); });
  }

  // NOLINTNEXTLINE(bugprone-exception-escape): without memory for a task, the job is over anyway
  void leave(int status) noexcept override {
    try {
      if (!mpi_->has_failed()) barrier();
    } catch (const std::exception&) {
      status = std::max(status, 1);
    }
    mpi_->leave(status);
  }

 private:
  std::shared_ptr<ProcessGroup> subgroup(const std::vector<int>& members) override {
    return std::make_shared<MpiGroup>(mpi_, members);
  }

  std::shared_ptr<MpiJob> mpi_;
  MpiCommunicator* communicator_;
};

#ifdef OPEN_MPI
constexpr Pmi kUsualPmi = Pmi::Pmix;
#else
constexpr Pmi kUsualPmi = Pmi::Classic;
#endif

std::shared_ptr<ProcessGroup> join_mpi() {
  const auto job = std::make_shared<MpiJob>();
  const auto group = std::make_shared<MpiGroup>(job, job->all_ranks());
  group->find_local_ranks();
  return group;
}

}  // namespace

extern "C" const MpiModule tactus_mpi = {kUsualPmi, join_mpi};

}  // namespace tactus::detail
