// Writes any graph as ONNX. Each node is a matrix with one row for each point.
#include <algorithm>

#include "base/overloaded.hpp"
#include "formats/containers/file.hpp"
#include "formats/saving/onnx_writer.hpp"
#include "kinkbound/io.hpp"
#include "lower/selection.hpp"
#include "model/graph.hpp"

namespace kinkbound {
namespace io {
namespace {

class NodeWriter : public OnnxWriter {
 public:
  using OnnxWriter::OnnxWriter;

  std::string value_of(const GraphNode& own, const std::vector<std::string>& earlier) {
    std::string sum;
    for (const auto& [source, step] : own.terms) {
      const std::string term = stepped(earlier[source], step);
      sum = sum.empty() ? term : node("Add", {sum, term});
    }
    if (sum.empty()) {
      sum = with("Mul", picked("input", shaped::Places(own.size(), 0)), 0);
    }
    sum = own.bias.isZero(0) ? sum : node("Add", {sum, constant(own.bias)});
    return own.rule.visit(
        [&](Affine) { return sum; }, [&](const Units&) { return all_activated(sum, own); },
        [&](const Coupling& coupling) { return coupled(sum, own.size(), coupling); });
  }

 private:
  std::string picked(const std::string& x, const shaped::Places& places) {
    return gathered(x, places, {std::ssize(places)});
  }
  std::string in_runs(const std::string& x, Index group) {
    return node("Reshape", {x, integers({0, -1, group})});
  }
  std::string flat(const std::string& x) { return node("Flatten", {x}); }
  std::string of_runs(const char* op, const std::string& x) { return node(op, {x, integers({2})}); }
  std::string padded(const std::string& x, Index zeros) {
    return zeros == 0 ? x : node("Pad", {x, integers({0, 0, 0, zeros})});
  }

  /// Rows of one length. A short one is filled up with a place after the last, which holds 0.
  struct Table {
    Table(Index rows, Index longest, Index cols) : shape{rows, std::max<Index>(longest, 1)} {
      require(element_count(shape) <= kMostGraphValues,
              "a sparse step is over the limit of {} weights in an ONNX file", kMostGraphValues);
      places.assign(element_count(shape), cols);
    }
    Shape shape;
    shaped::Places places;
  };

  std::string looked_up(const std::string& x, const Table& table) {
    return gathered(padded(x, 1), table.places, table.shape);
  }

  std::string stepped(const std::string& x, const LinearOperator& step) {
    if (step.kind() == LinearOperator::Kind::identity) {
      return x;
    }
    if (step.kind() == LinearOperator::Kind::dense) {
      return layer(x, step.weight(), Vector::Zero(step.rows()));
    }
    // onnxruntime has no convolution in float64.
    Table table(step.rows(), step.longest_row(), step.cols());
    std::vector<double> weights(table.places.size());
    for (Index row = 0; row < step.rows(); ++row) {
      Index next = row * table.shape[1];
      step.for_each_in_row(row, [&](Index column, double value) {
        table.places[next] = column;
        weights[next++] = value;
      });
    }
    const std::string entries = looked_up(x, table);
    return flat(
        of_runs("ReduceSum", node("Mul", {entries, constant(weights.data(), table.shape)})));
  }

  std::string in_pieces(const std::string& x, const Activation& activation) {
    const std::vector<double>& ends = activation.breakpoints();
    const std::vector<double>& slopes = activation.slopes();
    const std::string shifted =
        ends.empty() ? x : with("Sub", clip(x, -HUGE_VAL, ends[0]), ends[0]);
    std::string sum = with("Add", with("Mul", shifted, slopes[0]), activation.parameter());
    for (size_t k = 0; k < ends.size(); ++k) {
      const std::string part = clip(x, ends[k], k + 1 < ends.size() ? ends[k + 1] : HUGE_VAL);
      sum = node("Add", {sum, with("Mul", with("Sub", part, ends[k]), slopes[k + 1])});
    }
    return sum;
  }

  std::string any_activated(const std::string& x, const Activation& activation) {
    if (std::string result = activated(x, activation); !result.empty()) {
      return result;
    }
    if (activation.is_piecewise_linear()) {
      return in_pieces(x, activation);
    }
    const std::string gate = with("Add", node("Erf", {with("Div", x, std::numbers::sqrt2)}), 1);
    return with("Mul", node("Mul", {x, gate}), 0.5);
  }

