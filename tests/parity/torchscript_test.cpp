#include "tactus/tasks/torchscript.h"

#include <torch/csrc/jit/serialization/import.h>

#include "support/jobs.h"
#include "support/recipes.h"
#include "support/tensors.h"
#include "tactus/data/tensor_dataset.h"
#include "tactus/weights/safetensors.h"

namespace tactus::test {
namespace {

// A recipe for tied.pt that trains as make_torchscript_golden.py does.
struct ScriptProject : Workspace {
  ScriptProject() {
    fs::copy(source_folder() / "tests/parity/golden/torchscript", ".");
    write("recipe.toml", R"(
      run = {dir = "run", device = "cpu"}
      log.level = "error"
      model = {type = "torchscript", file = "tied.pt"}
      data.train = {type = "tensors", files = "data.safetensors"}
      data.eval.files = "data.safetensors"
      train = {max_duration = "2ep", batch_size = 8, shuffle = false}
      optimizer = {type = "sgd", lr = 0.1}
      scheduler.type = "constant"
      callbacks = [{type = "checkpoint_saver", interval = "2ba"}]
    )");
  }
};

constexpr const char* kScriptExport = "run/checkpoints/latest/module.pt";

void write_script_images() {
  write_safetensors("images.safetensors",
                    {{"pixels", at::arange(24 * 3 * 8 * 8, at::kDouble).sin().view({24, 3, 8, 8})},
                     {"labels", at::arange(24) % 3}});
}

Strings convolutional_script() {
  write_script_images();
  return {"model.file=convolutional.pt", "model.loss=cross_entropy",
          "data.train.files=images.safetensors", "data.eval.files=images.safetensors"};
}

std::string script_error(const Strings& assignments) {
  fs::remove_all("run");
  try {
    fit(Assembled(assignments).setup);
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace

TEST_CASE_METHOD(ScriptProject,
                 "a TorchScript module trains as in PyTorch, and is written as TorchScript") {
  const auto [loss, target] =
      GENERATE(table<std::string, std::string>({{"module", "labels"},
                                                {"cross_entropy", "labels"},
                                                {"cross_entropy", "shares"},
                                                {"binary_cross_entropy", "shares"},
                                                {"mse", "shares"},
                                                {"l1", "shares"}}));
  CAPTURE(loss, target);
  TensorMap expected = under(read_safetensors("expected.safetensors"), loss + "-" + target + "/");
  for (auto& [name, tensor] : expected) tensor = tensor.to(at::kDouble);
  const at::Tensor logits = expected.extract("logits").mapped();
  check_all_close(fit(Assembled({"model.loss=" + loss, "model.target=" + target}).setup), expected,
                  1e-5);

  TorchScriptModel exported({.file = kScriptExport});
  exported.eval();
  const TensorMap data = read_safetensors("data.safetensors");
  check_close(exported.forward({.per_sample = data}).at("logits"), logits, 1e-5);
  if (loss == "cross_entropy" && target == "labels") {
    const auto accuracy =
        logits.argmax(1).eq(data.at("labels")).to(at::kDouble).mean().item<double>();
    CHECK_THAT(logged("run", "accuracy", "eval").at(6), WithinAbs(accuracy, 1e-9));
  }
}

TEST_CASE_METHOD(ScriptProject,
                 "a TorchScript module resumes exactly, and is written with its averaged weights") {
  const Strings settings =
      Strings{"algorithms.ema.half_life=2ba"} + GENERATE(Strings(), Strings{"run.precision=bf16"});
  const Strings recipe = GENERATE(false, true) ? settings + convolutional_script() : settings;
  CAPTURE(recipe);
  const TensorMap unbroken = fit(Assembled(recipe + Strings{"run.dir=whole"}).setup);
  CHECK_THROWS(fit(with(Assembled(recipe).setup, crash_at(Event::BATCH_END, 5))));
  for (const char* file : {"tied.pt", "convolutional.pt"}) write(file, "another module by now");
  CHECK(identical(fit(Assembled(recipe).setup), unbroken));

  const TensorMap averaged = read_safetensors("run/checkpoints/latest/model.safetensors");
  CHECK_FALSE(identical(averaged, unbroken));
  const TorchScriptModel exported(
      {.file = kScriptExport, .loss = TorchScriptOptions::Loss::CrossEntropy});
  CHECK(identical(exported.weights(), averaged));
}

TEST_CASE_METHOD(ScriptProject, "a TorchScript module follows the mode of each of its parts") {
  TorchScriptModel model(
      {.file = "convolutional.pt", .loss = TorchScriptOptions::Loss::CrossEntropy});
  const Batch batch{.per_sample = {{"pixel_values", at::randn({4, 3, 8, 8})}}};
  const auto repeats = [&] {
    return model.forward(batch).at("logits").equal(model.forward(batch).at("logits"));
  };
  const auto tracked = [&] { return model.weights().at("1.num_batches_tracked").item<int>(); };
  CHECK_FALSE(repeats());
  CHECK(tracked() == 2);
  model.named_children()["2"]->eval();
  CHECK(repeats());
  CHECK(tracked() == 4);
  model.eval();
  CHECK(repeats());
  CHECK(tracked() == 4);
}

TEST_CASE_METHOD(ScriptProject,
                 "a TorchScript module trains on image files, with their algorithms") {
  const std::string pets = source_folder() / "tests/fixtures/images/pets";
  fit(Assembled({"model.file=convolutional.pt", "model.loss=cross_entropy",
                 "data.eval.files=" + pets, "data.train.type=images", "data.train.size=16",
                 "data.train.flip=true", "data.train.files=" + pets,
                 "algorithms=[{type='mixup'}, {type='label_smoothing'}]"})
          .setup);
  CHECK(logged("run", "accuracy", "eval").size() == 2);
  CHECK(fs::exists(kScriptExport));
  CHECK_THAT(contents_of("run/checkpoints/latest/classes.json"), ContainsSubstring("cat"));
  CHECK_THAT(contents_of("run/checkpoints/latest/preprocessor_config.json"),
             ContainsSubstring("0.485"));
}

TEST_CASE_METHOD(ScriptProject, "a part that was saved in eval mode stays so, also on resuming") {
  torch::jit::Module script = torch::jit::load("convolutional.pt");
  script.train();
  script.attr("1").toModule().eval();
  script.save("convolutional.pt");
  CHECK_THROWS(fit(with(Assembled(convolutional_script()).setup, crash_at(Event::BATCH_END, 5))));
  CHECK(fit(Assembled(convolutional_script()).setup).at("1.num_batches_tracked").item<int>() == 0);
}

TEST_CASE_METHOD(ScriptProject, "a TorchScript module that needs too much memory is told so") {
  CHECK_THAT(script_error({"train.memory_budget_gib=1e-9"}),
             ContainsSubstring("out of memory with one sample at once"));
}

TEST_CASE_METHOD(ScriptProject, "a TorchScript module's loss is told whose turn it is") {
  fit(Assembled(
          {"model.file=game.pt", "optimizer=", "optimizer.type=alternating",
           "optimizer.turns=[{name='hunter', match='hunter.*'}, {name='prey', match='prey.*'}]"})
          .setup);
  CHECK(logged("run", "loss/hunter").at(5) > 0);
  CHECK(logged("run", "loss/prey").at(6) < 0);
  CHECK(logged("run", "loss/prey", "eval").at(6) == -logged("run", "loss/hunter", "eval").at(6));
}

TEST_CASE_METHOD(ScriptProject, "a TorchScript module that would train wrongly is refused") {
  const auto error_of = [](const std::string& file) {
    return script_error({"model.file=" + file, "model.loss=cross_entropy", "model.inputs=x"});
  };
  CHECK_THAT(error_of("traced_norm.pt"),
             ContainsSubstring(R"(traced_norm.pt: batch_norm in "1" does the same)"));
  CHECK_THAT(error_of("traced_dropout.pt"), ContainsSubstring(R"(dropout in "1" does the same)"));
  CHECK_THAT(error_of("frozen.pt"), ContainsSubstring("it is frozen"));
  CHECK_THAT(error_of("counter.pt"), ContainsSubstring("changes self.calls"));
  CHECK_THAT(error_of("historian.pt"), ContainsSubstring("changes self.sizes"));
  CHECK_THAT(error_of("data.safetensors"), ContainsSubstring("not what torch.jit.save writes"));
  CHECK(error_of("traced_plain.pt") == "no error");

  CHECK_THAT(script_error({"model.file=traced_plain.pt"}), ContainsSubstring("no method loss()"));
  CHECK_THAT(script_error({"model.file=traced_plain.pt", "model.loss=cross_entropy"}),
             ContainsSubstring("list its tensors in model.inputs"));
  CHECK_THAT(script_error({"model.inputs=['x', 'x', 'x']"}),
             ContainsSubstring("forward() takes 2"));
  CHECK_THAT(script_error({"model.loss=mse"}),
             ContainsSubstring("[8, 3], which does not fit a target of Long [8]"));
  CHECK_THAT(script_error({"model.loss=binary_cross_entropy", "model.target=x"}),
             ContainsSubstring("from 0 to 1"));
}

TEST_CASE_METHOD(Workspace, "files of tensors are one dataset, if their rows agree") {
  const auto read = [] { return TensorDataset(TensorDatasetOptions{{"*.safetensors"}}); };
  write_safetensors("a.safetensors", {{"x", at::arange(4).view({2, 2})}});
  write_safetensors("b.safetensors", {{"x", at::arange(4, 10).view({3, 2})}});
  const TensorDataset both = read();
  CHECK(both.size() == 5);
  CHECK(both.load(std::vector<std::int64_t>{4, 0})
            .at("x")
            .equal(at::tensor({8L, 9L, 0L, 1L}).view({2, 2})));

  write_safetensors("b.safetensors", {{"x", at::arange(5, 11).view({3, 2})}});
  CHECK(read().fingerprint() != both.fingerprint());
  write_safetensors("b.safetensors", {{"x", at::zeros({3, 2})}});
  CHECK_THAT(input_error_of(read), ContainsSubstring("b.safetensors: its rows are (x: Float [2])"));
  write_safetensors("b.safetensors", {{"x", at::zeros({3, 2})}, {"y", at::zeros({2})}});
  CHECK_THAT(input_error_of(read), ContainsSubstring(R"("x" has 3 rows and "y" has 2)"));
}

}  // namespace tactus::test
