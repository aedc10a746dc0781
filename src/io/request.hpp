// What every reader of models is asked, and what it notes on the way.
#pragma once

#include <string>
#include <vector>

#include "kinkbound/io.hpp"

namespace kinkbound::io {

struct ModelRequest : ReadOptions {
  ModelRequest(const ReadOptions& options = {}) : ReadOptions(options) {}  // NOLINT: implicit

  /// `layers` and `more_layers` as one list.
  [[nodiscard]] std::vector<std::string> layer_list() const;
  void set_layers(const std::vector<std::string>& list);

  /// The caller takes only a two-layer network.
  bool two_layers = false;
  /// Multiply large dense steps through BLAS, whose rounding depends on the processor.
  bool through_blas = false;
};

struct Notes {
  /// These record a sentence once.
  void assume(std::string sentence);
  void guess(std::string subject, std::string remedy);

  /// Puts the notes after those that `model` has.
  [[nodiscard]] GraphModel added_to(GraphModel model) const;

  std::vector<std::string> assumptions;
  std::vector<Guess> guesses;
};

/// The start of a refusal: "the network has 3 hidden layers, but this needs two layers ...".
std::string not_two_layers(Index hidden_layers);

}  // namespace kinkbound::io
