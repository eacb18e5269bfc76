#include "support/small_bert.h"

namespace tactus::test {
namespace {

struct EditedBert : SmallBert {
  TensorMap trained_with(Event event, const std::function<void(at::Tensor&)>& edit) const {
    TrainerSetup made = setup("2ba");
    made.algorithms = {std::make_shared<Meddler>(
        event, [=](State& state) { edit(state.batch().per_token.at("labels")); })};
    return fit(
        with(made, at_event(Event::AFTER_FORWARD, -1, [](const State& state, Control&) {
               CHECK(state.batch().on_host().at("labels").equal(state.batch().at("labels").cpu()));
             })));
  }

  std::optional<EmulatedGpu> gpu;
};

}  // namespace

TEST_CASE_METHOD(EditedBert,
                 "labels that change at BEFORE_FORWARD reach the loss and the host's copy") {
  if (GENERATE(false, true)) gpu.emplace();
  const auto in_place = [](at::Tensor& labels) { labels.masked_fill_(labels != kNoLabel, 7); };
  const auto replaced = [](at::Tensor& labels) {
    labels = labels.masked_fill(labels != kNoLabel, 7);
  };
  const TensorMap expected = trained_with(Event::BEFORE_TRAIN_BATCH, in_place);
  CHECK(identical(trained_with(Event::BEFORE_FORWARD, in_place), expected));
  CHECK(identical(trained_with(Event::BEFORE_FORWARD, replaced), expected));
}

TEST_CASE_METHOD(EditedBert,
                 "a change to which labels count is refused once they have been counted") {
  if (GENERATE(false, true)) gpu.emplace();
  const auto label_all = [](at::Tensor& labels) { labels.fill_(7); };
  CHECK_NOTHROW(trained_with(Event::BEFORE_TRAIN_BATCH, label_all));
  CHECK_THROWS_WITH(trained_with(Event::BEFORE_FORWARD, label_all),
                    ContainsSubstring("at BEFORE_TRAIN_BATCH or earlier"));
}

}  // namespace tactus::test
