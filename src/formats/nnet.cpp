#include "formats/nnet.hpp"

#include <algorithm>
#include <cmath>

#include "formats/chain.hpp"
#include "formats/containers/file.hpp"
#include "formats/stored/orders.hpp"
#include "formats/weights/numbered_layers.hpp"
#include "lower/elements.hpp"
#include "lower/two_layers.hpp"
#include "model/graph.hpp"

namespace kinkbound::io {
namespace {

constexpr std::string_view kNnetSeparators = ", \t";

/// The lines that hold values. Comments and blank lines are passed over.
class NnetLines {
 public:
  explicit NnetLines(std::string_view text)
      : rest_(text.substr(text.starts_with("\xef\xbb\xbf") ? 3 : 0)) {}

  /// Empty at the end of the file.
  std::string_view next() {
    while (!rest_.empty()) {
      const auto end = static_cast<size_t>(
          std::ranges::find_if(rest_, [](char c) { return c == '\n' || c == '\r'; }) -
          rest_.begin());
      std::string_view line = rest_.substr(0, end);
      rest_.remove_prefix(end);
      rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : std::min<size_t>(rest_.size(), 1));
      ++number_;
      line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
      if (!line.empty() && !line.starts_with("//")) {
        return line;
      }
    }
    return {};
  }

  std::vector<double> numbers(std::string_view what) {
    std::string_view line = next();
    require(!line.empty(), "the NNet file is truncated: it ends before {}", what);
    std::vector<double> values;
    while (!line.empty()) {
      const std::string_view word = line.substr(0, line.find_first_of(kNnetSeparators));
      const std::optional<double> value = parse_number(word);
      if (!value || !std::isfinite(*value)) {
        refuse("line {}: value {} of {} is {}, not a finite number", number_, values.size() + 1,
               what, in_quotes(word));
      }
      values.push_back(*value);
      line.remove_prefix(
          std::min(line.find_first_not_of(kNnetSeparators, word.size()), line.size()));
    }
    return values;
  }

  std::vector<Index> counts(std::string_view what) {
    std::vector<Index> counts;
    for (const double value : numbers(what)) {
      require(value >= 0 && value <= kMaxElements && value == std::floor(value),
              "line {}: {} must be whole numbers up to {}, not {}", number_, what, kMaxElements,
              value);
      counts.push_back(static_cast<Index>(value));
    }
    return counts;
  }

  [[nodiscard]] size_t number() const { return number_; }
  [[nodiscard]] Index bytes_left() const { return std::ssize(rest_); }

 private:
  std::string_view rest_;
  size_t number_ = 0;
};

std::vector<Index> nnet_layer_sizes(NnetLines& lines) {
  const std::vector<Index> counts = lines.counts("the NNet header's counts");
  require(counts.size() >= 3, "line {}: expected NNet's counts of layers, inputs and outputs",
          lines.number());
  std::vector<Index> sizes = lines.counts("the layer sizes");
  require(std::ssize(sizes) > counts[0], "line {}: {} layers need {} sizes, but there are {}",
          lines.number(), counts[0], counts[0] + 1, sizes.size());
  sizes.resize(counts[0] + 1);
  require(sizes.front() == counts[1] && sizes.back() == counts[2],
          "line {}: the layer sizes run from {} to {}, but the line before says {} inputs and {} "
          "outputs",
          lines.number(), sizes.front(), sizes.back(), counts[1], counts[2]);
  require(std::ranges::min(sizes) > 0, "line {}: a layer has size 0", lines.number());
  return sizes;
}

Matrix nnet_weights(NnetLines& lines, size_t layer, Index rows, Index columns) {
  const std::string what = fmt::format("the weights of layer {}", layer + 1);
  require(element_count(Shape{rows, columns}) <= lines.bytes_left() / 2 + 1,
          "the NNet file is truncated: it is too short for {}", what);
  Matrix weights(rows, columns);
  for (Index row = 0; row < rows; ++row) {
    const std::vector<double> values = lines.numbers(what);
    require(std::ssize(values) == columns, "line {}: a row of {} needs {} values, but has {}",
            lines.number(), what, columns, values.size());
    std::ranges::copy(values, &weights(row, 0));
  }
  return weights;
}

// One on each line, or all on one.
Vector nnet_biases(NnetLines& lines, size_t layer, Index count) {
  const std::string what = fmt::format("the biases of layer {}", layer + 1);
  Vector biases(count);
  for (Index done = 0; done < count;) {
    const std::vector<double> values = lines.numbers(what);
    require(values.size() == 1 || (done == 0 && std::ssize(values) == count),
            "line {}: expected one of {}, but there are {} values", lines.number(), what,
            values.size());
    std::ranges::copy(values, &biases[done]);
    done += std::ssize(values);
  }
  return biases;
}

// The input is (x - mean) / range, and the output is y * range + mean with the last of each.
GraphModel scaled_nnet(NnetLines at_means, std::vector<DenseLayer> layers, Notes& notes) {
  const Index inputs = layers[0].weight.cols();
  const std::vector<double> means = at_means.numbers("the means");
  const std::vector<double> ranges = at_means.numbers("the ranges");
  require(std::ssize(means) == inputs + 1 && std::ssize(ranges) == inputs + 1,
          "`nnet_scaling` needs {} means and ranges (one for each input, and one for the "
          "outputs), but the header has {} and {}: correct it, or leave the option out",
          inputs + 1, means.size(), ranges.size());
  require(std::ranges::count(ranges, 0.0) == 0,
          "line {}: a range is 0: correct it, or leave out `nnet_scaling`", at_means.number());
  notes.assume("the inverses of the NNet header's ranges are rounded to float64");
  notes.assume(
      "inputs are not clipped to the NNet header's minimum and maximum: `domain` model gives that "
      "box");
  GraphBuilder builder(inputs);
  auto value = builder.apply(GraphBuilder::input(), LinearOperator::identity(inputs),
                             -Eigen::Map<const Vector>(means.data(), inputs));
  value = builder.apply(value, LinearOperator::diagonal(
                                   Eigen::Map<const Vector>(ranges.data(), inputs).cwiseInverse()));
  value = append_graph(builder, value, chain_graph(layers));
  const Index outputs = builder.size(value);
  GraphModel model(builder.finish(
      builder.apply(value, LinearOperator::diagonal(Vector::Constant(outputs, ranges.back())),
                    Vector::Constant(outputs, means.back()))));
  if (layers.size() <= 2) {
    model = shaped::multiplied_out(std::move(model));
    stored::add_nnet_order(model, std::move(layers), means, ranges);
  }
  return model;
}

// The header's bounds are in the units of the scaled network. A header that is wrong gives no box.
void read_nnet_box(NnetLines at_minima, bool scaled, GraphModel& model) {
  const Index inputs = model.graph.inputs();
  // The means and ranges have one more entry, for the outputs.
  const auto next = [&](Index most) {
    const std::vector<double> values = at_minima.numbers("the header");
    require(inputs <= std::ssize(values) && std::ssize(values) <= most, "wrong length");
    return Vector(Eigen::Map<const Vector>(values.data(), inputs));
  };
  try {
    Vector lower = next(inputs);
    Vector upper = next(inputs);
    if (!scaled) {
      const Vector means = next(inputs + 1);
      const Vector ranges = next(inputs + 1);
      require((ranges.array() > 0).all(), "a range is not positive");
      lower = (lower - means).cwiseQuotient(ranges);
      upper = (upper - means).cwiseQuotient(ranges);
    }
    model.input_lower = std::move(lower);
    model.input_upper = std::move(upper);
  } catch (const InputError&) {
    return;
  }
}

}  // namespace

