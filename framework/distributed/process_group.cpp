#include "distributed/process_group.h"

#include <ATen/ATen.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <format>
#include <nlohmann/json.hpp>
#include <set>

#include "distributed/job.h"

namespace tactus::detail {
namespace {

// A gather leaves each process with everyone's bytes, so long rows go in pieces.
constexpr std::int64_t kElementsPerGather = 1 << 19;

std::string bytes_of(const at::Tensor& tensor) {
  const at::Tensor on_host = tensor.cpu().contiguous();
  return {static_cast<const char*>(on_host.const_data_ptr()), on_host.nbytes()};
}

at::Tensor tensor_over(std::string& bytes, const at::Tensor& like) {
  return at::from_blob(bytes.data(), like.sizes(), like.scalar_type());
}

std::string form_of(const at::Tensor& tensor) {
  return c10::str(tensor.is_contiguous() ? "" : "strided ", tensor.scalar_type(), " ",
                  tensor.sizes(), " on ", tensor.device());
}

// Autograd does not see a write to it, just as it does not see those of MPI and NCCL.
at::Tensor untracked(const at::Tensor& tensor) { return tensor.variable_data(); }

}  // namespace

ProcessGroup::ProcessGroup(std::shared_ptr<Job> job, std::vector<int> members)
    : job_(std::move(job)), members_(std::move(members)) {
  placement_.rank = static_cast<int>(std::ranges::find(members_, job_->rank()) - members_.begin());
  placement_.size = static_cast<int>(members_.size());
}

void ProcessGroup::set_timeout(std::chrono::nanoseconds timeout) {
  if (job_) job_->set_timeout(timeout);
}

void ProcessGroup::announce_failure(const std::string& message) noexcept {
  if (job_) job_->announce_failure(message);
}

std::shared_ptr<ProcessGroup> ProcessGroup::split(int color) {
  const std::vector<std::string> colors = gather(std::to_string(color));
  std::vector<int> alike;
  for (int each = 0; each < size(); ++each) {
    if (colors[each] == colors[rank()]) alike.push_back(members_.at(each));
  }
  if (alike.size() == 1) return std::make_shared<ProcessGroup>();
  std::shared_ptr<ProcessGroup> group = subgroup(alike);
  group->find_local_ranks();
  return group;
}

std::shared_ptr<ProcessGroup> ProcessGroup::subgroup(const std::vector<int>& /*members*/) {
  throw Error(std::format("a group of the engine \"{}\" cannot be split", engine()));
}

ProcessGroup::Wait ProcessGroup::sum(const at::Tensor& tensor, int receiver) {
  if (size() == 1) return [] {};
  std::vector<std::string> parts = gather(bytes_of(tensor));
  if (receiver != kEveryone && receiver != rank()) return [] {};
  const at::Tensor total = tensor_over(parts[0], tensor);
  for (std::string& part : std::span(parts).subspan(1)) total.add_(tensor_over(part, tensor));
  untracked(tensor).copy_(total);
  return [] {};
}

ProcessGroup::Wait ProcessGroup::broadcast(const at::Tensor& tensor, int sender) {
  if (size() == 1) return [] {};
  std::vector<std::string> parts = gather(sender == rank() ? bytes_of(tensor) : "");
  if (sender != rank()) untracked(tensor).copy_(tensor_over(parts.at(sender), tensor));
  return [] {};
}

ProcessGroup::Wait ProcessGroup::all_gather(const at::Tensor& all) {
  check_rows(all);
  if (size() == 1 || all.numel() == 0) return [] {};
  for (const at::Tensor& columns : untracked(all).split(kElementsPerGather, 1)) {
    std::vector<std::string> parts = gather(bytes_of(columns[rank()]));
    for (int each = 0; each < size(); ++each) {
      if (each != rank()) columns[each].copy_(tensor_over(parts[each], columns[each]));
    }
  }
  return [] {};
}

ProcessGroup::Wait ProcessGroup::reduce_scatter(const at::Tensor& own, const at::Tensor& all) {
  check_rows(own, all);
  if (size() == 1) untracked(own).copy_(untracked(all)[0]);
  if (size() == 1 || all.numel() == 0) return [] {};
  const std::int64_t width = std::max<std::int64_t>(1, kElementsPerGather / size());
  for (std::int64_t first = 0; first < own.numel(); first += width) {
    const at::Tensor columns = untracked(all).slice(1, first, first + width);
    std::vector<std::string> parts = gather(bytes_of(columns));
    const at::Tensor total = tensor_over(parts[0], columns)[rank()];
    for (std::string& part : std::span(parts).subspan(1)) {
      total.add_(tensor_over(part, columns)[rank()]);
    }
    untracked(own).slice(0, first, first + width).copy_(total);
  }
  return [] {};
}

void ProcessGroup::check_rows(const at::Tensor& all) const {
  if (all.dim() == 2 && all.size(0) == size() && all.is_contiguous()) return;
  throw Error(std::format("expected a contiguous tensor of {} rows, one for each process; got {}",
                          size(), form_of(all)));
}

void ProcessGroup::check_rows(const at::Tensor& own, const at::Tensor& all) const {
  check_rows(all);
  if (own.dim() == 1 && own.size(0) == all.size(1) && own.is_contiguous() &&
      own.dtype() == all.dtype() && own.device() == all.device()) {
    return;
  }
  throw Error(std::format("reduce_scatter expected a contiguous result like a row of {}; got {}",
                          form_of(all), form_of(own)));
}

std::vector<std::vector<double>> ProcessGroup::gather_numbers(const std::vector<double>& numbers) {
  const auto bytes = std::as_bytes(std::span(numbers));
  std::vector<std::vector<double>> lists;
  for (const std::string& part :
       gather({reinterpret_cast<const char*>(bytes.data()), bytes.size()})) {
    std::vector<double>& list = lists.emplace_back(part.size() / sizeof(double));
    if (!list.empty()) std::memcpy(list.data(), part.data(), part.size());
  }
  return lists;
}

std::vector<double> ProcessGroup::sum_numbers(const std::vector<double>& numbers) {
  std::vector<double> totals;
  for (const std::vector<double>& list : gather_numbers(numbers)) {
    totals.resize(std::max(totals.size(), list.size()));
    for (std::size_t i = 0; i < list.size(); ++i) totals[i] += list[i];
  }
  return totals;
}

TensorMap ProcessGroup::collect(const TensorMap& tensors, c10::Device device) {
  nlohmann::json offer = nlohmann::json::object();
  for (const auto& [name, tensor] : tensors) {
    offer[name] = {tensor.sizes().vec(), static_cast<int>(tensor.scalar_type())};
  }
  const std::vector<std::string> offers = gather(offer.dump());

  TensorMap collected;
  std::set<std::string> taken;
  for (int sender = 0; sender < size(); ++sender) {
    const nlohmann::json offered = nlohmann::json::parse(offers[sender]);
    for (const auto& [name, form] : offered.items()) {
      if (!taken.insert(name).second || (sender == 0 && !is_first())) continue;
      const at::Tensor copy = at::empty(form[0].get<std::vector<std::int64_t>>(),
                                        at::dtype(static_cast<at::ScalarType>(form[1].get<int>()))
                                            .device(sender == 0 ? c10::kCPU : device));
      if (sender == rank()) copy.copy_(tensors.at(name).detach());
      if (sender != 0) broadcast(copy, sender)();
      if (is_first()) collected[name] = copy.cpu();
    }
  }
  return collected;
}

void ProcessGroup::find_local_ranks() {
  const std::vector<std::string> hosts = gather(host_name());
  placement_.local_size = static_cast<int>(std::ranges::count(hosts, hosts[rank()]));
  placement_.local_rank =
      static_cast<int>(std::count(hosts.begin(), hosts.begin() + rank(), hosts[rank()]));
}

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

}  // namespace tactus::detail
