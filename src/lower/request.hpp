// What every reader of models is asked, and what it notes on the way.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "kinkbound/io.hpp"

namespace kinkbound::io {

namespace policy {
struct Normaliser;
}

/// What a model is read for.
enum class Purpose : std::uint8_t {
  bounds,
  /// A head that cannot be a layer, such as ArgMax, is left out, as the model may be a classifier.
  audit,
  /// What the options leave open is read as it was up to version 0.2, and stays among the guesses.
  certificate,
};

struct ModelRequest : ReadOptions {
  /// Reads the file that `normalize` names.
  ModelRequest(const ReadOptions& options = {});  // NOLINT: implicit

  /// Null unless `normalize` names a file.
  std::shared_ptr<const policy::Normaliser> normaliser;
  Purpose purpose = Purpose::bounds;
  /// The caller takes only a two-layer network.
  bool two_layers = false;
  /// See formats/stored/earlier.hpp.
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

/// Whether it is the user's to settle, which its remedy says by starting with "give `option`".
/// Such a guess is refused. The others are listed, and only `strict` refuses them.
bool is_open(const Guess& guess);
void require_nothing_open(const std::vector<Guess>& guesses);

/// The start of a refusal: "the network has 3 hidden layers, but this needs two layers ...".
std::string not_two_layers(Index hidden_layers);

}  // namespace kinkbound::io