  std::string all_activated(const std::string& x, const GraphNode& own) {
    if (own.activations().size() == 1) {
      return any_activated(x, own.activations()[0]);
    }
    std::map<std::string, shaped::Places> groups;
    for (Index unit = 0; unit < own.size(); ++unit) {
      groups[own.activation(unit).name()].push_back(unit);
    }
    std::vector<std::string> parts;
    shaped::Places back(own.size());
    Index count = 0;
    for (const auto& [name, units] : groups) {
      parts.push_back(any_activated(picked(x, units), own.activation(units[0])));
      std::ranges::for_each(units, [&](Index unit) { back[unit] = count++; });
    }
    return picked(along_axis(node("Concat", parts), 1), back);
  }

  std::string products(const std::string& x, Index size, const Products& rule) {
    std::vector<Index> counts(size);
    for (const GraphBuilder::Product& term : rule.terms) {
      ++counts[term.output];
    }
    const Index outputs = rule.terms.empty() ? 1 : rule.terms.back().output + 1;
    Table lefts(outputs, std::ranges::max(counts), size);
    Table rights = lefts;
    for (const auto& [output, left, right] : rule.terms) {
      const Index place = output * lefts.shape[1] + --counts[output];
      lefts.places[place] = left;
      rights.places[place] = right;
    }
    // A stack of rows times a stack of columns.
    lefts.shape.insert(lefts.shape.begin() + 1, 1);
    rights.shape.push_back(1);
    const std::string rows = looked_up(x, lefts);
    return padded(flat(node("MatMul", {rows, looked_up(x, rights)})), size - outputs);
  }

  std::string normalised(const std::string& x, const Normalisation& rule) {
    const std::string runs = in_runs(x, rule.group);
    const std::string squares = of_runs("ReduceSum", node("Mul", {runs, runs}));
    const std::string divisor = rule.clamped ? clip(node("Sqrt", {squares}), rule.epsilon, HUGE_VAL)
                                             : node("Sqrt", {with("Add", squares, rule.epsilon)});
    return flat(node("Div", {runs, divisor}));
  }

  std::string lstm_output(const std::string& x, Index units) {
    const auto part = [&](Index k) {
      return picked(x, shaped::counting(k * units, (k + 1) * units));
    };
    const auto gated = [&](Index gate, const std::string& value) {
      return node("Mul", {node("Sigmoid", {part(gate)}), value});
    };
    const std::string fresh = gated(0, node("Tanh", {part(2)}));
    const std::string cell = node("Add", {fresh, gated(1, part(4))});
    return padded(gated(3, node("Tanh", {cell})), 4 * units);
  }

  std::string coupled(const std::string& x, Index size, const Coupling& coupling) {
    const auto reduced = [&](const char* op, Index group) {
      return padded(flat(of_runs(op, in_runs(x, group))), size - size / group);
    };
    return std::visit(
        Overloaded{
            [&](const Products& rule) { return products(x, size, rule); },
            [&](const Normalisation& rule) { return normalised(x, rule); },
            [&](const Length& rule) { return reduced("ReduceL2", rule.group); },
            [&](const Softmax& rule) { return flat(node("Softmax", {in_runs(x, rule.group)})); },
            [&](const LogSumExp& rule) { return reduced("ReduceLogSumExp", rule.group); },
            [&](const LstmOutput& /*rule*/) { return lstm_output(x, size / 5); }},
        coupling.rule);
  }
};

}  // namespace
}  // namespace io

void save_graph(const Graph& graph, const std::filesystem::path& path) {
  require(lower_case(path.extension().string()) == ".onnx",
          "{}: a graph is saved as ONNX, so its name must end in .onnx", path.string());
  io::NodeWriter writer(graph.inputs(), graph.outputs());
  std::vector<std::string> values{"input"};
  for (const GraphNode& node : std::span(graph.nodes()).subspan(1)) {
    values.push_back(writer.value_of(node, values));
  }
  write_file_atomically(
      path, writer.bytes(writer.node("Identity", {values.back()}), "save a part of it"));
}

}  // namespace kinkbound
