#include "datasets/held_out.h"

#include <set>

#include "data/class_counts.h"
#include "support/recipes.h"
#include "support/tables.h"

namespace tactus::test {
namespace {

// Each row makes three samples, and one in ten is of the class "pos".
struct LongRows : TableProject {
  LongRows() {
    std::string rows = "text,label\n";
    for (int row = 0; row < 50; ++row) {
      rows += std::format("good film . bad film . fine,{}\n", row % 10 == 0 ? "pos" : "neg");
    }
    write("rows.csv", rows);
  }

  Strings settings = {"data.train.max_length=5", "data.train.too_long=split",
                      "data.train.held_out=0.2"};
};

std::set<std::int64_t> lines_in(const Dataset& data) {
  std::set<std::int64_t> lines;
  for (std::int64_t index = 0; index < data.size(); ++index) {
    lines.insert(data.load({&index, 1}).origins.at(0).line);
  }
  return lines;
}

}  // namespace

TEST_CASE_METHOD(LongRows,
                 "a held-out share has whole rows, and on request that share of each class") {
  const bool stratifies = GENERATE(false, true);
  const Assembled built(settings + Strings{std::format("data.train.stratify={}", stratifies)});
  const Dataset& held_out = *built.setup.evaluators.at(0).data;
  CHECK(held_out.size() == 30);
  CHECK(lines_in(held_out).size() == 10);
  CHECK(lines_in(*built.setup.train_data).size() == 40);
  if (stratifies) {
    CHECK(detail::count_classes(held_out, held_out.size()) == std::vector<std::int64_t>{27, 3});
  }
  CHECK_THAT(check(settings + Strings{"data.train.stratify=true", "model.type=masked_lm"}).err,
             ContainsSubstring("stratify needs one class for each row"));
}

TEST_CASE_METHOD(LongRows, "a run whose held-out share parted its rows keeps that split") {
  const auto whole = Assembled(settings + Strings{"data.train.held_out=0"}).setup.train_data;
  const detail::DatasetSplit as_released = detail::hold_out(whole, 0.2, detail::SplitBy::Sample);
  REQUIRE(lines_in(*as_released.held_out).size() > 10);
  {
    Assembled first(settings);
    first.setup.train_data = as_released.rest;
    fit(std::move(first.setup));
  }
  CHECK(lines_in(*Assembled(settings).setup.evaluators.at(0).data) ==
        lines_in(*as_released.held_out));
  train(settings + Strings{"train.max_duration=3ba"});
}

}  // namespace tactus::test
