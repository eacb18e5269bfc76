#include "cli/output/memory_summary.h"

#include <cmath>
#include <format>

#include "core/strings.h"

namespace tactus::detail {
namespace {

std::string binary_size(double bytes) {
  if (bytes >= (1 << 30)) return std::format("{:.1f} GiB", bytes / (1 << 30));
  if (bytes >= (1 << 20)) return std::format("{:.1f} MiB", bytes / (1 << 20));
  return std::format("{:.1f} KiB", bytes / (1 << 10));
}

std::string peak_text(const MemoryEstimate& estimate) {
  return (estimate.activations ? "" : "at least ") + binary_size(estimate.peak);
}

std::string room_text(const Machine& machine) {
  const std::string each = machine.processes > 1
                               ? std::format(", in each of {} processes", machine.processes)
                               : std::string();
  return std::format("the {} that {} of {} has for it{}", binary_size(machine.available()),
                     machine.has_gpus ? "a GPU" : "a machine", binary_size(machine.bytes), each);
}

std::string verdict_text(const MemoryEstimate& estimate, const Machine& machine) {
  if (estimate.exceeds_budget && estimate.peak <= estimate.available) {
    return "no: its passes need more than train.memory_budget_gib";
  }
  const std::optional<bool> fits = estimate.fits();
  if (!fits) return "only if its activations stay within " + room_text(machine);
  return (*fits ? "yes, in " : "no, not in ") + room_text(machine);
}

std::string activations_text(const MemoryEstimate& estimate, bool is_measured) {
  if (!estimate.activations) return "activations unknown, since this model cannot count them";
  return std::format(
      "activations {}{}, for a microbatch of {} sample{}{}{}", binary_size(*estimate.activations),
      is_measured ? " (from a few samples that were measured)" : "", with_commas(estimate.samples),
      estimate.samples == 1 ? "" : "s",
      estimate.tokens > 0 ? std::format(" and {} tokens", with_commas(estimate.tokens)) : "",
      estimate.forces_recomputation ? ", with the recomputation that \"auto\" will turn on" : "");
}

std::string state_text(const MemoryEstimate& estimate) {
  std::vector<std::string> parts;
  for (const auto& [name, bytes] : {std::pair("weights", estimate.weights),
                                    {"gradients", estimate.gradients},
                                    {"optimizer", estimate.optimizer},
                                    {"averages", estimate.averages},
                                    {"teacher", estimate.teacher},
                                    {"buffers", estimate.buffers}}) {
    if (bytes > 0) parts.push_back(std::format("{} {}", name, binary_size(bytes)));
  }
  return join(parts, ", ");
}

nlohmann::json whole_bytes(std::optional<double> bytes) {
  return bytes ? nlohmann::json(std::llround(*bytes)) : nlohmann::json();
}

nlohmann::json peak_json(const MemoryEstimate& estimate) {
  const std::optional<bool> fits = estimate.fits();
  return {{"peak_bytes", estimate.activations ? whole_bytes(estimate.peak) : nlohmann::json()},
          {"fits", fits ? nlohmann::json(*fits) : nlohmann::json()}};
}

}  // namespace

std::vector<std::pair<std::string, std::string>> memory_rows(const MemoryCheck& check) {
  const std::optional<MemoryEstimate>& estimate = check.estimate();
  if (!estimate) return {{"memory", "unknown: " + message_of(check.failure())}};
  std::vector<std::pair<std::string, std::string>> rows = {
      {"memory", peak_text(*estimate) + " at the peak of a step"},
      {"", state_text(*estimate)},
      {"", activations_text(*estimate, check.is_measured())},
      {"fits", verdict_text(*estimate, check.machine())}};
  for (const auto& [change, changed] : check.advice()) {
    const std::optional<bool> fits = changed.fits();
    const char* const verdict = fits.value_or(false) ? "fits" : "may fit";
    rows.emplace_back(rows.size() == 4 ? "try" : "",
                      std::format("{}: {}, which {}", change.flags(), peak_text(changed),
                                  fits.value_or(true) ? verdict : "is still too much"));
  }
  return rows;
}

nlohmann::json memory_json(const MemoryCheck& check) {
  const Machine& machine = check.machine();
  nlohmann::json json = {{"device", machine.has_gpus ? "gpu" : "cpu"},
                         {"processes", machine.processes},
                         {"available_bytes", whole_bytes(machine.available())},
                         {"peak_bytes", nullptr},
                         {"fits", nullptr},
                         {"changes", nlohmann::json::array()}};
  const std::optional<MemoryEstimate>& estimate = check.estimate();
  if (!estimate) return json;
  json.update(peak_json(*estimate));
  json.update({{"weights_bytes", whole_bytes(estimate->weights)},
               {"gradients_bytes", whole_bytes(estimate->gradients)},
               {"optimizer_bytes", whole_bytes(estimate->optimizer)},
               {"averages_bytes", whole_bytes(estimate->averages)},
               {"teacher_bytes", whole_bytes(estimate->teacher)},
               {"buffers_bytes", whole_bytes(estimate->buffers)},
               {"activations_bytes", whole_bytes(estimate->activations)},
               {"activations_measured", check.is_measured()},
               {"microbatch_size", estimate->samples},
               {"microbatch_tokens", estimate->tokens},
               {"forces_recomputation", estimate->forces_recomputation}});
  for (const auto& [change, changed] : check.advice()) {
    nlohmann::json entry = peak_json(changed);
    entry["flags"] = change.flags();
    json["changes"].push_back(entry);
  }
  return json;
}

}  // namespace tactus::detail
