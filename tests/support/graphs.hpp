// Small deep networks for tests: written out, or drawn from a seed.
#pragma once

#include "model/graph.hpp"
#include "support/networks.hpp"

namespace kinkbound::support {

struct DenseLayer {
  Matrix weight;
  Vector bias;
};

/// The activation follows every layer but the last.
inline Graph make_chain(const std::vector<DenseLayer>& layers,
                        const std::string& activation = "relu") {
  GraphBuilder builder(layers[0].weight.cols());
  GraphBuilder::Value value = GraphBuilder::input();
  for (const DenseLayer& layer : layers) {
    value = builder.dense(value, layer.weight, layer.bias);
    if (&layer != &layers.back()) {
      value = builder.activate(value, {Activation::named(activation)});
    }
  }
  return builder.finish(value);
}

inline std::vector<DenseLayer> random_layers(Random& random, const std::vector<Index>& widths) {
  std::vector<DenseLayer> layers;
  for (size_t i = 1; i < widths.size(); ++i) {
    layers.push_back({grid_matrix(random, widths[i], widths[i - 1]) / std::sqrt(widths[i - 1]),
                      grid_matrix(random, widths[i], 1) / 4});
  }
  return layers;
}

/// The same function, in a form that is not taken for a two-layer network.
inline Graph as_deep_graph(const Network& network) {
  GraphBuilder builder(network.inputs());
  const GraphBuilder::Value output = append_graph(builder, GraphBuilder::input(), Graph(network));
  return builder.finish(
      builder.apply(output, LinearOperator::diagonal(Vector::Ones(network.outputs()))));
}

enum class GraphFamily {
  generic,   ///< weights that fill all 53 bits
  integer,   ///< small integers: zeros, ties, and pre-activations that are 0 on open sets
  unbiased,  ///< every kink goes through 0
  dead,      ///< some layers are never on, or are on only in part of the domain
  repeated,  ///< units are copies or negatives of one another
  scaled,    ///< layers and units are scaled far apart
  mixed,     ///< each unit has its own activation
  branched,  ///< residuals, concatenation and maxima with ties
};

inline DenseLayer random_layer(Random& random, GraphFamily family, Index rows, Index cols) {
  const auto draw = family == GraphFamily::integer ? integer_matrix : grid_matrix;
  DenseLayer layer{draw(random, rows, cols), draw(random, rows, 1)};
  if (family == GraphFamily::generic) {
    random.fill_normal(layer.weight);
    random.fill_normal(layer.bias);
  } else if (family == GraphFamily::unbiased) {
    layer.bias.setZero();
  } else if (family == GraphFamily::dead && random.below(3) == 0) {
    layer.weight = -layer.weight.cwiseAbs();
    layer.bias *= static_cast<double>(random.below(2));
  }
  for (Index unit = 1; unit < rows && family == GraphFamily::repeated; ++unit) {
    if (const Index source = random.below(2 * unit); source < unit) {
      const double sign = random.below(2) == 0 ? 1 : -1;
      layer.weight.row(unit) = sign * layer.weight.row(source);
      layer.bias[unit] = random.below(3) == 0 ? layer.bias[unit] : sign * layer.bias[source];
    }
  }
  return layer;
}

inline GraphBuilder::Value random_branch(Random& random, GraphBuilder& builder,
                                         GraphBuilder::Value earlier, GraphBuilder::Value value) {
  const Index size = builder.size(value);
  const Index choice = random.below(3);
  if (choice == 0) {
    return builder.add(value,
                       builder.dense(earlier, grid_matrix(random, size, builder.size(earlier))));
  }
  if (choice == 1) {
    return builder.concatenate({earlier, value});
  }
  const std::vector<Index> left{random.below(size), random.below(size)};
  const std::vector<Index> right{random.below(size), random.below(size)};
  return builder.maximum(builder.apply(value, LinearOperator::gather(left, size)),
                         builder.apply(value, LinearOperator::gather(right, size)));
}

/// 1 to 3 inputs, 2 or 3 layers of 1 to 3 units, and 1 to 3 outputs.
inline Graph random_graph(Random& random, GraphFamily family) {
  GraphBuilder builder(1 + random.below(3));
  GraphBuilder::Value value = GraphBuilder::input();
  Vector scales = Vector::Ones(builder.size(value));
  for (Index left = 2 + random.below(2);; --left) {
    const Index width = 1 + random.below(3);
    DenseLayer layer = random_layer(random, family, width, builder.size(value));
    if (family == GraphFamily::scaled) {
      layer.weight *= scales.cwiseInverse().asDiagonal();
      const auto common = static_cast<int>(random.below(601)) - 300;
      scales = Vector::NullaryExpr(width, [&] {
        return left == 0 ? 1 : std::ldexp(1.0, common + static_cast<int>(random.below(81)) - 40);
      });
      layer = {scales.asDiagonal() * layer.weight, scales.cwiseProduct(layer.bias)};
    }
    const GraphBuilder::Value earlier = value;
    value = builder.dense(value, layer.weight, layer.bias);
    if (left == 0) {
      return builder.finish(value);
    }
    std::vector<Activation> activations(width);
    for (Activation& activation : activations) {
      activation = family == GraphFamily::mixed ? random_kinked_activation(random) : activation;
    }
    value = builder.activate(value, activations);
    if (family == GraphFamily::branched) {
      value = random_branch(random, builder, earlier, value);
    }
  }
}

inline Question random_question(Random& random, const Graph& graph, Domain::Kind kind) {
  const Network sizes{Matrix(0, graph.inputs()), {}, Matrix(graph.outputs(), 0), {}, {}};
  return random_question(random, sizes, kind);
}

/// All that is needed to repeat a failing case.
inline std::string case_text(const Graph& graph, const Question& question) {
  std::string text;
  for (const GraphNode& node : graph.nodes()) {
    text += "\nbias " + matrix_text(node.bias.transpose());
    for (const GraphTerm& term : node.terms) {
      Matrix dense = Matrix::Zero(term.step.rows(), term.step.cols());
      for (Index row = 0; row < dense.rows(); ++row) {
        term.step.for_each_in_row(row, [&](Index k, double weight) { dense(row, k) = weight; });
      }
      text += fmt::format(" + {} * node {}", matrix_text(dense), term.source);
    }
    for (const Activation& activation : node.activations()) {
      text += ", " + activation.name();
    }
  }
  return text + question_text(question, graph.inputs());
}

}  // namespace kinkbound::support
