#include "text/store/store_building.h"

#include <chrono>

#include "core/progress_bar.h"
#include "core/strings.h"
#include "storage/bucket_files.h"
#include "tactus/core/errors.h"
#include "tactus/core/log.h"
#include "text/samples/embedder_samples.h"
#include "text/samples/framed_samples.h"
#include "text/samples/masked_ids.h"
#include "text/samples/next_token_samples.h"
#include "text/samples/question_samples.h"
#include "text/samples/sentence_pairs.h"
#include "text/store/cache.h"
#include "text/store/corpus.h"
#include "text/store/row_tally.h"
#include "text/templates/template_files.h"

namespace tactus::detail {
namespace {

namespace fs = std::filesystem;

// Part of every store's name. Raise it when the same files would give other samples.
constexpr int kStoreVersion = 6;

struct StoreJob {
  const TextDatasetOptions& options;
  const Tokenizer& tokenizer;
  Targets targets;
  std::vector<fs::path> files = fetch_files(options.files);
  std::string stamp = stamp_of(files);

  std::string store_name() const {
    const SpecialTokens special = tokenizer.special();
    Checksum key;
    key.add(
        std::format("{} {} {} {} {} {} {} {} {} {}", kStoreVersion, reading_key(options, targets),
                    options.sample_length(), options.is_running_text(targets),
                    static_cast<int>(options.too_long_for(targets)), static_cast<int>(targets),
                    typeid(tokenizer).name(), tokenizer.size(), special.start, special.separator));
    const FileMap described = tokenizer.files();
    for (const auto& [name, contents] : described) key.add(name).add(contents);
    if (options.format == FileFormat::Chat && prints_date(described)) {
      key.add(template_date_in(described).value_or(todays_date()));
    }
    const auto& [query, document, lowercases, message] = options.prompts;
    key.add(nlohmann::json{query, document, lowercases, message}.dump());
    if (targets == Targets::Span && options.is_scored) key.add("scored");
    return key.hex() + ".tokens";
  }

  nlohmann::json write_rows(TokenStoreWriter& out) const {
    std::int64_t bytes = 0;
    for (const fs::path& file : files) bytes += static_cast<std::int64_t>(fs::file_size(file));
    ProgressBar bar("tokenizing " + options.files[0].filename().string(), bytes);
    RowTally tally(tokenizer);
    RowSpec spec = options.row_spec(targets);
    spec.on_warning = std::bind_front(&RowTally::warn, &tally);
    const RowSource rows = [&](const RowVisitor& visit) {
      read_source(options, targets, files, spec, visit,
                  std::bind_front(&ProgressBar::update, &bar));
    };
    if (targets == Targets::NextToken && options.format != FileFormat::Chat &&
        !options.is_verbatim) {
      spec.kept = mask_fields(files.at(0), spec);
    }
    if (!spec.kept.empty()) {
      write_masked_samples(rows, spec.kept, options, tokenizer, tally, out);
    } else if (targets == Targets::NextToken) {
      write_next_token_samples(rows, options, tokenizer, tally, out);
    } else if (targets == Targets::Span) {
      write_question_samples(rows, options, tokenizer, tally, out);
    } else if (targets == Targets::Texts) {
      write_embedder_samples(rows, options, tokenizer, tally, out);
    } else {
      write_framed_samples(rows, options, tokenizer, targets, tally, out);
    }
    nlohmann::json notes = tally.notes();
    notes["stamp"] = stamp;
    return notes;
  }

  void write(const fs::path& path) const {
    {
      TokenStoreWriter out(path);
      out.finish(write_rows(out));
    }
    if (targets != Targets::NextSentence) return;
    // The mapping outlives the file's name.
    const TokenStore sentences(path);
    fs::remove(path);
    TokenStoreWriter pairs(path);
    nlohmann::json notes = sentences.notes();
    try {
      notes["true_pairs"] =
          write_sentence_pairs(sentences, options.sample_length(), tokenizer.frame(), pairs);
    } catch (const InputError& error) {
      throw InputError(std::format("{}: {}", files[0].string(), error.what()));
    }
    pairs.finish(notes);
  }
};

void check_suitable(const TextDatasetOptions& options, const Frame& frame, Targets targets) {
  const std::string name = options.files.at(0).string();
  const bool has_questions = options.format == FileFormat::Squad;
  const bool is_pair = options.text.size() == 2 || has_questions;
  if (targets == Targets::Span && !has_questions) {
    throw InputError(name +
                     R"(: the model needs questions and answers; give the data type = "squad")");
  }
  if (has_questions && targets != Targets::Span && targets != Targets::Texts) {
    throw InputError(name +
                     R"(: questions are for a model of type "question_answerer" or "embedder")");
  }
  if (targets == Targets::Texts && options.text.size() < 2 && !has_questions) {
    throw InputError(name +
                     ": an embedder needs two columns of text, a query and its match, and may have "
                     "more for texts that do not match");
  }
  if (targets != Targets::Texts && options.text.size() > 2) {
    throw InputError(std::format("{}: the model takes one text or a pair from each row, not {}",
                                 name, options.text.size()));
  }
  if (options.format == FileFormat::Chat && targets != Targets::NextToken) {
    throw InputError(name + R"(: chats are for a model that writes, of type "causal_lm")");
  }
  if (options.format == FileFormat::Chat && options.too_long == TooLong::Split) {
    throw InputError(name + R"(: a chat cannot be split; set too_long to "truncate" or "skip")");
  }
  if (options.row_spec(targets).label &&
      (options.format == FileFormat::Text || options.format == FileFormat::Fasta)) {
    throw InputError(name + R"(: the model needs labels; give the data type = "table" or "jsonl")");
  }
  if (!options.label.others.empty() && (targets == Targets::Class || targets == Targets::Tags)) {
    throw InputError(
        name +
        R"(: several label columns need a regressor, or a classifier with problem_type = "multi_label")");
  }
  if ((is_pair || targets == Targets::NextSentence) &&
      options.sample_length() < frame.size(2) + 2) {
    throw InputError(std::format("{}: a pair of texts needs a max_length of at least {}", name,
                                 frame.size(2) + 2));
  }
  if (options.text.size() > 1 && !has_questions && options.too_long == TooLong::Split) {
    throw InputError(name + R"(: a pair cannot be split; set too_long to "truncate" or "skip")");
  }
}

}  // namespace

std::shared_ptr<const TokenStore> tokenized(const TextDatasetOptions& options,
                                            const Tokenizer& tokenizer, Targets targets) {
  check_suitable(options, tokenizer.frame(), targets);
  const StoreJob job{options, tokenizer, targets};
  const fs::path file = cache_folder(options.cache) / job.store_name();
  std::shared_ptr<const TokenStore> store;
  const auto try_open = [&] {
    try {
      store = std::make_shared<TokenStore>(file);
      return store->notes().value("stamp", "") == job.stamp;
    } catch (const InputError&) {
      return false;
    }
  };
  open_or_make(file, try_open, [&](const fs::path& partial) {
    const auto start = std::chrono::steady_clock::now();
    job.write(partial);
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    log::info("Tokenized {} in {:.2f} s, into {}", options.files[0].string(), taken.count(),
              file.string());
  });
  return store;
}

}  // namespace tactus::detail
