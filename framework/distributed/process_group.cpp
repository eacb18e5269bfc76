#include "tactus/distributed/process_group.h"

#include <ATen/ATen.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <format>
#include <nlohmann/json.hpp>
#include <set>

#include "tactus/core/strings.h"
#include "tactus/core/time.h"

namespace tactus::detail {
namespace {

std::string bytes_of(const at::Tensor& tensor) {
  const at::Tensor on_host = tensor.cpu();
  return {static_cast<const char*>(on_host.const_data_ptr()), on_host.nbytes()};
}

at::Tensor tensor_over(std::string& bytes, const at::Tensor& like) {
  return at::from_blob(bytes.data(), like.sizes(), like.scalar_type());
}

}  // namespace

ProcessGroup::Wait ProcessGroup::sum(const at::Tensor& tensor, int receiver) {
  if (size() == 1) return [] {};
  std::vector<std::string> parts = gather(bytes_of(tensor));
  if (receiver != kEveryone && receiver != rank()) return [] {};
  const at::Tensor total = tensor_over(parts[0], tensor);
  for (std::string& part : std::span(parts).subspan(1)) total.add_(tensor_over(part, tensor));
  tensor.copy_(total);
  return [] {};
}

ProcessGroup::Wait ProcessGroup::broadcast(const at::Tensor& tensor, int sender) {
  if (size() == 1) return [] {};
  std::vector<std::string> parts = gather(sender == rank() ? bytes_of(tensor) : "");
  if (sender != rank()) tensor.copy_(tensor_over(parts.at(sender), tensor));
  return [] {};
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

PeerError ProcessGroup::timeout_error(const std::vector<int>& ranks) const {
  if (ranks.empty()) return PeerError{"the processes are all waiting, but not for the same thing"};
  std::vector<std::string> names;
  names.reserve(ranks.size());
  for (const int rank : ranks) names.push_back(std::format("rank {}", rank));
  return PeerError{std::format("{} did not answer within {} (distributed.timeout)",
                               brief_list(names), Time(timeout_.load()).to_string())};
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
