#include "model/question.hpp"

#include "base/arithmetic_mode.hpp"
#include "base/require.hpp"

namespace kinkbound {

Question checked_question(const Network& network, Question question) {
  validate(network);
  return checked_question(network.inputs(), network.outputs(), std::move(question));
}

Question checked_question(Index inputs, Index outputs, Question question) {
  require_default_arithmetic();
  const auto require_output = [&](Index output) {
    require(output >= 0 && output < outputs,
            "there is no output {}: the network's outputs are counted from 0 to {}", output,
            outputs - 1);
  };
  require(!question.output || !question.margin, "choose one output or a margin, not both");
  if (question.output) {
    require_output(*question.output);
  }
  if (question.margin) {
    require_output(question.margin->first);
    require_output(question.margin->second);
    require(question.margin->first != question.margin->second,
            "a margin needs two different outputs");
  }
  const bool sphere = question.domain.kind() == Domain::Kind::sphere;
  require(sphere || question.metric == Metric::chord, "the geodesic metric needs the sphere");
  require(!sphere || question.norm == Norm::l2, "the sphere supports only the 2-norm");
  question.domain = question.domain.in_dimension(inputs);
  return question;
}

Index chosen_outputs(const Network& network, const Question& question) {
  return question.output || question.margin ? 1 : network.outputs();
}

Rational chosen_entry(const Matrix& matrix, const Question& question, Index output, Index column) {
  if (question.margin) {
    return Rational(matrix(question.margin->first, column)) -
           Rational(matrix(question.margin->second, column));
  }
  return {matrix(question.output.value_or(output), column)};
}

}  // namespace kinkbound
