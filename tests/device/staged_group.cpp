#include "device/staged_group.h"

#include <utility>

#include "device/host_views.h"

namespace tactus::test {

StagedGroup::StagedGroup(std::shared_ptr<ProcessGroup> host)
    : ProcessGroup(host->job(), host->members()), host_(std::move(host)) {
  placement_ = host_->placement();
}

std::shared_ptr<detail::ProcessGroup> StagedGroup::split(int color) {
  std::shared_ptr<ProcessGroup> host = host_->split(color);
  if (host->size() == 1) return host;
  return std::make_shared<StagedGroup>(std::move(host));
}

StagedGroup::Wait StagedGroup::sum(const at::Tensor& tensor, int receiver) {
  if (tensor.is_cpu()) return host_->sum(tensor, receiver);
  const at::Tensor staged = send(tensor);
  host_->sum(staged, receiver)();
  return receive(tensor, staged);
}

StagedGroup::Wait StagedGroup::broadcast(const at::Tensor& tensor, int sender) {
  if (tensor.is_cpu()) return host_->broadcast(tensor, sender);
  const at::Tensor staged = send(tensor);
  host_->broadcast(staged, sender)();
  return receive(tensor, staged);
}

StagedGroup::Wait StagedGroup::all_gather(const at::Tensor& all) {
  if (all.is_cpu()) return host_->all_gather(all);
  check_rows(all);
  const at::Tensor staged = send(all);
  host_->all_gather(staged)();
  return receive(all, staged);
}

StagedGroup::Wait StagedGroup::reduce_scatter(const at::Tensor& own, const at::Tensor& all) {
  if (all.is_cpu()) return host_->reduce_scatter(own, all);
  check_rows(own, all);
  const at::Tensor staged = send(all);
  host_->reduce_scatter(staged[rank()], staged)();
  return receive(own, staged[rank()]);
}

at::Tensor StagedGroup::send(const at::Tensor& tensor) {
  TORCH_CHECK(tensor.is_non_overlapping_and_dense(), "NCCL takes only dense tensors");
  last_();
  // In the order of its memory, as NCCL sees it.
  return host_view(tensor).as_strided({tensor.numel()}, {1}).clone().view(tensor.sizes());
}

StagedGroup::Wait StagedGroup::receive(const at::Tensor& tensor, const at::Tensor& result) {
  const auto due = std::make_shared<std::pair<at::Tensor, at::Tensor>>(tensor, result);
  return last_ = [due] {
    const auto [to, from] = std::exchange(*due, {});
    if (to.defined()) host_view(to).as_strided({to.numel()}, {1}).copy_(from.view(-1));
  };
}

}  // namespace tactus::test
