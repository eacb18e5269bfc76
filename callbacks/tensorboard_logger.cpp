#include "tactus/callbacks/tensorboard_logger.h"

#include <algorithm>
#include <chrono>
#include <format>

#include "chart_name.h"
#include "core/strings.h"
#include "event_file.h"
#include "tactus/core/errors.h"

namespace tactus {
namespace {

double unix_time() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

// Indented, so that TensorBoard takes none of it for Markdown or HTML.
std::string as_code_block(const Attachment& attachment) {
  std::string text;
  if (const auto* const table = std::get_if<LoggedTable>(&attachment)) {
    text = detail::join(table->columns, "\t");
    for (const std::vector<std::string>& row : table->rows) text += "\n" + detail::join(row, "\t");
  } else {
    const auto* const file = std::get_if<std::filesystem::path>(&attachment);
    text = file != nullptr ? file->string() : std::get<std::string>(attachment);
  }
  std::ranges::replace(text, '\r', ' ');
  return "    " + detail::join(detail::split(text, '\n'), "\n    ");
}

std::string attachment_record(std::int64_t step, const std::string& tag,
                              const Attachment& attachment) {
  if (const auto* const image = std::get_if<LoggedImage>(&attachment)) {
    return detail::image_record(unix_time(), step, tag, *image);
  }
  if (const auto* const histogram = std::get_if<LoggedHistogram>(&attachment)) {
    if (histogram->counts.empty()) return {};
    return detail::histogram_record(unix_time(), step, tag, *histogram);
  }
  return detail::text_record(unix_time(), step, tag, as_code_block(attachment));
}

}  // namespace

void TensorBoardLoggerOptions::declare(OptionSet& options) {
  options.add("interval", interval, "How often to write a step. Evaluations are all written.");
  options.add("folder", folder, "Where to write, relative to the working directory.")
      .relative_to_working_directory()
      .by_default("`tensorboard` in `run.dir`");
}

// A new file each time, since a running TensorBoard does not notice one being cut back.
void TensorBoardLogger::fit_start(const State& state, Control& /*control*/) {
  if (options_.folder.empty() && state.run_dir().empty()) throw InputError("it needs run.dir");
  const std::filesystem::path folder =
      options_.folder.empty() ? state.run_dir() / "tensorboard" : options_.folder;
  detail::create_folder(folder);
  const double now = unix_time();
  file_
      .emplace(folder / std::format("events.out.tfevents.{:.6f}.tactus", now),
               detail::File::Mode::Append)
      .write(detail::version_record(now) +
             detail::restart_record(now, state.timestamp().batch + 1));
}

// A load in the middle of training is a rollback.
void TensorBoardLogger::after_load(const State& state, Control& /*control*/) {
  if (file_) file_->write(detail::restart_record(unix_time(), state.timestamp().batch + 1));
}

void TensorBoardLogger::record(const Record& record, const State& state) {
  if (!file_) return;
  for (const auto& [key, attachment] : record.attachments) {
    file_->write(
        attachment_record(record.timestamp.batch, detail::chart_name(record, key), attachment));
  }
  const bool is_step = record.kind == Record::Kind::Train;
  if (is_step && !options_.interval.includes_step(state, Event::BATCH_END)) return;
  std::map<std::string, double> scalars;
  for (const auto& [key, value] : record.values) scalars[detail::chart_name(record, key)] = value;
  file_->write(detail::scalars_record(unix_time(), record.timestamp.batch, scalars));
}

}  // namespace tactus
