#include "../../callbacks/event_file.h"
#include "checkpoint/run_outputs.h"
#include "support/toys.h"
#include "tactus/images/decoding.h"
#include "tactus/train/callback_harness.h"

namespace tactus::test {
namespace {

template <class Kind>
std::vector<Kind> attached_by(const std::function<void(Control&)>& attach) {
  CallbackHarness harness(
      at_event(Event::BATCH_END, -1, [&](const State&, Control& control) { attach(control); }));
  harness.step();
  return harness.attached<Kind>("key");
}

LoggedImage as_logged_image(const at::Tensor& tensor) {
  return attached_by<LoggedImage>([&](Control& control) { control.log_image("key", tensor); })
      .at(0);
}

LoggedHistogram as_histogram(const at::Tensor& tensor, std::int64_t bins = 4) {
  const auto attach = [&](Control& control) { control.log_histogram("key", tensor, bins); };
  return attached_by<LoggedHistogram>(attach).at(0);
}

// [3, H, W]
at::Tensor pixels_logged_for(const at::Tensor& tensor) {
  return images::decode(as_logged_image(tensor).png, "the image");
}

using Counts = std::vector<std::int64_t>;

}  // namespace

TEST_CASE("a logged image keeps its pixels, and a batch becomes a grid") {
  const at::Tensor bytes = at::arange(90).to(at::kByte).view({3, 3, 2, 5});
  CHECK(pixels_logged_for(bytes[1]).equal(bytes[1]));
  CHECK(pixels_logged_for((bytes[1] / 255.0).requires_grad_()).equal(bytes[1]));
  CHECK(pixels_logged_for(bytes[1][0].t())[2].equal(bytes[1][0].t()));
  CHECK(as_logged_image(at::ones({4, 2, 2})).channels == 4);

  const at::Tensor grid = pixels_logged_for(bytes);
  REQUIRE(grid.sizes() == at::IntArrayRef{3, 6, 12});
  CHECK(grid.slice(1, 0, 2).slice(2, 7).equal(bytes[1]));
  CHECK(grid.slice(1, 4).slice(2, 0, 5).equal(bytes[2]));
  CHECK(grid.sum().equal(bytes.sum()));
}

TEST_CASE("an image may be empty, huge or out of range, but not of another shape or type") {
  const at::Tensor wild = at::tensor({kNaN, -1.0, 0.5, 7.0, HUGE_VAL}).view({1, 5});
  CHECK(pixels_logged_for(wild)[0][0].equal(at::tensor({0, 0, 128, 255, 255}).to(at::kByte)));
  CHECK(attached_by<LoggedImage>([](Control& control) {
          control.log_image("key", at::zeros({0, 3, 8, 8}));
        }).empty());
  const LoggedImage wide = as_logged_image(at::ones({1}).expand({1000, 1LL << 32}));
  CHECK(wide.width == 4096);
  CHECK(wide.height == 1);
  CHECK(as_logged_image(at::ones({1}).expand({1 << 30, 1, 1, 1})).width == (32 * 3) - 2);
  CHECK_THROWS_WITH(as_logged_image(at::zeros({8, 8, 3})), ContainsSubstring("not [8, 8, 3]"));
  CHECK_THROWS_WITH(as_logged_image(at::zeros({8})), ContainsSubstring("must be [H, W]"));
  CHECK_THROWS_WITH(as_logged_image(at::zeros({8, 8}, at::kLong)), ContainsSubstring("not Long"));
}

TEST_CASE("a histogram has the bins of LibTorch's, and counts apart what is not finite") {
  const at::Tensor values = at::arange(1'200'000, at::kDouble).sin();
  const auto [counts, edges] = at::histogram(values, 7);
  const LoggedHistogram logged = as_histogram(at::cat({values, at::tensor({kNaN, -HUGE_VAL})}), 7);
  CHECK(at::tensor(logged.counts).equal(counts.to(at::kLong)));
  CHECK(at::tensor(logged.edges).allclose(edges, 1e-12, 1e-12));
  CHECK_THAT(logged.sum_of_squares, WithinRel(values.square().sum().item<double>(), 1e-9));
  CHECK(logged.not_finite == 2);
}

TEST_CASE("a histogram copes with no values, one value and the widest range") {
  CHECK(as_histogram({}).counts.empty());
  CHECK(as_histogram(at::zeros({0})).counts.empty());
  CHECK(as_histogram(at::full({3}, kNaN)).not_finite == 3);
  CHECK(as_histogram(at::full({2, 3}, 5, at::kBFloat16)).edges == std::vector<double>{5, 5});
  CHECK(as_histogram(at::tensor({-1.7e308, 1.0, 1.7e308})).counts == Counts{1, 0, 1, 1});
  CHECK(as_histogram(at::eye(2).to_sparse()).counts == Counts{2, 0, 0, 2});
  CHECK_THROWS_WITH(as_histogram(at::ones({1}), 0), ContainsSubstring("from 1 to 1024 bins"));
}

// The golden file comes from check_tensorboard.py.
TEST_CASE("images and histograms have the very bytes that TensorBoard writes") {
  CHECK(detail::image_record(1.5, 2, "a", {300, 2, 3, "png"}) +
            detail::histogram_record(2.5, 3, "b", as_histogram(at::tensor({1.0, 2.0, 5.0}), 2)) ==
        contents_of(source_folder() / "tests/parity/golden/composer/attachments.tfrecord"));
}

TEST_CASE_METHOD(Workspace, "a resumed run has each image and histogram once") {
  const auto setup = [](const fs::path& run) {
    TrainerSetup all = saving_setup(run);
    all.clock = [] { return std::chrono::seconds(0); };
    return with(all, at_event(Event::BATCH_END, -1, [](const State& state, Control& control) {
                  control.log_image("../weights", state.model().weights().at("hidden"));
                  control.log_histogram("spread", state.model().weights().at("hidden"));
                }));
  };
  fit(setup("whole"));
  CHECK_THROWS(fit(with(setup("broken"), crash_at(Event::BATCH_CHECKPOINT, 7))));
  fit(setup("broken"));
  CHECK(metrics_of("broken") == metrics_of("whole"));
  CHECK(names_in("broken/logged_images").size() == 10);
  const std::string last = metrics_of("broken", "train").back()["../weights"]["image"];
  CHECK(last.starts_with("logged_images/___weights-10-"));
  CHECK(contents_of("broken/" + last).starts_with("\x89PNG"));
  CHECK(detail::RunOutputs("broken").contains(last));
}

}  // namespace tactus::test
