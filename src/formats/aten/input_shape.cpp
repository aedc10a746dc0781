#include "formats/aten/input_shape.hpp"

#include <algorithm>

#include "base/random.hpp"
#include "base/require.hpp"
#include "lower/batch.hpp"
#include "model/graph.hpp"

namespace kinkbound::io::aten {
namespace {

/// How a module treats a longer axis.
enum class Rows : std::uint8_t { apart, picks_one, mixed, refused };

/// A limit that only this trial passes is no reason to refuse the module.
std::optional<Reading> trial(const ShapeReader& read, const Shapes& shapes) {
  try {
    return read(shapes);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

Shapes with_rows(Shapes shapes, Index rows) {
  for (Shape& shape : shapes) {
    shape[0] = rows;
  }
  return shapes;
}

/// As many as take a fraction of a second, but two at least.
Index affordable_rows(const Graph& graph, Index wanted) {
  double work = 0;
  for (const GraphNode& node : graph.nodes()) {
    work += 64 * static_cast<double>(node.size());
    for (const GraphTerm& term : node.terms) {
      work += term.step.work();
    }
  }
  return std::max<Index>(std::min(wanted, static_cast<Index>(0x1p26 / work)), 2);
}

/// Whether `whole` is `single` on its first row, or on its last.
bool picks_one_row(const Graph& single, const Graph& whole) {
  if (whole.outputs() != single.outputs()) {
    return false;
  }
  Matrix points(whole.inputs() / single.inputs(), single.inputs());
  Random(0).fill_normal(points);
  const Matrix each = evaluate(single, points);
  const Matrix found = evaluate(whole, Eigen::Map<const Matrix>(points.data(), 1, points.size()));
  return !found.isZero(0) &&
         (found.isApprox(each.topRows(1), 1e-9) || found.isApprox(each.bottomRows(1), 1e-9));
}

Rows compared(const ShapeReader& read, const Graph& single, const Shapes& longer) {
  const std::optional<Reading> whole = trial(read, longer);
  if (!whole) {
    return Rows::refused;
  }
  if (shaped::acts_row_by_row(single, whole->model.graph)) {
    return Rows::apart;
  }
  return picks_one_row(single, whole->model.graph) ? Rows::picks_one : Rows::mixed;
}

/// `wanted` is the length that the first axis would have if it were no batch, or else 1.
Rows first_axis(const ShapeReader& read, const Reading& single, Index wanted) {
  if (!single.may_mix_rows) {
    return Rows::apart;
  }
  const Index rows = affordable_rows(single.model.graph, wanted > 1 ? wanted : 3);
  const Rows found = compared(read, single.model.graph, with_rows(single.shapes, rows));
  return found == Rows::refused && rows > 2
             ? compared(read, single.model.graph, with_rows(single.shapes, 2))
             : found;
}

std::optional<Reading> as_whole(std::optional<Reading> reading) {
  if (reading && reading->shapes[0].size() > 1 && reading->shapes[0][0] > 1) {
    reading->model.assumptions.push_back(fmt::format(
        "one input has the shape {}, with no batch axis", shape_text(reading->shapes[0])));
  }
  return reading;
}

Reading with_open_rows(Reading single) {
  single.model.guesses.push_back(
      {fmt::format("the shape {}, whose first axis is no batch since the module does not treat its "
                   "rows one by one,",
                   shape_text(single.shapes[0])),
       "give `input_shape` with all axes"});
  return single;
}

bool agree(const Graph& first, const Graph& second) {
  Matrix points(3, first.inputs());
  Random(0).fill_normal(points);
  return first.outputs() == second.outputs() &&
         evaluate(first, points).isApprox(evaluate(second, points), 1e-9);
}

/// `x[:, -1]` is the last entry of a vector, or the last vector of a sequence.
bool may_take_sequences(const ShapeReader& read, const Reading& vector, const Shape& sizes) {
  // A length that is no layer's width cannot be taken for its channels.
  const std::vector<GraphNode>& nodes = vector.model.graph.nodes();
  Index length = affordable_rows(vector.model.graph, std::ranges::max(sizes) + 1);
  while (std::ranges::count(nodes, length, &GraphNode::size) > 0) {
    ++length;
  }
  return compared(read, vector.model.graph, {{1, length, vector.shapes[0][1]}}) == Rows::mixed;
}

}  // namespace

std::optional<Reading> read_given(const ShapeReader& read, const Shapes& given) {
  Shapes batched = given;
  for (Shape& shape : batched) {
    shape.insert(shape.begin(), 1);
  }
  std::optional<Reading> single = read(batched);
  if (!single) {
    return as_whole(read(given));
  }
  const bool is_vector = given[0].size() < 2;
  const Rows rows = first_axis(read, *single, is_vector ? 1 : given[0][0]);
  if (rows == Rows::apart) {
    return single;
  }
  std::optional<Reading> whole = trial(read, given);
  if (rows == Rows::mixed) {
    return whole ? as_whole(whole) : with_open_rows(*single);
  }
  if (!whole || agree(single->model.graph, whole->model.graph)) {
    return single;
  }
  // `y[0]` and `y.view(1, -1)` may also come from a module for a batch of just one.
  const bool is_open = rows == Rows::picks_one ? is_vector : single->returns_one_row;
  return is_open && given[0][0] > 1 ? with_open_rows(*single) : as_whole(whole);
}

std::optional<Reading> read_example(const ShapeReader& read, const Shapes& example) {
  const auto has_rows = [&](const Shape& shape) {
    return !shape.empty() && shape[0] == example[0][0];
  };
  if (std::ranges::max(example, {}, &Shape::size).size() < 2 ||
      !std::ranges::all_of(example, has_rows)) {
    return read(example);
  }
  const Index count = example[0][0];
  std::optional<Reading> single = read(with_rows(example, 1));
  if (!single) {
    return count == 1 ? std::nullopt : as_whole(read(example));
  }
  const Rows rows = first_axis(read, *single, count);
  if (rows == Rows::apart || count == 1) {
    return rows == Rows::mixed ? with_open_rows(*single) : single;
  }
  // The example itself is refused only for its size.
  std::optional<Reading> whole = rows == Rows::refused ? trial(read, example) : read(example);
  const bool is_batch =
      rows == Rows::refused &&
      (!whole || shaped::acts_row_by_row(single->model.graph, whole->model.graph));
  return is_batch ? single : as_whole(whole);
}

std::optional<Reading> read_guessed(const ShapeReader& read, const Shape& sizes) {
  for (const Index size : sizes) {
    for (Shape shape : {Shape{1, size}, Shape{size}}) {
      std::optional<Reading> reading = read({shape});
      if (!reading) {
        continue;
      }
      GraphModel& model = reading->model;
      const Rows rows = shape.size() > 1 ? first_axis(read, *reading, 1) : Rows::apart;
      if (rows == Rows::mixed || rows == Rows::picks_one) {
        return with_open_rows(*reading);
      }
      // After a slice or a pool, many sizes fit.
      ++shape.back();
      if (trial(read, {shape})) {
        model.assumptions.push_back(
            fmt::format("an input has {} entries: change that with `input_shape`", size));
        model.guesses.push_back({fmt::format("{} inputs", size), "give `input_shape`"});
      } else if (shape.size() > 1 && reading->uses_axes &&
                 may_take_sequences(read, *reading, sizes)) {
        model.guesses.push_back(
            {fmt::format("one vector of {} as the input, where the module also takes a sequence of "
                         "them,",
                         size),
             "give `input_shape`"});
      }
      return reading;
    }
  }
  return std::nullopt;
}

}  // namespace kinkbound::io::aten
