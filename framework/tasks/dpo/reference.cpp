#include "tasks/dpo/reference.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <format>

#include "core/checksum.h"
#include "tactus/core/errors.h"
#include "tasks/common/preference_samples.h"

// The file has the line "SOURCE CHECKSUM", and then the entries as they lie in memory.
namespace tactus::tasks {
namespace {

struct ReferenceEntry {
  Reference::Key key;
  Reference::LogProbs log_probs;
};

constexpr std::array<std::string_view, 3> kReferenceSources = {"model", "base", "table"};

}  // namespace

Reference::Key Reference::key_of(const Batch& pairs, std::int64_t sample) {
  const Batch& host = pairs.on_host();
  const auto tokens = [&](const char* name) {
    return host.at(name).slice(0, host.offsets[sample], host.offsets[sample + 1]);
  };
  detail::Checksum checksum;
  for (const at::Tensor& part :
       {tokens("input_ids"), tokens("labels"), host.at(kSideLengths)[sample]}) {
    const at::Tensor dense = part.contiguous();
    checksum.add({static_cast<const char*>(dense.const_data_ptr()), dense.nbytes()});
  }
  return std::stoull(checksum.hex(), nullptr, 16);
}

Reference Reference::parse(std::string_view bytes, const std::string& origin) {
  const std::string_view line = bytes.substr(0, bytes.find('\n'));
  const std::size_t space = line.find(' ');
  const auto* const named = std::ranges::find(kReferenceSources, line.substr(0, space));
  if (line.size() == bytes.size() || space == std::string_view::npos ||
      named == kReferenceSources.end() ||
      (bytes.size() - line.size() - 1) % sizeof(ReferenceEntry) != 0) {
    throw InputError(origin + ": the reference's log-probabilities are damaged");
  }
  Reference reference{static_cast<Source>(named - kReferenceSources.begin()),
                      std::string(line.substr(space + 1))};
  for (std::size_t at = line.size() + 1; at < bytes.size(); at += sizeof(ReferenceEntry)) {
    ReferenceEntry entry{};
    std::memcpy(&entry, &bytes[at], sizeof(entry));
    reference.known.emplace_hint(reference.known.end(), entry.key, entry.log_probs);
  }
  return reference;
}

std::string Reference::serialized() const {
  std::string bytes =
      std::format("{} {}\n", kReferenceSources.at(static_cast<std::size_t>(source)), pretrained);
  for (const auto& [key, log_probs] : known) {
    const auto entry =
        std::bit_cast<std::array<char, sizeof(ReferenceEntry)>>(ReferenceEntry{key, log_probs});
    bytes.append(entry.data(), entry.size());
  }
  return bytes;
}

std::optional<at::Tensor> Reference::find(const Batch& pairs) const {
  std::vector<float> values;
  for (std::int64_t sample = 0; sample < pairs.samples(); ++sample) {
    const auto found = known.find(key_of(pairs, sample));
    if (found == known.end()) return {};
    values.insert(values.end(), found->second.begin(), found->second.end());
  }
  return at::tensor(values);
}

}  // namespace tactus::tasks
