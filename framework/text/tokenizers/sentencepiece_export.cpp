// The numbers of the fields are those of SentencePiece's sentencepiece_model.proto.
#include "text/tokenizers/sentencepiece_export.h"

#include <simdutf.h>

#include <algorithm>
#include <bit>
#include <unordered_map>

#include "formats/protobuf.h"

namespace tactus::detail {
namespace {

using nlohmann::json;

enum ModelField : std::uint8_t { Pieces = 1, TrainerSpec, NormalizerSpec };
enum PieceField : std::uint8_t { Score = 2, PieceType };
enum TrainerField : std::uint8_t { ModelType = 3, ByteFallback = 35 };
enum NormalizerField : std::uint8_t { Charsmap = 2, AddsFirstSpace, RemovesExtraSpaces };
constexpr std::uint64_t kBpeModel = 2;
constexpr std::uint64_t kOrdinaryPiece = 1;

std::string base64(std::string_view bytes) {
  std::string text(simdutf::base64_length_from_binary(bytes.size()), '\0');
  simdutf::binary_to_base64(bytes.data(), bytes.size(), text.data());
  return text;
}

// SentencePiece joins the two neighbours that make the best piece, so each way to cut a piece in
// two is a merge of that piece's rank.
json merges_of(const std::vector<std::string>& tokens,
               std::vector<std::pair<float, TokenId>> ranked) {
  std::unordered_map<std::string_view, TokenId> ids;
  for (const auto& [score, id] : ranked) ids[tokens[id]] = id;
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& each) { return each.first; });
  json merges = json::array();
  for (const auto& [score, id] : ranked) {
    const std::string_view piece = tokens[id];
    for (std::size_t cut = 1; cut < piece.size(); ++cut) {
      if (ids.contains(piece.substr(0, cut)) && ids.contains(piece.substr(cut))) {
        merges.push_back(json::array({piece.substr(0, cut), piece.substr(cut)}));
      }
    }
  }
  return merges;
}

json subword_model(const ProtobufMessage& proto, const std::vector<std::string>& tokens,
                   TokenId unknown) {
  const ProtobufMessage trainer(proto.bytes(TrainerSpec));
  const bool is_bpe = trainer.number(ModelType) == kBpeModel;
  const std::vector<std::string_view> pieces = proto.repeated(Pieces);
  json model = {{"type", is_bpe ? "BPE" : "Unigram"},
                {"byte_fallback", trainer.number(ByteFallback) != 0}};
  std::vector<std::pair<float, TokenId>> ordinary;
  for (TokenId id = 0; id < std::ssize(tokens); ++id) {
    const ProtobufMessage piece(id < std::ssize(pieces) ? pieces[id] : std::string_view());
    const auto score = std::bit_cast<float>(static_cast<std::uint32_t>(piece.number(Score)));
    if (id < std::ssize(pieces) && piece.number(PieceType, kOrdinaryPiece) == kOrdinaryPiece) {
      ordinary.emplace_back(score, id);
    }
    if (is_bpe) {
      model["vocab"][tokens[id]] = id;
    } else {
      model["vocab"].push_back(json::array({tokens[id], score}));
    }
  }
  model.update(is_bpe ? json{{"merges", merges_of(tokens, ordinary)},
                             {"unk_token", tokens[unknown]},
                             {"fuse_unk", true}}
                      : json{{"unk_id", unknown}});
  return model;
}

}  // namespace

json hugging_face_pipeline(std::string_view model, const std::vector<std::string>& tokens,
                           TokenId unknown) {
  const ProtobufMessage proto(model);
  const ProtobufMessage normalizer(proto.bytes(NormalizerSpec));
  json steps = json::array();
  if (const std::string_view map = normalizer.bytes(Charsmap); !map.empty()) {
    steps.push_back({{"type", "Precompiled"}, {"precompiled_charsmap", base64(map)}});
  }
  if (normalizer.number(RemovesExtraSpaces, 1) != 0) {
    steps.push_back({{"type", "Strip"}, {"strip_left", true}, {"strip_right", true}});
    steps.push_back({{"type", "Replace"}, {"pattern", {{"Regex", " {2,}"}}}, {"content", " "}});
  }
  const json spaces = {
      {"type", "Metaspace"},
      {"replacement", kWordStart},
      {"prepend_scheme", normalizer.number(AddsFirstSpace, 1) != 0 ? "always" : "never"}};
  return {{"model", subword_model(proto, tokens, unknown)},
          {"normalizer", {{"type", "Sequence"}, {"normalizers", steps}}},
          {"pre_tokenizer", spaces},
          {"decoder", spaces}};
}

}  // namespace tactus::detail
