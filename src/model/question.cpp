#include "model/question.hpp"

#include <algorithm>

#include "base/arithmetic_mode.hpp"
#include "base/require.hpp"

namespace kinkbound {
namespace {

constexpr double kWidestScaleOfAQuestion = 1e30;

void check_scales(Vector& scales, Index count, std::string_view side) {
  require(scales.size() == 0 || scales.size() == count,
          "{0}_scale has {1} entries, but the network has {2} {0}s", side, scales.size(), count);
  for (const double scale : scales) {
    require(scale >= 1 / kWidestScaleOfAQuestion && scale <= kWidestScaleOfAQuestion,
            "{}_scale holds {}, but a scale must be positive, from 1e-30 to 1e30", side, scale);
  }
  if ((scales.array() == 1).all()) {
    scales.resize(0);
  }
}

void check_varied_inputs(std::vector<Index>& varied, const Domain& domain, Index inputs) {
  std::ranges::sort(varied);
  varied.erase(std::unique(varied.begin(), varied.end()), varied.end());
  bool can_vary = varied.empty() || domain.kind() != Domain::Kind::box;
  for (const Index input : varied) {
    require(input >= 0 && input < inputs,
            "there is no input {}: the network's inputs are counted from 0 to {}", input,
            inputs - 1);
    can_vary = can_vary || domain.lower()[input] < domain.upper()[input];
  }
  require(can_vary, "the box fixes every input that is allowed to differ");
  if (std::ssize(varied) == inputs) {
    varied.clear();
  }
}

}  // namespace

Question checked_question(const Network& network, Question question) {
  validate(network);
  question = checked_question(network.inputs(), network.outputs(), std::move(question));
  require(is_plain(question),
          "only certify takes scales, a choice of inputs, or a second norm for the outputs");
  return question;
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
  check_scales(question.input_scale, inputs, "input");
  check_scales(question.output_scale, outputs, "output");
  check_varied_inputs(question.inputs, question.domain, inputs);
  if (question.output_norm == question.norm || outputs == 1 || question.output || question.margin) {
    question.output_norm.reset();
  }
  require(!question.margin || question.output_scale.size() == 0 ||
              question.output_scale[question.margin->first] ==
                  question.output_scale[question.margin->second],
          "output_scale must give the two outputs of a margin the same scale");
  require(!sphere || (question.input_scale.size() == 0 && question.inputs.empty()),
          "the sphere takes no input scales and no choice of inputs");
  return question;
}

bool is_plain(const Question& checked) {
  return !checked.output_norm && checked.input_scale.size() == 0 &&
         checked.output_scale.size() == 0 && checked.inputs.empty();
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
