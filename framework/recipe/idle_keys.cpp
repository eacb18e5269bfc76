#include "recipe/idle_keys.h"

#include <algorithm>
#include <format>

#include "core/strings.h"
#include "tactus/images/augmentation.h"

namespace tactus::detail {
namespace {

class IdleKeyFinder {
 public:
  explicit IdleKeyFinder(const Recipe& recipe)
      : samples_(recipe.traits()),
        // Only a recipe that Tactus wrote has all these tables.
        spells_out_defaults_(recipe.gives("loss_scaler") && recipe.gives("recovery") &&
                             recipe.gives("distributed") && recipe.gives("log")) {}

  /// `training` is the table whose keys it inherits.
  void check(const Value& table, const Value& training) {
    if (const Value* const on = table.find("enabled");
        on != nullptr && !OptionType<bool>::read(*on)) {
      return;
    }
    if (const Value* const sources = table.find("sources")) {
      for (const Value& source : sources->items) check(source, source);
      return;
    }
    const std::string type = table.text_at("type", training.text_at("type", "text"));
    // A program's own type may mean anything by a key.
    if (!matches_any({"text", "jsonl", "tar", "table", "parquet", "conll", "squad", "fasta", "chat",
                      "preferences"},
                     type)) {
      return;
    }
    check_for_model(table,
                    table.find("only_label") != nullptr || training.find("only_label") != nullptr);
    check_for_type(table, type);
  }

  void check_evaluator(const Value& table, const Value& training) {
    check(table, training);
    // A recipe that Tactus wrote also spells out what an evaluator inherits.
    if (spells_out_defaults_ || table.text_at("type", training.text_at("type")) != "images") return;
    images::Augmentation augmentation;
    OptionSet options;
    augmentation.declare(options);
    for (const std::string& key : options.keys()) {
      refuse(table, key.c_str(), "an evaluator's images are never augmented");
    }
  }

  Problems problems;

 private:
  void refuse(const Value& table, const char* key, std::string_view cause) {
    if (const Value* const value = table.find(key)) {
      problems.add(value->where, std::format("{}: it has no effect, since {}", key, cause));
    }
  }

  void check_for_model(const Value& table, bool chooses_rows) {
    const auto is_default = [&](const char* key, const char* usual) {
      return spells_out_defaults_ && table.text_at(key) == usual;
    };
    if (!samples_.has_labels() && !chooses_rows && !is_default("label", "label")) {
      refuse(table, "label", samples_.why_no_labels);
    }
    if (samples_.labels != LabelKind::Classes) {
      refuse(table, "label_separator", R"(the model's problem_type is not "multi_label")");
    }
    const bool takes_rows = samples_.extent == SampleTraits::Extent::Row;
    if (takes_rows && table.text_at("layout") == "windows" && !is_default("layout", "windows")) {
      refuse(table, "layout", "only a language model reads running text");
    }
    if ((!takes_rows || samples_.labels == LabelKind::WordClasses) &&
        table.text_at("lists") == "texts") {
      refuse(table, "lists", "this model takes a list for one text");
    }
    if (takes_rows) refuse(table, "stride", "this model makes no windows");
  }

  // The sources of a mix have the keys of every type.
  void check_for_type(const Value& table, const std::string& type) {
    if (const Value* const members = table.find("members");
        type != "tar" && members != nullptr && (!members->is_list() || !members->items.empty())) {
      refuse(table, "members", "the files are not of the type \"tar\"");
    }
    if (type == "table" || type == "parquet") return;
    for (const char* const key : {"header", "delimiter"}) {
      refuse(table, key, "the files are not of the type \"table\"");
    }
  }

  SampleTraits samples_;
  bool spells_out_defaults_;
};

}  // namespace

void refuse_idle_data_keys(const Recipe& recipe) {
  const Value* const training = recipe.given().find("data.train");
  // A run that was begun before these were refused goes on.
  if (training == nullptr || recipe.settings.run.defaults == 1) return;
  IdleKeyFinder finder(recipe);
  finder.check(*training, *training);
  const Value* const sources = training->find("sources");
  const Value& inherited = sources != nullptr ? sources->items.at(0) : *training;
  if (const Value* const evaluators = recipe.given().find("evaluators")) {
    for (const Value& evaluator : evaluators->items) finder.check_evaluator(evaluator, inherited);
  }
  finder.problems.throw_if_any();
}

}  // namespace tactus::detail
