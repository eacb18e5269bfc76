#if TACTUS_CUDA

#include <ATen/cuda/CUDAContextLight.h>
#include <ATen/ops/zeros.h>

#include <format>
#include <map>
#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>

#include "distributed/engines.h"
#include "distributed/job_store.h"

namespace tactus::detail {
namespace {

// The job's communicators. Each takes GPU memory and must be ended by all its processes together,
// so there is one for each set of processes, and it lasts as long as the job.
class NcclCommunicators {
 public:
  explicit NcclCommunicators(std::chrono::nanoseconds timeout) : timeout_(timeout) {}

  /// The first call for a set of processes is collective.
  c10d::Backend& of(ProcessGroup& host) {
    const auto found = by_members_.find(host.members());
    if (found != by_members_.end()) return *found->second;
    return *by_members_.emplace(host.members(), connect(host)).first->second;
  }

  void end(bool has_failed) noexcept {
    if (std::exchange(has_ended_, true)) return;
    for (const auto& [members, nccl] : by_members_) {
      try {
        has_failed ? nccl->abort() : nccl->shutdown();
      } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the job is ending anyway
      }
    }
  }

 private:
  c10::intrusive_ptr<c10d::Backend> connect(ProcessGroup& host) const {
    const auto options = c10d::ProcessGroupNCCL::Options::create(/*is_high_priority_stream=*/true);
    // Later than the host's and the FailureWatch, whose messages name the rank.
    options->timeout = std::chrono::duration_cast<std::chrono::milliseconds>(
        timeout_ + (2 * ProcessGroup::kGrace));
    options->global_ranks_in_group.assign(host.members().begin(), host.members().end());
    c10::intrusive_ptr<c10d::Backend> nccl = c10::make_intrusive<c10d::ProcessGroupNCCL>(
        store_over(host.job(), name_of_members(host.members())), host.rank(), host.size(), options);
    // NCCL takes memory when it first uses each of its methods. Later the GPU may be full.
    for (const std::int64_t elements : {1, 1 << 14, 1 << 23}) {
      at::Tensor all =
          at::zeros({host.size(), (elements + host.size() - 1) / host.size()}, at::kCUDA);
      at::Tensor own = all[host.rank()];
      std::vector<at::Tensor> tensors = {all};
      nccl->allreduce(tensors)->wait();
      nccl->reduce(tensors)->wait();
      nccl->broadcast(tensors)->wait();
      nccl->_allgather_base(all, own)->wait();
      nccl->_reduce_scatter_base(own, all)->wait();
    }
    return nccl;
  }

  std::chrono::nanoseconds timeout_;
  std::map<std::vector<int>, c10::intrusive_ptr<c10d::Backend>> by_members_;
  bool has_ended_ = false;
};

class NcclGroup final : public ProcessGroup {
 public:
  NcclGroup(std::shared_ptr<ProcessGroup> host, std::shared_ptr<NcclCommunicators> communicators)
      : ProcessGroup(host->job(), host->members()),
        host_(std::move(host)),
        communicators_(std::move(communicators)),
        nccl_(&communicators_->of(*host_)) {
    placement_ = host_->placement();
  }

  std::string engine() const override { return "NCCL"; }

  std::shared_ptr<ProcessGroup> split(int color) override {
    std::shared_ptr<ProcessGroup> host = host_->split(color);
    if (host->size() == 1) return host;
    return std::make_shared<NcclGroup>(std::move(host), communicators_);
  }

  std::vector<std::string> gather(const std::string& bytes) override {
    return host_->gather(bytes);
  }

  Wait sum(const at::Tensor& tensor, int receiver) override {
    if (tensor.is_cpu()) return host_->sum(tensor, receiver);
    std::vector<at::Tensor> tensors = {tensor};
    c10d::ReduceOptions to_one;
    to_one.rootRank = receiver;
    return waiting_for(receiver == kEveryone ? nccl_->allreduce(tensors)
                                             : nccl_->reduce(tensors, to_one));
  }

  Wait broadcast(const at::Tensor& tensor, int sender) override {
    if (tensor.is_cpu()) return host_->broadcast(tensor, sender);
    std::vector<at::Tensor> tensors = {tensor};
    c10d::BroadcastOptions from_one;
    from_one.rootRank = sender;
    return waiting_for(nccl_->broadcast(tensors, from_one));
  }

  Wait all_gather(const at::Tensor& all) override {
    if (all.is_cpu()) return host_->all_gather(all);
    check_rows(all);
    if (all.numel() == 0) return [] {};
    // As bytes, since NCCL lacks some of LibTorch's types.
    at::Tensor bytes = all.variable_data().view(-1).view(at::kByte).view({size(), -1});
    at::Tensor own = bytes[rank()];
    return waiting_for(nccl_->_allgather_base(bytes, own));
  }

  Wait reduce_scatter(const at::Tensor& own, const at::Tensor& all) override {
    if (all.is_cpu()) return host_->reduce_scatter(own, all);
    check_rows(own, all);
    if (all.numel() == 0) return [] {};
    at::Tensor output = own;
    at::Tensor input = all;
    return waiting_for(nccl_->_reduce_scatter_base(output, input));
  }

  // Without the abort, whatever next waits for the GPU would wait for a collective that never ends.
  void announce_failure(const std::string& message) noexcept override {
    host_->announce_failure(message);
    communicators_->end(/*has_failed=*/true);
  }

  void leave(int status) noexcept override {
    communicators_->end(job()->has_failed());
    host_->leave(status);
  }

 private:
  static Wait waiting_for(c10::intrusive_ptr<c10d::Work> work) {
    return [work = std::move(work)] { work->wait(); };
  }

  std::shared_ptr<ProcessGroup> host_;
  std::shared_ptr<NcclCommunicators> communicators_;
  c10d::Backend* nccl_;
};

}  // namespace

std::vector<std::string> gpu_uuids() {
  std::vector<std::string> uuids;
  for (c10::DeviceIndex index = 0; index < c10::cuda::device_count(); ++index) {
    // As nvidia-smi shows it.
    std::string& text = uuids.emplace_back("GPU");
    const cudaUUID_t& uuid = at::cuda::getDeviceProperties(index)->uuid;
    for (int i = 0; i < std::ssize(uuid.bytes); ++i) {
      const bool begins_part = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
      text +=
          std::format("{}{:02x}", begins_part ? "-" : "", static_cast<std::uint8_t>(uuid.bytes[i]));
    }
  }
  return uuids;
}

std::shared_ptr<ProcessGroup> with_nccl(std::shared_ptr<ProcessGroup> host,
                                        std::chrono::nanoseconds timeout) {
  return std::make_shared<NcclGroup>(std::move(host), std::make_shared<NcclCommunicators>(timeout));
}

}  // namespace tactus::detail

#endif
