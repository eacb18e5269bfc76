#include <format>
#include <iostream>

#include "cli/commands.h"
#include "core/strings.h"
#include "recipe/assembly.h"

namespace tactus::detail {

void prepare_command(const RecipeSource& source, const Registry& registry) {
  const Recipe recipe(source, registry);
  log::set_level(recipe.settings.log.level);
  const TrainerSetup setup = assemble_data(recipe);
  const auto print = [](const std::string& name, const Dataset& data) {
    std::int64_t tokens = 0;
    for (std::int64_t index = 0; index < data.size(); ++index) tokens += data.tokens_in(index);
    std::cout << std::format("{}: {} samples, {} tokens\n", name, with_commas(data.size()),
                             with_commas(tokens));
  };
  print("train", *setup.train_data);
  for (const Evaluator& evaluator : setup.evaluators) print(evaluator.name, *evaluator.data);
  if (const auto classes = setup.train_data->class_names(); !classes.empty()) {
    std::cout << std::format("classes: {}\n", brief_list(classes));
  }
}

}  // namespace tactus::detail
