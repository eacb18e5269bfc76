#include "tactus/tokenizers/iupac.h"

#include <array>

#include "core/strings.h"
#include "text/tokenizers/hugging_face_files.h"

namespace tactus {
namespace {

constexpr std::string_view kResidues = "ABCDEFGHIKLMNOPQRSTUVWXYZ";
constexpr TokenId kFirstResidue = 5;
constexpr auto kSpeltInProteins = std::to_array<detail::SpeltToken>(
    {{"<pad>", 0}, {"<mask>", 1}, {"<cls>", 2}, {"<sep>", 3}, {"<unk>", 4}, {"[MASK]", 1}});

}  // namespace

std::int64_t Iupac::size() const { return kFirstResidue + std::ssize(kResidues); }

std::vector<TokenId> Iupac::encode(std::string_view text) const {
  return detail::encode_around(
      kSpeltInProteins, text, [this](std::string_view plain, std::vector<TokenId>& ids) {
        for (const unsigned char c : plain) {
          if (std::isspace(c) != 0 || !detail::starts_character(static_cast<char>(c))) continue;
          const std::size_t index = kResidues.find(static_cast<char>(std::toupper(c)));
          ids.push_back(index < kResidues.size() ? kFirstResidue + static_cast<TokenId>(index)
                                                 : special().unknown);
        }
      });
}

std::string Iupac::decode(std::span<const TokenId> ids) const {
  std::string text;
  for (TokenId id : ids) {
    if (id < 0 || id >= size()) id = special().unknown;
    text +=
        id < kFirstResidue ? kSpeltInProteins.at(id).text : kResidues.substr(id - kFirstResidue, 1);
  }
  return text;
}

std::vector<std::string> Iupac::words(std::string_view text) const {
  std::vector<std::string> residues;
  for (const TokenId id : encode(text)) residues.push_back(decode({&id, 1}));
  return residues;
}

FileMap Iupac::files() const {
  std::vector<std::string> tokens;
  tokens.reserve(size());
  for (TokenId id = 0; id < size(); ++id) tokens.push_back(decode({&id, 1}));
  const auto replace = [](const std::string& pattern, const std::string& content) {
    return nlohmann::json{
        {"type", "Replace"}, {"pattern", {{"Regex", pattern}}}, {"content", content}};
  };
  // Hugging Face has no normalizer that raises letters.
  nlohmann::json steps = nlohmann::json::array({replace("\\s", "")});
  for (const char residue : kResidues) {
    const std::string capital(1, residue);
    steps.push_back(replace(detail::to_lower(capital), capital));
  }
  return detail::hugging_face_files("iupac",
                                    {{"model", detail::word_level_model(tokens, special().unknown)},
                                     {"normalizer", {{"type", "Sequence"}, {"normalizers", steps}}},
                                     {"pre_tokenizer",
                                      {{"type", "Split"},
                                       {"pattern", {{"Regex", "."}}},
                                       {"behavior", "Isolated"},
                                       {"invert", false}}},
                                     {"decoder", {{"type", "Fuse"}}}},
                                    tokens, special());
}

}  // namespace tactus
