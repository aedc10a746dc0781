// Small networks and questions for tests: written out, or drawn from a seed.
#pragma once

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <string>

#include "base/random.hpp"
#include "kinkbound/network.hpp"
#include "kinkbound/question.hpp"

namespace kinkbound::support {

/// How many of `full` seeded cases to run.
constexpr int case_count(int full) {
#ifdef KINKBOUND_SANITIZED
  return (full + 9) / 10;
#else
  return full;
#endif
}

inline constexpr std::array kNorms = {Norm::l2, Norm::linf, Norm::l1};

inline Network make_network(const Matrix& hidden, const Vector& bias, const Matrix& output,
                            const std::string& activation = "relu") {
  return {hidden, bias, output, Vector::Zero(output.rows()), {}, {Activation::named(activation)}};
}

inline Question make_question(const Domain& domain, Norm norm = Norm::l2,
                              Metric metric = Metric::chord) {
  Question question;
  question.domain = domain;
  question.norm = norm;
  question.metric = metric;
  return question;
}

/// Normal weights on a grid of 2^-8, so that small multiples and sums of them are exact.
inline Matrix grid_matrix(Random& random, Index rows, Index cols) {
  Matrix matrix(rows, cols);
  random.fill_normal(matrix);
  return (matrix * 256).array().round() / 256;
}

inline Matrix integer_matrix(Random& random, Index rows, Index cols) {
  return (grid_matrix(random, rows, cols) * 1.3).array().round();
}

inline Network grid_network(Random& random, Index inputs, Index width, Index outputs,
                            const std::string& activation = "relu") {
  const Matrix hidden = grid_matrix(random, width, inputs);
  const Vector bias = grid_matrix(random, width, 1);
  return make_network(hidden, bias, grid_matrix(random, outputs, width), activation);
}

enum class Family {
  generic,     ///< weights that fill all 53 bits
  integer,     ///< small integers: zeros, ties, and kinks that touch the domain's boundary
  unbiased,    ///< every kink goes through 0
  repeated,    ///< units share hyperplanes, and some cancel
  parallel,    ///< units share normals
  concurrent,  ///< kinks meet in a point other than 0, and normals depend on each other
  mixed,       ///< each unit has its own activation
};

/// Makes about half of the units multiples of earlier ones.
inline void tie_units(Random& random, Network& network, bool same_plane) {
  constexpr std::array kFactors = {1.0, -1.0, 3.0, -0.5};
  for (Index unit = 1; unit < network.width(); ++unit) {
    if (random.below(2) == 0) {
      continue;
    }
    const Index source = random.below(unit);
    const double factor = kFactors[random.below(4)];
    network.hidden_weight.row(unit) = factor * network.hidden_weight.row(source);
    if (same_plane) {
      network.hidden_bias[unit] = factor * network.hidden_bias[source];
    }
    if (factor != 3 && random.below(2) == 0) {
      network.output_weight.col(unit) = -network.output_weight.col(source) / std::abs(factor);
    }
  }
}

inline Activation random_kinked_activation(Random& random) {
  constexpr std::array kNames = {
      "relu",     "leaky_relu:0.1", "leaky_relu:-3", "abs",
      "hardtanh", "relu6",          "hardsigmoid",   "pwl:-0.5,0,1:2,-1,-1,0.5:7",
      "identity"};
  return Activation::named(kNames[random.below(std::ssize(kNames))]);
}

/// 1 to 4 inputs, 1 to 7 units and 1 to 3 outputs.
inline Network random_network(Random& random, Family family) {
  const Index inputs = 1 + random.below(4);
  const Index width = 1 + random.below(7);
  const Index outputs = 1 + random.below(3);
  Network network = grid_network(random, inputs, width, outputs);
  if (random.below(3) == 0) {
    network.skip = (random.below(2) == 0 ? grid_matrix : integer_matrix)(random, outputs, inputs);
  }
  if (width <= 5 && random.below(3) == 0) {
    network.activations = {random_kinked_activation(random)};
  }
  switch (family) {
    case Family::generic:
      random.fill_normal(network.hidden_weight);
      random.fill_normal(network.hidden_bias);
      random.fill_normal(network.output_weight);
      break;
    case Family::integer:
      network.hidden_weight = integer_matrix(random, width, inputs);
      network.hidden_bias = integer_matrix(random, width, 1);
      network.output_weight = integer_matrix(random, outputs, width);
      break;
    case Family::unbiased:
      network.hidden_bias.setZero();
      break;
    case Family::repeated:
    case Family::parallel:
      tie_units(random, network, family == Family::repeated);
      break;
    case Family::concurrent:
      if (width >= 3) {
        network.hidden_weight.row(2) = -network.hidden_weight.row(0) - network.hidden_weight.row(1);
      }
      network.hidden_bias =
          network.hidden_weight.lazyProduct(integer_matrix(random, inputs, 1)) / 4;
      break;
    case Family::mixed:
      network.activations.resize(width);
      for (Activation& activation : network.activations) {
        activation = random_kinked_activation(random);
      }
      break;
  }
  return network;
}

/// A ball or a box with its vectors written out, or R^d. Half have round numbers.
inline Domain random_domain(Random& random, Domain::Kind kind, Index inputs) {
  const bool round = random.below(2) == 0;
  const auto size = [&] {
    return round ? static_cast<double>(1 + random.below(2)) : 0.1 + 2 * random.uniform();
  };
  const Vector center = (round ? integer_matrix : grid_matrix)(random, inputs, 1) / 2;
  if (kind == Domain::Kind::ball) {
    const double radius = size();
    return Domain::ball(radius, random.below(2) == 0 ? center : Vector::Zero(inputs));
  }
  if (kind != Domain::Kind::box) {
    return {};
  }
  Vector lower = center;
  Vector upper = center;
  const Index surely_free = random.below(inputs);
  for (Index k = 0; k < inputs; ++k) {
    if (k == surely_free || random.below(4) != 0) {
      lower[k] -= size();
      upper[k] += random.below(4) == 0 ? 0 : size();
    }
  }
  return Domain::box(lower, upper);
}

/// In the 2-norm; about all outputs, one output or a margin.
inline Question random_question(Random& random, const Network& network, Domain::Kind kind) {
  Question question = make_question(random_domain(random, kind, network.inputs()));
  const Index first = random.below(network.outputs());
  const Index choice = random.below(4);
  if (choice == 0) {
    question.output = first;
  } else if (choice == 1 && network.outputs() > 1) {
    question.margin = {first, (first + 1) % network.outputs()};
  }
  return question;
}

inline std::string matrix_text(const Matrix& matrix) {
  std::string text;
  for (Index i = 0; i < matrix.rows(); ++i) {
    const double* row = matrix.data() + i * matrix.cols();
    text += fmt::format("{}{{{}}}", i > 0 ? ", " : "", fmt::join(row, row + matrix.cols(), ", "));
  }
  return "{" + text + "}";
}

inline std::string question_text(const Question& question, Index inputs) {
  const Domain& domain = question.domain;
  constexpr std::array kNormNames = {"2", "inf", "1"};
  std::string text = fmt::format(
      "\non {}, center {}, lower {}, upper {}\nnorm {}", domain.describe(inputs),
      matrix_text(domain.center().transpose()), matrix_text(domain.lower().transpose()),
      matrix_text(domain.upper().transpose()), kNormNames[static_cast<size_t>(question.norm)]);
  text += question.metric == Metric::geodesic ? ", geodesic" : "";
  text += question.output ? fmt::format(", output {}", *question.output) : "";
  if (question.margin) {
    text += fmt::format(", margin {},{}", question.margin->first, question.margin->second);
  }
  return text;
}

/// All that is needed to repeat a failing case.
inline std::string case_text(const Network& network, const Question& question) {
  std::string text =
      fmt::format("\nhidden {}\nbias {}\noutput {}\nskip {}", matrix_text(network.hidden_weight),
                  matrix_text(network.hidden_bias.transpose()), matrix_text(network.output_weight),
                  matrix_text(network.skip));
  text += question_text(question, network.inputs());
  for (const Activation& activation : network.activations) {
    text += ", " + activation.name();
  }
  return text;
}

}  // namespace kinkbound::support
