#include "tasks/embedder/retrieval.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <cmath>
#include <format>
#include <set>

#include "tactus/tasks/embedder.h"

namespace tactus::tasks {
namespace {

// Each kept text is its index in its row, its identity and its width, followed by its vector.
constexpr std::int64_t kFieldsBeforeVector = 3;

std::string recall_name(std::int64_t k) { return std::format("recall_at_{}", k); }

// In the order of the texts' identities, and so the same on any number of processes.
struct Collection {
  explicit Collection(const at::Tensor& kept) {
    const auto fields = kept.accessor<double, 2>();
    std::map<double, std::int64_t> query_rows;
    std::map<double, std::int64_t> document_rows;
    std::map<double, std::set<double>> matches;
    for (std::int64_t row = 0; row < kept.size(0); ++row) {
      (fields[row][0] == 0 ? query_rows : document_rows).emplace(fields[row][1], row);
      if (fields[row][0] == 1) matches[fields[row - 1][1]].insert(fields[row][1]);
    }
    queries = vectors_at(kept, query_rows);
    documents = vectors_at(kept, document_rows);
    std::int64_t number = 0;
    for (auto& [identity, row] : document_rows) row = number++;
    for (const auto& [query, identities] : matches) {
      std::set<std::int64_t>& own = relevant.emplace_back();
      for (const double identity : identities) own.insert(document_rows.at(identity));
    }
  }

  static at::Tensor vectors_at(const at::Tensor& kept, const std::map<double, std::int64_t>& rows) {
    std::vector<std::int64_t> chosen;
    chosen.reserve(rows.size());
    for (const auto& [identity, row] : rows) chosen.push_back(row);
    return kept.slice(1, kFieldsBeforeVector).index_select(0, at::tensor(chosen)).to(at::kFloat);
  }

  at::Tensor queries, documents;
  /// For each query.
  std::vector<std::set<std::int64_t>> relevant;
};

at::Tensor similarities_of(const at::Tensor& queries, const at::Tensor& documents,
                           const at::Tensor& cosines, detail::Similarity similarity) {
  using enum detail::Similarity;
  if (similarity == Cosine) return cosines;
  if (similarity == Dot) return queries.mm(documents.t());
  return -at::cdist(queries, documents, similarity == Euclidean ? 2 : 1);
}

double gain_at(std::int64_t rank) { return 1 / std::log2(rank + 2); }

// Adds one query's figures. `ranking` has the best documents, up to the largest k.
void add_ranking(std::span<const std::int64_t> ranking, const std::set<std::int64_t>& relevant,
                 const std::vector<std::int64_t>& top_k, std::map<std::string, double>& sums) {
  double ideal = 0;
  for (std::int64_t rank = 0; rank < std::min(std::ssize(relevant), top_k.back()); ++rank) {
    ideal += gain_at(rank);
  }
  bool is_first = true;
  for (std::int64_t rank = 0; rank < std::ssize(ranking); ++rank) {
    if (!relevant.contains(ranking[rank])) continue;
    if (std::exchange(is_first, false)) sums["mrr"] += 1 / static_cast<double>(rank + 1);
    sums["ndcg"] += gain_at(rank) / ideal;
    for (const std::int64_t k : top_k) {
      if (rank < k) sums[recall_name(k)] += 1 / static_cast<double>(relevant.size());
    }
  }
}

}  // namespace

Retrieval::Retrieval(const std::vector<std::int64_t>& top_k, double scale,
                     detail::Similarity similarity)
    : scale_(scale), similarity_(similarity) {
  const std::set sorted(top_k.begin(), top_k.end());
  top_k_.assign(sorted.begin(), sorted.end());
}

void Retrieval::update(const Batch& batch, const TensorMap& outputs) {
  const at::Tensor vectors = outputs.at("embeddings").cpu();
  const Batch texts = by_text(batch);
  const std::vector<std::int64_t> indices = text_indices(texts);
  std::int64_t sample = -1;
  for (std::int64_t text = 0; text < texts.samples(); ++text) {
    const std::vector<std::int32_t> ids = texts.ids_of(text);
    if (indices[text] == 0) ++sample;
    merge({static_cast<double>(indices[text]),
           identity_of({reinterpret_cast<const char*>(ids.data()), std::span(ids).size_bytes()}),
           static_cast<double>(vectors.size(2))});
    keep(vectors[sample][indices[text]]);
  }
}

std::vector<std::string> Retrieval::names() const {
  std::vector<std::string> all = {"mrr", "ndcg"};
  std::ranges::transform(top_k_, std::back_inserter(all), recall_name);
  return all;
}

MetricReport Retrieval::report() const {
  constexpr std::int64_t kQueriesAtOnce = 256;
  const Collection all(rows_of(kFieldsBeforeVector + static_cast<std::int64_t>(numbers().at(2))));
  const std::int64_t depth = std::min(top_k_.back(), all.documents.size(0));
  MetricReport report;
  for (const std::string& name : names()) report.values[name] = 0;
  double loss = 0;
  double pairs = 0;
  const at::Tensor directions = unit_vectors(all.documents);
  auto relevant = all.relevant.begin();
  for (const at::Tensor& queries : all.queries.split(kQueriesAtOnce)) {
    const at::Tensor cosines = unit_vectors(queries).mm(directions.t());
    const at::Tensor similarities = similarities_of(queries, all.documents, cosines, similarity_);
    const at::Tensor best = std::get<1>(similarities.topk(depth)).contiguous();
    const at::Tensor log_shares = (scale_ * cosines).log_softmax(1);
    for (std::int64_t query = 0; query < queries.size(0); ++query, ++relevant) {
      add_ranking(
          {best.const_data_ptr<std::int64_t>() + (query * depth), static_cast<std::size_t>(depth)},
          *relevant, top_k_, report.values);
      for (const std::int64_t match : *relevant) {
        loss -= log_shares.accessor<float, 2>()[query][match];
      }
      pairs += static_cast<double>(relevant->size());
    }
  }
  for (auto& [name, value] : report.values) value /= static_cast<double>(all.relevant.size());
  report.values["loss"] = loss / pairs;
  return report;
}

}  // namespace tactus::tasks