bool is_nnet(std::string_view bytes) {
  constexpr size_t kLookedAt = size_t{1} << 20U;
  if (bytes.starts_with("// ") && bytes.substr(0, 8).find('\0') == std::string_view::npos) {
    return true;
  }
  NnetLines lines(bytes.substr(0, kLookedAt));
  const auto holds_counts = [](std::string_view line) {
    return line.size() >= 3 && line.find_first_not_of("0123456789, \t") == std::string_view::npos;
  };
  return holds_counts(lines.next()) && holds_counts(lines.next());
}

GraphModel parse_nnet(std::string_view bytes, const ModelRequest& request) {
  NnetLines lines(bytes);
  const std::vector<Index> sizes = nnet_layer_sizes(lines);
  const size_t count = sizes.size() - 1;
  Notes notes;
  const auto [first, end] = requested_layers(count, request, notes);
  const Activation activation = request.activation.value_or(Activation());

  // Writers often get the next five lines wrong, so only those that are needed are parsed.
  lines.next();  // a flag that is no longer used
  const NnetLines at_minima = lines;
  lines.next();
  lines.next();
  const NnetLines at_means = lines;
  lines.next();
  lines.next();

  std::vector<DenseLayer> layers;
  for (size_t layer = 0; layer < count; ++layer) {
    Matrix weights = nnet_weights(lines, layer, sizes[layer + 1], sizes[layer]);
    Vector biases = nnet_biases(lines, layer, sizes[layer + 1]);
    if (first <= layer && layer < end) {
      layers.push_back({fmt::format("layer {}", layer + 1), std::move(weights), std::move(biases),
                        std::vector(layer + 1 < end ? 1 : 0, activation)});
    }
  }
  const bool ended = lines.next().empty();
  require(ended, "line {}: values follow the last layer, so the header's sizes are wrong",
          lines.number());

  if (activation != Activation()) {
    notes.assume(fmt::format("activation {} as asked, where NNet means ReLU", activation.name()));
  }
  if (request.nnet_scaling) {
    require(layers.size() == count,
            "`nnet_scaling` belongs to the whole network, not to some of its layers");
    GraphModel model = scaled_nnet(at_means, std::move(layers), notes);
    model.measured_in = "raw";
    read_nnet_box(at_minima, true, model);
    return notes.added_to(std::move(model));
  }
  notes.assume(
      "the NNet layers as stored, without the header's clipping and scaling: `nnet_scaling` "
      "applies the scaling");
  GraphModel model(chain_graph(std::move(layers)));
  model.measured_in = "normalised";
  if (first == 0) {
    read_nnet_box(at_minima, false, model);
  }
  return notes.added_to(std::move(model));
}

}  // namespace kinkbound::io
