#include <fmt/format.h>

#include <array>

#include "model/graph.hpp"
#include "proof/certificate/encoding.hpp"

namespace kinkbound::proof {
namespace {

using namespace encoding;

/// Extends a checksum by one linear step of a graph.
std::uint32_t extend_crc_by_step(std::uint32_t crc, const LinearOperator& step) {
  std::string bytes;
  put(static_cast<std::uint8_t>(step.kind()), bytes);
  if (step.is_convolution()) {
    const Convolution& shape = step.shape();
    put_list(std::array{shape.in_channels, shape.out_channels, shape.groups}, bytes);
    for (const auto& [input, output, kernel, stride, dilation, padding] : shape.axes) {
      put_list(std::array{input, output, kernel, stride, dilation, padding}, bytes);
    }
  }
  for (Index row = 0; step.kind() == LinearOperator::Kind::sparse && row < step.rows(); ++row) {
    write_count(std::ssize(step.sparse_rows().row(row)), bytes);
    for (const auto& [column, value] : step.sparse_rows().row(row)) {
      write_count(column, bytes);
      put(value, bytes);
    }
  }
  crc = extend_crc(crc, bytes.data(), bytes.size());
  const bool has_weight = step.is_convolution() || step.kind() == LinearOperator::Kind::dense;
  return has_weight ? extend_crc(crc, step.weight().data(), step.weight().size() * sizeof(double))
                    : crc;
}

}  // namespace

std::uint32_t fingerprint(const Network& network) {
  std::string text = fmt::format("{} {} {}", network.inputs(), network.width(), network.outputs());
  std::string name;
  for (Index unit = 0; unit < network.width(); ++unit) {
    if (unit == 0 || network.activation(unit) != network.activation(unit - 1)) {
      name = network.activation(unit).name();
    }
    text += " " + name;
  }
  std::uint32_t crc = extend_crc(0, text.data(), text.size());
  const auto add = [&](const auto& values) {
    crc = extend_crc(crc, values.data(), values.size() * sizeof(double));
  };
  add(network.hidden_weight);
  add(network.hidden_bias);
  add(network.output_weight);
  add(network.output_bias);
  if (!network.skip.isZero(0)) {
    add(network.skip);
  }
  return crc;
}

std::uint32_t fingerprint(const Graph& graph) {
  std::uint32_t crc = 0;
  for (const GraphNode& node : graph.nodes()) {
    std::string text = std::to_string(node.size());
    for (const GraphTerm& term : node.terms) {
      text += fmt::format(" {}", term.source);
    }
    text += node.rule.signature() + '\n';
    crc = extend_crc(crc, text.data(), text.size());
    for (const GraphTerm& term : node.terms) {
      crc = extend_crc_by_step(crc, term.step);
    }
    // Adding 0 turns -0 into 0.
    const Vector bias = node.bias.array() + 0.0;
    crc = extend_crc(crc, bias.data(), bias.size() * sizeof(double));
  }
  return crc;
}

}  // namespace kinkbound::proof
