#include "datasets/store_building.h"

#include <chrono>

#include "core/progress_bar.h"
#include "core/strings.h"
#include "storage/bucket_files.h"
#include "tactus/core/errors.h"
#include "tactus/core/log.h"
#include "text/store/cache.h"
#include "text/store/sample_job.h"
#include "text/templates/template_files.h"

namespace tactus::detail {
namespace {

namespace fs = std::filesystem;

// Part of every store's name. Raise it when the same files would give other samples.
constexpr int kStoreVersion = 6;

struct StoreJob {
  const TextDatasetOptions& options;
  const Tokenizer& tokenizer;
  const SampleBuilder& builder;
  const SampleTraits& traits = builder.traits();
  std::vector<fs::path> files = fetch_files(options.files);
  std::string stamp = stamp_of(files);

  std::string store_name() const {
    const SpecialTokens special = tokenizer.special();
    Checksum key;
    key.add(
        std::format("{} {} {} {} {} {} {} {} {} {}", kStoreVersion, reading_key(options, traits),
                    options.sample_length(), options.is_running_text(traits),
                    static_cast<int>(options.too_long_for(traits)), builder.cache_key(options),
                    typeid(tokenizer).name(), tokenizer.size(), special.start, special.separator));
    const FileMap described = tokenizer.files();
    for (const auto& [name, contents] : described) key.add(name).add(contents);
    if (has_chat_records(options.format) && prints_date(described)) {
      key.add(template_date_in(described).value_or(todays_date()));
    }
    const auto& [query, document, lowercases, message] = options.prompts;
    key.add(nlohmann::json{query, document, lowercases, message}.dump());
    return key.hex() + ".tokens";
  }

  void write(const fs::path& path) const {
    std::int64_t bytes = 0;
    for (const fs::path& file : files) bytes += static_cast<std::int64_t>(fs::file_size(file));
    ProgressBar bar("tokenizing " + options.files[0].filename().string(), bytes);
    RowTally tally(tokenizer);
    RowSpec spec = options.row_spec(traits);
    spec.on_warning = std::bind_front(&RowTally::warn, &tally);
    const RowSource rows = [&](const RowVisitor& visit) {
      read_source(options, traits, files, spec, visit, std::bind_front(&ProgressBar::update, &bar));
    };
    TokenStoreWriter out(path);
    builder.write({options, tokenizer, traits, files, spec, rows, tally, out});
    nlohmann::json notes = tally.notes();
    notes["stamp"] = stamp;
    out.finish(notes);
  }
};

}  // namespace

std::shared_ptr<const TokenStore> tokenized(const TextDatasetOptions& options,
                                            const Tokenizer& tokenizer,
                                            const SampleBuilder& builder) {
  builder.check(options, tokenizer.frame());
  const StoreJob job{options, tokenizer, builder};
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
