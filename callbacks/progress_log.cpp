#include "tactus/callbacks/progress_log.h"

#include <algorithm>
#include <cmath>
#include <format>

#include "core/progress_bar.h"
#include "core/shown_figures.h"
#include "core/strings.h"
#include "tactus/core/log.h"

namespace tactus {
namespace {

using namespace std::chrono_literals;

constexpr auto kRedrawPeriod = 100ms;

double fraction_done(const Progress& progress) {
  return progress.reached_max_duration()
             ? 1
             : std::min(1.0, progress.fraction_of(progress.max_duration));
}

std::string clock_text(double seconds) {
  const auto whole = static_cast<std::int64_t>(std::min(std::round(seconds), 1e12));
  if (whole < 3600) return std::format("{}:{:02}", whole / 60, whole % 60);
  return std::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

}  // namespace

std::string ProgressLog::summary(const State& state) const {
  const Timestamp& now = state.timestamp();
  const double fraction = fraction_done(state.progress());
  const bool is_endless = state.progress().is_endless();
  std::string text = is_endless ? "" : std::format("{:3}%  ", static_cast<int>(100 * fraction));
  text += std::format("batch {}", now.batch);
  if (mean_loss_) text += std::format("  loss {:.4f}", *mean_loss_);
  if (reward_) text += std::format("  reward {:.4f}", *reward_);
  const double seconds = now.seconds() - start_.seconds();
  if (seconds <= 0 || fraction <= start_fraction_) return text;

  const bool in_tokens = now.token > 0;
  const auto done =
      static_cast<double>(in_tokens ? now.token - start_.token : now.sample - start_.sample);
  text += std::format("  {} {}/s", detail::with_commas(std::llround(done / seconds)),
                      in_tokens ? "tok" : "samples");
  if (is_endless) return text;
  return std::format("{}  {} left", text,
                     clock_text(seconds * (1 - fraction) / (fraction - start_fraction_)));
}

void ProgressLog::draw_bar(const State& state) {
  const auto now = std::chrono::steady_clock::now();
  if (now - drawn_at_ < kRedrawPeriod) return;
  drawn_at_ = now;
  if (detail::status_line_width() == 0) return;
  if (state.progress().is_endless()) {
    detail::set_status_line(summary(state).substr(0, detail::status_line_width() - 1));
  } else {
    detail::show_bar(fraction_done(state.progress()), summary(state));
  }
}

void ProgressLog::on_event(Event event, const State& state, Control& /*control*/) {
  if (event == Event::FIT_START || event == Event::AFTER_LOAD) {
    start_ = state.timestamp();
    start_fraction_ = fraction_done(state.progress());
    counted_batch_ = start_.batch;
    loss_sum_ = loss_count_ = 0;
    mean_loss_.reset();
  }
  if (event == Event::BATCH_END) draw_bar(state);
  if (event == Event::FIT_END) close();
  if (!interval_(state, event)) return;

  // The step's own record comes later.
  count_loss(state);
  if (loss_count_ == 0) mean_loss_.reset();
  loss_sum_ = loss_count_ = 0;
  if (detail::status_line_width() > 0 && !state.progress().ending_since) {
    detail::log_to_file(log::Level::Info, summary(state));
  } else {
    log::write(log::Level::Info, summary(state));
  }
}

void ProgressLog::count_loss(const State& state) {
  const std::int64_t batch = state.timestamp().batch;
  if (std::exchange(counted_batch_, batch) == batch || !std::isfinite(state.loss())) return;
  loss_sum_ += state.loss();
  mean_loss_ = loss_sum_ / ++loss_count_;
}

void ProgressLog::record(const Record& record, const State& state) {
  if (record.kind == Record::Kind::Train) {
    count_loss(state);
    if (record.values.contains("reward")) reward_ = record.values.at("reward");
  }
  if (record.kind != Record::Kind::Eval) return;
  std::map<std::string, double> figures = record.values;
  detail::spell_out_accuracy(figures);
  std::string values;
  for (const auto& [key, value] : figures) {
    // The figures of each class would make the line too long to read.
    const std::size_t slash = key.find('/');
    if (slash != std::string::npos && record.values.contains(key.substr(0, slash))) continue;
    if (!std::isnan(value)) values += std::format("  {} {:.4f}", key, value);
    if (const auto error = record.standard_errors.find(key);
        error != record.standard_errors.end()) {
      values += std::format(" ± {:.4f}", error->second);
    }
  }
  log::info("Evaluated \"{}\" at batch {}:{}", record.source, record.timestamp.batch, values);
}

void ProgressLog::close() { detail::set_status_line({}); }

}  // namespace tactus
