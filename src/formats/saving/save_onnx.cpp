// Writes a graph that is exactly the network's function, from operators that onnxruntime has in
// float64 and that our own reader follows with no rounding. Only the constants of tanh GELU are
// rounded, to float64.
#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <vector>

#include "base/require.hpp"
#include "formats/saving/onnx_writer.hpp"
#include "formats/saving/save_model.hpp"
#include "model/exact.hpp"

namespace kinkbound::io {
namespace {

// The rounding error of a smaller product could itself underflow.
constexpr double kLeastSplitProduct = 0x1p-960;
constexpr const char* kUseSafetensors = "save it as .safetensors instead";

/// Builds the output as a sum of branches.
class GraphWriter : public OnnxWriter {
 public:
  using OnnxWriter::OnnxWriter;

  /// The first branch also carries the output bias.
  void add_branch(const std::string& input, const Matrix& weight, const Vector& output_bias) {
    sum_ = sum_.empty() ? layer(input, weight, output_bias)
                        : node("Add", {sum_, layer(input, weight, Vector::Zero(weight.rows()))});
  }
  [[nodiscard]] bool has_branch() const { return !sum_.empty(); }
  std::string finish() { return bytes(sum_, kUseSafetensors); }

 private:
  std::string sum_;
};

bool is_leaky(const Activation& activation) {
  return activation.is_piecewise_linear() &&
         activation == Activation::leaky_relu(activation.slopes()[0]);
}

/// Units that one operator can serve. PRelu takes a slope for each unit.
std::map<std::string, std::vector<Index>> units_by_operator(const Network& network) {
  std::map<std::string, std::vector<Index>> groups;
  for (Index unit = 0; unit < network.width(); ++unit) {
    const Activation& activation = network.activation(unit);
    groups[is_leaky(activation) ? "" : activation.name()].push_back(unit);
  }
  return groups;
}

/// Empty if the activation has to be written piece by piece.
std::string one_operator(GraphWriter& graph, const Network& network,
                         const std::vector<Index>& units, const std::string& input) {
  const Activation& activation = network.activation(units[0]);
  if (is_leaky(activation)) {
    Vector slopes(std::ssize(units));
    std::ranges::transform(units, slopes.data(),
                           [&](Index unit) { return network.activation(unit).slopes()[0]; });
    return slopes.isZero(0) ? graph.node("Relu", {input})
                            : graph.node("PRelu", {input, graph.constant(slopes)});
  }
  std::string result = graph.activated(input, activation);
  require(!result.empty() || activation.is_piecewise_linear(),
          "the activation {} needs Erf, which onnxruntime lacks in float64: {}", activation.name(),
          kUseSafetensors);
  return result;
}

/// Two matrices whose sum is exactly factor * matrix.
std::array<Matrix, 2> split_product(const Matrix& matrix, double factor) {
  std::array<Matrix, 2> parts = {matrix, matrix};
  for (Index i = 0; i < matrix.size(); ++i) {
    const double product = parts[0](i) = matrix(i) * factor;
    parts[1](i) = std::fma(matrix(i), factor, -product);
    require(std::isfinite(product) &&
                (factor == 1 || matrix(i) == 0 || std::abs(product) >= kLeastSplitProduct),
            "an output weight times a slope is beyond the range of float64: {}", kUseSafetensors);
  }
  return parts;
}

/// Writes the activation as a sum of slope * clip(z) over its pieces, and returns the constant
/// that is missing from that sum.
Rational add_pieces(GraphWriter& graph, const Network& network, const std::vector<Index>& units,
                    const std::string& input, const Matrix& weight) {
  const Activation& activation = network.activation(units[0]);
  std::vector<double> ends = activation.breakpoints();
  std::vector<double> slopes = activation.slopes();
  if (ends.empty()) {  // Clip needs a limit
    ends.push_back(0);
    slopes.push_back(slopes[0]);
  }
  ends.insert(ends.begin(), -HUGE_VAL);
  ends.push_back(HUGE_VAL);
  Rational missing(activation.parameter());
  for (size_t piece = 0; piece < slopes.size(); ++piece) {
    if (slopes[piece] == 0) {
      continue;
    }
    missing -= Rational(slopes[piece]) * Rational(ends[std::max<size_t>(piece, 1)]);
    for (const Matrix& part : split_product(weight, slopes[piece])) {
      if (!part.isZero(0)) {
        graph.add_branch(graph.clip(input, ends[piece], ends[piece + 1]), part,
                         network.output_bias);
      }
    }
  }
  return missing;
}

/// Adds exact numbers to the outputs, as the weights of units that are always 1.
void add_constants(GraphWriter& graph, const Network& network, std::vector<Rational> rest) {
  while (std::ranges::any_of(rest, [](const Rational& value) { return value != 0; })) {
    Matrix part(network.outputs(), 1);
    for (Index output = 0; output < network.outputs(); ++output) {
      Rational& value = rest[output];
      part(output) = value > 0 ? round_down(value) : round_up(value);
      require(value == 0 || (part(output) != 0 && std::isfinite(round_up(abs(value)))),
              "the activation's offset is beyond the range of float64: {}", kUseSafetensors);
      value -= Rational(part(output));
    }
    const std::string one = graph.layer("input", Matrix::Zero(1, network.inputs()), Vector{{1.0}});
    graph.add_branch(graph.node("Relu", {one}), part, network.output_bias);
  }
}

void write_graph(GraphWriter& graph, const Network& network) {
  std::vector<Rational> offsets(network.width());
  for (const auto& [name, units] : units_by_operator(network)) {
    const std::string input =
        graph.layer("input", network.hidden_weight(units, Eigen::all), network.hidden_bias(units));
    const Matrix weight = network.output_weight(Eigen::all, units);
    if (const std::string hidden = one_operator(graph, network, units, input); !hidden.empty()) {
      graph.add_branch(hidden, weight, network.output_bias);
    } else {
      const Rational missing = add_pieces(graph, network, units, input, weight);
      std::ranges::for_each(units, [&](Index unit) { offsets[unit] = missing; });
    }
  }
  add_constants(graph, network, exact_product(network.output_weight, offsets));
  if (network.skip.size() > 0) {
    graph.add_branch("input", network.skip, network.output_bias);
  } else if (!graph.has_branch()) {
    graph.add_branch("input", Matrix::Zero(network.outputs(), network.inputs()),
                     network.output_bias);
  }
}

}  // namespace

std::string onnx_bytes(const Network& network) {
  GraphWriter graph(network.inputs(), network.outputs());
  write_graph(graph, network);
  return graph.finish();
}

}  // namespace kinkbound::io
