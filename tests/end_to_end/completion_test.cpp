#include <cstdlib>

#include "core/strings.h"
#include "support/program.h"

namespace tactus::test {
namespace {

// Each prints what its shell offers for the lines in lines.txt, a line for each.
constexpr const char* kBashDriver = R"sh(
source ./script
compopt() { [[ $2 != default ]] || mapfile -t COMPREPLY < <(compgen -f -- "$typed"); }
while IFS= read -r COMP_LINE; do
  read -ra COMP_WORDS <<<"${COMP_LINE//=/ = }"
  COMP_POINT=${#COMP_LINE} COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
  _tactus tactus "${COMP_WORDS[-1]}"
  echo "${COMPREPLY[*]}"
done <lines.txt
)sh";

constexpr const char* kFishDriver = R"sh(
source ./script
for line in (cat lines.txt)
    echo (complete --do-complete $line | string replace --all --regex '^.*=|\t.*' '')
end
)sh";

// It completes only at a terminal, where a key prints the last word after a tab.
constexpr const char* kZshDriver = R"sh(
zmodload zsh/zpty
print -r 'autoload -U compinit; compinit -u -D; source ./script
show() { print -r -- ${${(Q)${(z)BUFFER}[-1]}#*=} >>offered; BUFFER= }
zle -N show; bindkey -e "^T" show; print ready$?' >setup
zpty shell zsh -f -i
zpty -w shell 'source ./setup'
zpty -r shell output '*ready0*'
for line in ${(f)"$(<lines.txt)"}; zpty -w -n shell $line$'\t\C-t'
zpty -w shell exit
zpty -r shell >/dev/null
cat offered
)sh";

}  // namespace

TEST_CASE_METHOD(Workspace, "a shell completes commands, flags, values, recipes, tasks and files") {
  const auto [shell, driver] = GENERATE(table<std::string, std::string>(
      {{"bash", kBashDriver}, {"zsh", kZshDriver}, {"fish", kFishDriver}}));
  CAPTURE(shell);
  const std::string awkward = "odd $(touch ran) 'name.toml";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"tactus swe", "sweep"},
      {"tactus --plugin a.so checkpoint ver", "verify"},
      {"tactus report --wat", "--watch"},
      {"tactus eval x --no-h", "--no-header"},
      {"tactus sweep x --mode mi", "min"},
      {"tactus convert --dtype=bf", "bf16"},
      {"tactus train --set a=b bert/ti", "bert/tiny"},
      {"tactus new quest", "question_answerer"},
      {"tactus new plu", "plugin"},
      {"tactus list recip", "recipes"},
      {"tactus completion zs", "zsh"},
      {"tactus train odd", awkward},
      {"tactus report a b odd", awkward},
      {"tactus predict x --input odd", awkward},
  };
  std::string lines;
  Strings expected;
  for (const auto& [line, offered] : cases) {
    lines += line + "\n";
    expected.push_back(offered);
  }
  write("lines.txt", lines);
  write(awkward, "");
  write("driver", driver);
  write("script", run_tactus({"completion", shell}).out);
  CHECK_THAT(contents_of("script"), !ContainsSubstring("--check-run"));

  const std::string path = binary_folder().string() + ":" + std::getenv("PATH");
  const Outcome outcome =
      Program({"-i", "PATH=" + path, "HOME=" + fs::current_path().string(), shell, "driver"},
              "/usr/bin/env")
          .finish();
  constexpr int kNotFound = 127;
  if (outcome.status == kNotFound && shell != "bash") SKIP("needs " << shell);
  INFO(outcome.err);
  CHECK(detail::split(detail::trim(outcome.out), '\n') == expected);
  CHECK_FALSE(fs::exists("ran"));
}

}  // namespace tactus::test
