// The program with an algorithm that makes one process go wrong in one step, and callbacks that
// log what is hard to pass on or that scale the rate in one process.
#include <ATen/ATen.h>

#include <cmath>
#include <csignal>
#include <fstream>
#include <limits>

#include "tactus/app/cli.h"
#include "tactus/core/errors.h"
#include "tactus/recipes/standard_registry.h"
#include "tactus/train/model.h"

namespace {

using namespace tactus;

enum class Harm : std::uint8_t { Throw, Kill, Hang, Terminate, Stop, Poison, Exhaust, Signal };

struct SaboteurOptions {
  std::int64_t rank = 1;
  std::int64_t batch = 6;
  Harm harm = Harm::Throw;

  void declare(OptionSet& options) {
    options.add("rank", rank, "Where.");
    options.add("batch", batch, "When.");
    options.add_choice(
        "harm", harm, {"throw", "kill", "hang", "terminate", "stop", "poison", "exhaust", "signal"},
        "What.");
  }
};

class Saboteur : public Algorithm {
 public:
  using Options = SaboteurOptions;

  explicit Saboteur(const Options& options) : options_(options) {}

  bool matches(Event event, const State& state) const override {
    return event == Event::AFTER_LOSS && state.rank() == options_.rank &&
           state.timestamp().batch + 1 == options_.batch;
  }

  void apply(Event /*event*/, State& state, Control& control) override {
    const Harm harm = options_.harm;
    if (harm == Harm::Throw) throw Error("sabotage");
    if (harm == Harm::Kill) std::raise(SIGKILL);
    if (harm == Harm::Hang) std::raise(SIGSTOP);
    // Twice, as when a scheduler signals both a process and its launcher.
    if (harm == Harm::Terminate && std::raise(SIGTERM) == 0) std::raise(SIGTERM);
    if (harm == Harm::Signal) std::raise(SIGTERM);
    if (harm == Harm::Stop) control.request_stop("sabotage");
    if (harm == Harm::Poison) {
      state.loss_sums()[0] = state.loss_sums()[0] * std::numeric_limits<double>::quiet_NaN();
    }
    if (harm == Harm::Exhaust && !std::exchange(has_exhausted_, true)) {
      run_out_of_memory_in_backward(state.model());
    }
  }

 private:
  // Late in the pass, when most buckets have been sent.
  static void run_out_of_memory_in_backward(const Model& model) {
    model.unique_parameters()
        .at("bert.embeddings.LayerNorm.bias")
        .register_hook([first = std::make_shared<bool>(true)](const at::Tensor&) {
          TORCH_CHECK_WITH(OutOfMemoryError, !std::exchange(*first, false), "sabotage");
        });
  }

  Options options_;
  bool has_exhausted_ = false;
};

class Chatterer : public Callback {
  void eval_end(const State& state, Control& control) override {
    const std::string batch = std::to_string(state.timestamp().batch);
    control.log("not_a_number", std::numeric_limits<double>::quiet_NaN());
    control.log("infinite", std::numeric_limits<double>::infinity());
    const std::vector<std::string> names = {"größe", "C++",    "C##",
                                            "../x/", "\xFF😀", std::string(300, 'n')};
    for (std::size_t i = 0; i < names.size(); ++i) {
      control.log("odd/" + names[i], static_cast<double>(i));
    }
    control.log_text("note", "<b>batch</b> " + batch);
    control.log_table("table", {{"batch", "text"}, {{batch, "a \"b\"\n"}}});
    const std::filesystem::path file = state.run_dir() / "same name #1?.bin";
    std::ofstream(file) << '\0' << '\xFF' << batch;
    control.log_file("file", file);
  }
};

class Painter : public Callback {
  void eval_end(const State& state, Control& control) override {
    const at::Tensor bytes = (at::arange(24) + state.timestamp().batch).to(at::kByte);
    control.log_image("picture", bytes.view({3, 2, 4}));
    control.log_histogram("spread", at::cat({bytes.to(at::kFloat), at::full({1}, NAN)}), 2);
  }
};

class LoneScaler : public Callback {
 public:
  struct Options {
    bool too_late = false;

    void declare(OptionSet& options) {
      options.add("too_late", too_late, "After they have agreed.");
    }
  };

  explicit LoneScaler(const Options& options)
      : event_(options.too_late ? Event::BEFORE_DATALOADER : Event::BATCH_END) {}

  void on_event(Event event, const State& state, Control& control) override {
    if (event != event_ || state.rank() > 0 || state.timestamp().batch != 3) return;
    control.set_learning_rate_scale(0.25);
  }

 private:
  Event event_;
};

}  // namespace

int main(int argc, char** argv) {
  Registry registry = standard_registry();
  registry.algorithms.add<Saboteur>("saboteur", "Makes one process go wrong.");
  registry.callbacks.add<Chatterer>("chatterer", "Logs awkward things at each evaluation.");
  registry.callbacks.add<Painter>("painter", "Logs an image and a histogram at each evaluation.");
  registry.callbacks.add<LoneScaler>("lone_scaler", "Scales the rate in the first process only.");
  return run_cli(argc, argv, registry);
}
