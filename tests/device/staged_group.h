#pragma once

#include <memory>

#include "distributed/process_group.h"

namespace tactus::test {

/// Stands in for NCCL, by sending the device's tensors through the host's group. A result arrives
/// only when it is waited for or the next collective begins, so a missing wait gives a wrong one.
class StagedGroup final : public detail::ProcessGroup {
 public:
  explicit StagedGroup(std::shared_ptr<ProcessGroup> host);

  std::string engine() const override { return "NCCL"; }
  std::shared_ptr<ProcessGroup> split(int color) override;
  std::vector<std::string> gather(const std::string& bytes) override {
    return host_->gather(bytes);
  }
  Wait sum(const at::Tensor& tensor, int receiver) override;
  Wait broadcast(const at::Tensor& tensor, int sender) override;
  Wait all_gather(const at::Tensor& all) override;
  Wait reduce_scatter(const at::Tensor& own, const at::Tensor& all) override;
  void announce_failure(const std::string& message) noexcept override {
    host_->announce_failure(message);
  }
  void leave(int status) noexcept override { host_->leave(status); }

 private:
  /// A copy on the host.
  at::Tensor send(const at::Tensor& tensor);
  Wait receive(const at::Tensor& tensor, const at::Tensor& result);

  std::shared_ptr<ProcessGroup> host_;
  Wait last_ = [] {};
};

}  // namespace tactus::test
