// What the text and the page of `reproduce` both say.
#pragma once

#include <string>
#include <vector>

#include "paper/reproduce/reproduce.hpp"

namespace kinkbound::report::reproduce_words {

struct KindWords {
  reproduction::Kind kind;
  const char* key;
  /// Both are empty for settings.
  const char* label;
  const char* meaning;
};

const KindWords& words(reproduction::Kind kind);
/// The kinds with a label that occur in `result`.
std::vector<KindWords> legend(const reproduction::Result& result);

/// Brackets and floors are rounded outwards.
std::string cell_text(const reproduction::Cell& cell, reproduction::Kind kind);
bool holds_words(const reproduction::Table& table, std::size_t column);

std::string verdict(const reproduction::Experiment& experiment);
std::string introduction(const reproduction::Result& result);
/// Empty if all experiments were finished.
std::string unfinished_text(const reproduction::Result& result);

}  // namespace kinkbound::report::reproduce_words
