#include "lower/request.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/require.hpp"

namespace kinkbound::io {

void Notes::assume(std::string sentence) {
  if (std::ranges::count(assumptions, sentence) == 0) {
    assumptions.push_back(std::move(sentence));
  }
}

void Notes::guess(std::string subject, std::string remedy) {
  if (std::ranges::count(guesses, subject, &Guess::subject) == 0) {
    guesses.push_back({std::move(subject), std::move(remedy)});
  }
}

GraphModel Notes::added_to(GraphModel model) const {
  model.assumptions.insert(model.assumptions.end(), assumptions.begin(), assumptions.end());
  model.guesses.insert(model.guesses.end(), guesses.begin(), guesses.end());
  return model;
}

bool is_open(const Guess& guess) { return guess.remedy.starts_with("give `"); }

void require_nothing_open(const std::vector<Guess>& guesses) {
  std::string text;
  for (const Guess& guess : guesses) {
    if (is_open(guess)) {
      text += fmt::format("{}{} would be a guess: {}", text.empty() ? "" : "; and ", guess.subject,
                          guess.remedy);
    }
  }
  require(text.empty(), "{}", text);
}

std::string not_two_layers(Index hidden_layers) {
  return fmt::format(
      "the network has {} hidden layer{}, but this needs two layers, of which one is hidden",
      hidden_layers, hidden_layers == 1 ? "" : "s");
}

}  // namespace kinkbound::io
