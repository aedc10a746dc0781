#pragma once

#include "kinkbound/network.hpp"
#include "kinkbound/question.hpp"
#include "model/exact.hpp"

namespace kinkbound {

/// Validates both, and returns the question with its domain written out in the network's dimension.
/// Refuses one that is not plain.
Question checked_question(const Network& network, Question question);
/// The same for a network of any depth, of which only the sizes matter. Settings that change
/// nothing are cleared, and the inputs are sorted.
Question checked_question(Index inputs, Index outputs, Question question);

/// Whether a checked question has one norm, no scales, and lets every input vary.
bool is_plain(const Question& checked);

/// How many outputs the question is about.
Index chosen_outputs(const Network& network, const Question& question);

/// Entry (output, column) of a matrix with one row for each of the network's outputs, after the
/// question's choice of outputs.
Rational chosen_entry(const Matrix& matrix, const Question& question, Index output, Index column);

}  // namespace kinkbound
