#pragma once

#include "kinkbound/network.hpp"
#include "kinkbound/question.hpp"
#include "model/exact.hpp"

namespace kinkbound {

/// Validates both, and returns the question with its domain written out in the network's dimension.
Question checked_question(const Network& network, Question question);
/// The same for a network of any depth, of which only the sizes matter.
Question checked_question(Index inputs, Index outputs, Question question);

/// How many outputs the question is about.
Index chosen_outputs(const Network& network, const Question& question);

/// Entry (output, column) of a matrix with one row for each of the network's outputs, after the
/// question's choice of outputs.
Rational chosen_entry(const Matrix& matrix, const Question& question, Index output, Index column);

}  // namespace kinkbound
