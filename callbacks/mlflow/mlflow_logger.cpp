#include "tactus/callbacks/mlflow_logger.h"

#include <algorithm>
#include <format>
#include <utility>

#include "../chart_name.h"
#include "checkpoint/run_folder.h"
#include "config/layering.h"
#include "config/toml.h"
#include "core/environment.h"
#include "core/strings.h"
#include "mlflow_limits.h"
#include "mlflow_queue.h"
#include "mlflow_sender.h"

namespace tactus {
namespace {

namespace mlflow = detail::mlflow;

mlflow::RunIdentity identity_of(const MlflowLoggerOptions& options,
                                const std::filesystem::path& run_dir) {
  using detail::variable_or;
  const std::filesystem::path folder = std::filesystem::absolute(run_dir / "").lexically_normal();
  mlflow::RunIdentity identity{
      .tactus_id = detail::RunFolder(run_dir).id(),
      .run_id = variable_or("MLFLOW_RUN_ID"),
      .name = options.run_name.value_or(folder.parent_path().filename()),
      .experiment_name = options.experiment.value_or(variable_or("MLFLOW_EXPERIMENT_NAME")),
      .experiment_id = variable_or("MLFLOW_EXPERIMENT_ID", "0")};
  for (const std::string& tag : options.tags) {
    const std::size_t equals = tag.find('=');
    identity.tags[mlflow::valid_name(tag.substr(0, equals))] =
        mlflow::valid_value(tag.substr(equals + 1));
  }
  return identity;
}

// A Trainer that was made in C++ has no recipe.
void add_recipe(mlflow::Queue& queue, const std::filesystem::path& file) {
  if (!std::filesystem::exists(file)) return;
  const std::string recipe = detail::read_file(file);
  std::map<std::string, std::string> params = detail::flattened(detail::parse_toml(recipe, file));
  for (auto& [key, text] : params) {
    if (!text.starts_with('"')) continue;
    const detail::Value value = detail::parse_flag_value(text, {});
    if (const auto* const unquoted = value.as<std::string>()) text = *unquoted;
  }
  queue.add_params(params);
  queue.add_text(detail::kRecipeFile, recipe);
}

// The Trainer closes its callbacks while it handles the exception that ended the run.
bool is_being_interrupted() {
  if (!std::current_exception()) return false;
  try {
    throw;
  } catch (const Interrupted&) {
    return true;
  } catch (...) {
    return false;
  }
}

// Each logger has its own, so that a run can go to two servers.
std::filesystem::path queue_folder(const State& state, const std::string& logger) {
  return state.run_dir() / "mlflow" / mlflow::valid_name(logger);
}

}  // namespace

struct MlflowLogger::Session {
  Session(const Options& options, const State& state, const std::filesystem::path& folder,
          bool training)
      : is_training(training), queue(folder, state.timestamp().batch) {
    // The sender takes the run's start from the first line.
    if (training) begin(state);
    sender = std::make_unique<mlflow::Sender>(mlflow::Client(options.tracking_uri.value_or("")),
                                              identity_of(options, state.run_dir()), folder);
  }

  void begin(const State& state) {
    is_training = true;
    queue.add_status("RUNNING");
    add_recipe(queue, state.run_dir() / detail::kRecipeFile);
  }

  bool is_training;
  mlflow::Queue queue;
  std::unique_ptr<mlflow::Sender> sender;
};

void MlflowLoggerOptions::declare(OptionSet& options) {
  options.add("tracking_uri", tracking_uri, "The server's address, without credentials.")
      .by_default("`MLFLOW_TRACKING_URI`");
  options.add("experiment", experiment, "The experiment's name. It is created if it is new.")
      .by_default("`MLFLOW_EXPERIMENT_NAME`, `MLFLOW_EXPERIMENT_ID` or the server's default");
  options.add("run_name", run_name, "What MLflow calls the run.")
      .by_default("the name of `run.dir`");
  options.add("tags", tags, "Tags for the run, each as `key=value`.").check([this] {
    for (const std::string& tag : tags) {
      if (tag.find('=') != std::string::npos && !tag.starts_with('=')) continue;
      throw InputError("expected key=value, not " + detail::excerpt(tag));
    }
  });
  options.add("interval", interval, "How often to send a step. Evaluations are all sent.");
  options
      .add("flush_timeout", flush_timeout,
           "How long to wait for the server once training has ended.")
      .check([this] {
        if (flush_timeout.unit() != TimeUnit::WallTime) {
          throw InputError("expected wall time, such as \"30s\"");
        }
      });
  options.review({"tracking_uri"}, [this](Review& review) {
    if (!mlflow::has_credentials(tracking_uri.value_or(""))) return;
    // With no place, since that of a --set would show the value.
    review.fail_at({.key = "tracking_uri"},
                   "this key of the mlflow logger is stored with the run, so it cannot hold "
                   "credentials; set MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD");
  });
}

MlflowLogger::MlflowLogger(const Options& options) : options_(validated(options)) {
  set_name("mlflow");
}

MlflowLogger::~MlflowLogger() = default;

// Scoring a checkpoint sends nothing, so it needs no server.
void MlflowLogger::init(const State& state, Control& /*control*/) {
  if (!state.has_training_data()) return;
  if (state.run_dir().empty()) throw InputError("it needs run.dir");
  const mlflow::Client checked(options_.tracking_uri.value_or(""));
}

void MlflowLogger::fit_start(const State& state, Control& /*control*/) {
  if (session_) {
    session_->begin(state);
  } else {
    session_ = std::make_unique<Session>(options_, state, queue_folder(state, name()), true);
  }
}

void MlflowLogger::catch_up(const State& state) {
  const std::filesystem::path folder = queue_folder(state, name());
  if (session_ || !std::filesystem::exists(folder / mlflow::kQueueFile)) return;
  session_ = std::make_unique<Session>(options_, state, folder, false);
}

void MlflowLogger::record(const Record& record, const State& state) {
  if (!session_) return;
  const std::int64_t batch = record.timestamp.batch;
  if (record.kind != Record::Kind::Train ||
      options_.interval.includes_step(state, Event::BATCH_END)) {
    std::map<std::string, double> values;
    for (const auto& [key, value] : record.values) values[detail::chart_name(record, key)] = value;
    session_->queue.add_metrics(batch, values);
  }
  for (const auto& [key, attachment] : record.attachments) {
    session_->queue.add_attachment(detail::chart_name(record, key), batch, attachment);
  }
}

void MlflowLogger::fit_end(const State& /*state*/, Control& /*control*/) {
  session_->is_training = false;
  session_->queue.add_status("FINISHED");
}

void MlflowLogger::close() {
  const std::unique_ptr<Session> session = std::move(session_);
  if (!session) return;
  std::chrono::nanoseconds timeout(options_.flush_timeout.count());
  if (session->is_training) {
    session->queue.add_status(is_being_interrupted() ? "KILLED" : "FAILED");
    // Whoever ended the run is waiting, and a resume sends the rest.
    timeout = std::min<std::chrono::nanoseconds>(timeout, std::chrono::seconds(3));
  }
  session->sender->finish(timeout);
}

}  // namespace tactus
