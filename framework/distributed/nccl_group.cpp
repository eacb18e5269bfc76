#if TACTUS_CUDA

#include <ATen/ops/zeros.h>

#include <cstdlib>
#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>

#include "tactus/distributed/engines.h"

namespace tactus::detail {
namespace {

// NCCL's processes find each other through a store, which rank 0 serves on any free port.
c10::intrusive_ptr<c10d::Store> meeting_point(ProcessGroup& host) {
  const char* const named = std::getenv("MASTER_ADDR");
  const bool is_one_machine = host.placement().local_size == host.size();
  const std::string address = host.from_first(named != nullptr ? named
                                              : is_one_machine ? "127.0.0.1"
                                                               : host_name());
  c10::intrusive_ptr<c10d::TCPStore> store;
  if (host.is_first()) {
    store = c10::make_intrusive<c10d::TCPStore>(
        address, c10d::TCPStoreOptions{.port = 0, .isServer = true, .waitWorkers = false});
  }
  const auto port = static_cast<std::uint16_t>(
      std::stoi(host.from_first(store ? std::to_string(store->getPort()) : "")));
  if (store) return store;
  return c10::make_intrusive<c10d::TCPStore>(
      address, c10d::TCPStoreOptions{.port = port, .waitWorkers = false});
}

class NcclGroup final : public ProcessGroup {
 public:
  NcclGroup(std::shared_ptr<ProcessGroup> host, std::chrono::nanoseconds timeout)
      : host_(std::move(host)) {
    placement_ = host_->placement();
    const auto options = c10d::ProcessGroupNCCL::Options::create(/*is_high_priority_stream=*/true);
    // Later than the host's, whose message names the rank.
    options->timeout = std::chrono::duration_cast<std::chrono::milliseconds>(timeout + kGrace);
    nccl_ =
        c10::make_intrusive<c10d::ProcessGroupNCCL>(meeting_point(*host_), rank(), size(), options);
    // NCCL takes memory when it first uses each of its methods. Later the GPU may be full.
    for (const std::int64_t elements : {1, 1 << 14, 1 << 23}) {
      const at::Tensor probe = at::zeros({elements}, at::kCUDA);
      sum(probe, kEveryone)();
      sum(probe, 0)();
      broadcast(probe, 0)();
    }
  }

  std::string engine() const override { return "NCCL"; }
  void set_timeout(std::chrono::nanoseconds timeout) override { host_->set_timeout(timeout); }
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

  void announce_failure(const std::string& message) noexcept override {
    has_failed_ = true;
    host_->announce_failure(message);
  }

  void leave(int status) noexcept override {
    try {
      if (has_failed_) {
        nccl_->abort();
      } else {
        nccl_->shutdown();
      }
    } catch (const std::exception&) {  // the job is ending anyway
    }
    host_->leave(status);
  }

 private:
  static Wait waiting_for(c10::intrusive_ptr<c10d::Work> work) {
    return [work = std::move(work)] { work->wait(); };
  }

  std::shared_ptr<ProcessGroup> host_;
  c10::intrusive_ptr<c10d::ProcessGroupNCCL> nccl_;
  bool has_failed_ = false;
};

}  // namespace

std::shared_ptr<ProcessGroup> with_nccl(std::shared_ptr<ProcessGroup> host,
                                        std::chrono::nanoseconds timeout) {
  return std::make_shared<NcclGroup>(std::move(host), timeout);
}

}  // namespace tactus::detail

#endif
