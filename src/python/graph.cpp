// A GraphModel as Python holds it, and the GraphBuilder that Python drives.
#include "model/graph.hpp"

#include <nanobind/ndarray.h>

#include "base/require.hpp"
#include "lower/pooling.hpp"
#include "python/call.hpp"
#include "python/graph.hpp"

namespace kinkbound::python {
namespace {

using IndexArray = nb::ndarray<const std::int64_t, nb::c_contig, nb::device::cpu>;
using IndexLists = std::vector<std::vector<Index>>;

/// One list for each row, without the negative entries that pad it.
IndexLists lists_from(const IndexArray& table, Index limit) {
  require(table.ndim() == 2, "a table of places needs two axes");
  IndexLists lists(table.shape(0));
  for (size_t k = 0; k < table.size(); ++k) {
    require(table.data()[k] < limit, "a step reads entry {} of {}", table.data()[k], limit);
    if (table.data()[k] >= 0) {
      lists[k / table.shape(1)].push_back(table.data()[k]);
    }
  }
  return lists;
}

/// The channels and groups, and then each axis, in the order of their fields.
std::vector<Index*> fields_of(Convolution& shape) {
  std::vector<Index*> fields{&shape.in_channels, &shape.out_channels, &shape.groups};
  for (Convolution::Axis& axis : shape.axes) {
    fields.insert(fields.end(), {&axis.input, &axis.output, &axis.kernel, &axis.stride,
                                 &axis.dilation, &axis.padding});
  }
  return fields;
}

/// A value is the number of its node.
class Builder {
 public:
  explicit Builder(Index inputs) : builder_(inputs) {}

  void name(nb::handle text) { builder_.name(string_from(text)); }
  [[nodiscard]] Index size(Index x) const { return builder_.size({x}); }
  Index add(Index left, Index right) { return builder_.add({left}, {right}).node; }
  Index maximum(Index left, Index right) { return builder_.maximum({left}, {right}).node; }
  Index concatenate(nb::handle parts) {
    std::vector<GraphBuilder::Value> values;
    for (const nb::handle part : parts) {
      values.push_back({nb::cast<Index>(part)});
    }
    return builder_.concatenate(values).node;
  }

  Index shift(Index x, nb::handle bias) {
    return apply(x, LinearOperator::identity(size(x)), bias);
  }
  Index dense(Index x, nb::handle weight, nb::handle bias) {
    return apply(x, LinearOperator::dense(matrix_from(weight)), bias);
  }

  /// The bias gives the number of rows.
  Index sparse(Index x, const IndexArray& rows, const IndexArray& columns, nb::handle values,
               nb::handle bias) {
    const LinearOperator step =
        sparse_step({rows.data(), rows.size()}, {columns.data(), columns.size()},
                    vector_from(values), static_cast<Index>(nb::len(bias)), size(x));
    return apply(x, step, bias);
  }

  Index convolution(Index x, const IndexArray& geometry, bool transposed, nb::handle kernel,
                    nb::handle bias) {
    Convolution shape;
    const std::vector<Index*> fields = fields_of(shape);
    require(geometry.size() == fields.size(), "a convolution has {} sizes", fields.size());
    for (size_t k = 0; k < fields.size(); ++k) {
      *fields[k] = geometry.data()[k];
    }
    const auto make =
        transposed ? LinearOperator::transposed_convolution : LinearOperator::convolution;
    return apply(x, make(shape, matrix_from(kernel)), bias);
  }

  Index activate(Index x, nb::handle names) {
    return builder_.activate({x}, activations_from(names)).node;
  }

  Index couple(Index x, nb::handle signature) {
    return builder_.follow({x}, Coupling::from_signature(string_from(signature))).node;
  }

  /// Each row of `table` is an output, and the entries of the two factors.
  Index sum_products(Index left, Index right, Index outputs, const IndexArray& table) {
    std::vector<GraphBuilder::Product> products;
    for (size_t k = 0; k + 2 < table.size(); k += 3) {
      products.push_back({table.data()[k], table.data()[k + 1], table.data()[k + 2]});
    }
    return builder_.sum_products({left}, {right}, outputs, std::move(products)).node;
  }

  /// A method of GraphBuilder that takes a value, and then these.
  template <auto kMethod, typename... Arguments>
  Index step(Index x, Arguments... arguments) {
    return (builder_.*kMethod)({x}, {arguments}...).node;
  }

  Index maxima(Index x, const IndexArray& groups) {
    return io::group_maxima(builder_, {x}, lists_from(groups, size(x))).node;
  }

  [[nodiscard]] GraphModel finish(Index output) const {
    return GraphModel(builder_.finish({output}));
  }

 private:
  Index apply(Index x, const LinearOperator& step, nb::handle bias) {
    return builder_.apply({x}, step, vector_from(bias)).node;
  }

  GraphBuilder builder_;
};

nb::object to_indices(const std::vector<Index>& indices) {
  const nb::bytes bytes(reinterpret_cast<const char*>(indices.data()),
                        indices.size() * sizeof(Index));
  return nb::module_::import_("numpy").attr("frombuffer")(bytes, "int64");
}

nb::object to_values(const Vector& values) { return to_array(Matrix(values)).attr("ravel")(); }

/// The Builder's method that makes the step, and its arguments between the value and the bias.
nb::tuple step_recipe(const LinearOperator& step) {
  if (step.kind() == LinearOperator::Kind::identity) {
    return nb::make_tuple("shift");
  }
  if (step.kind() == LinearOperator::Kind::dense) {
    return nb::make_tuple("dense", to_array(step.weight()));
  }
  std::vector<Index> first;
  if (step.is_convolution()) {
    Convolution shape = step.shape();
    for (const Index* field : fields_of(shape)) {
      first.push_back(*field);
    }
    return nb::make_tuple("convolution", to_indices(first),
                          step.kind() != LinearOperator::Kind::convolution,
                          to_array(step.weight()));
  }
  std::vector<Index> columns;
  Vector values(step.sparse_rows().entry_count());
  for (Index row = 0; row < step.rows(); ++row) {
    step.for_each_in_row(row, [&](Index column, double value) {
      values[std::ssize(columns)] = value;
      first.push_back(row);
      columns.push_back(column);
    });
  }
  return nb::make_tuple("sparse", to_indices(first), to_indices(columns), to_values(values));
}

/// For each node after the input: its name, bias, activations or else its coupling's signature, and
/// (source, recipe) of each term.
nb::list node_recipes(const GraphModel& model) {
  nb::list nodes;
  for (const GraphNode& node : std::span(model.graph.nodes()).subspan(1)) {
    nb::list terms;
    for (const GraphTerm& term : node.terms) {
      terms.append(nb::make_tuple(term.source, step_recipe(term.step)));
    }
    const nb::object rule = node.rule.visit(
        [](Affine) -> nb::object { return nb::list(); },
        [](const Units& units) -> nb::object {
          nb::list names;
          for (const Activation& activation : units.activations) {
            names.append(to_text(activation.name()));
          }
          return names;
        },
        [](const Coupling& coupling) -> nb::object { return to_text(coupling.signature()); });
    nodes.append(nb::make_tuple(to_text(node.name), to_values(node.bias), rule, terms));
  }
  return nodes;
}

/// The assumptions, the guesses, the head's steps, and whether that is kept and chosen.
nb::tuple notes_of(const GraphModel& model) {
  nb::list guesses;
  for (const auto& [subject, remedy] : model.guesses) {
    guesses.append(to_texts({subject, remedy}));
  }
  return nb::make_tuple(to_texts(model.assumptions), guesses, to_texts(model.head.steps),
                        model.head.kept, model.head.chosen);
}

GraphModel with_notes(GraphModel model, nb::handle assumptions, nb::handle guesses, nb::handle head,
                      bool kept, bool chosen) {
  model.assumptions = strings_from(assumptions);
  model.guesses.clear();
  for (const nb::handle guess : guesses) {
    model.guesses.push_back({string_from(guess[0]), string_from(guess[1])});
  }
  model.head = {strings_from(head), kept, chosen};
  return model;
}

nb::object two_layer_of(const GraphModel& model) {
  const Network* network = model.graph.two_layer();
  return network != nullptr ? to_network(*network, model.assumptions) : nb::none();
}

nb::object evaluate_rows(const GraphModel& model, nb::handle rows) {
  const Matrix inputs = matrix_from(rows);
  return to_array(without_gil([&] { return evaluate(model.graph, inputs); }));
}

const Binding kGraphBinding([](nb::module_& module) {
  nb::class_<GraphModel>(module, "GraphModel")
      .def("sizes",
           [](const GraphModel& model) {
             const Graph& graph = model.graph;
             return nb::make_tuple(graph.inputs(), graph.outputs(), graph.depth(), graph.units());
           })
      .def("notes", notes_of)
      .def("with_notes", with_notes)
      .def("box",
           [](const GraphModel& model) {
             return nb::make_tuple(to_values(model.input_lower), to_values(model.input_upper));
           })
      .def("with_box",
           [](GraphModel model, nb::handle lower, nb::handle upper) {
             model.input_lower = vector_from(lower);
             model.input_upper = vector_from(upper);
             return model;
           })
      .def("nodes", node_recipes)
      .def("two_layer", two_layer_of)
      .def("evaluate", evaluate_rows);
  module.def("model_of", [](nb::handle network) { return GraphModel(model_from(network)); });
  nb::class_<Builder>(module, "Builder")
      .def(nb::init<Index>())
      .def("name", &Builder::name)
      .def("size", &Builder::size)
      .def("add", &Builder::add)
      .def("maximum", &Builder::maximum)
      .def("concatenate", &Builder::concatenate)
      .def("shift", &Builder::shift)
      .def("dense", &Builder::dense)
      .def("sparse", &Builder::sparse)
      .def("convolution", &Builder::convolution)
      .def("activate", &Builder::activate)
      .def("couple", &Builder::couple)
      .def("sum_products", &Builder::sum_products)
      .def("multiply", &Builder::step<&GraphBuilder::multiply, Index>)
      .def("normalise", &Builder::step<&GraphBuilder::normalise, Index, double>)
      .def("direction", &Builder::step<&GraphBuilder::direction, Index, double>)
      .def("length", &Builder::step<&GraphBuilder::length, Index>)
      .def("softmax", &Builder::step<&GraphBuilder::softmax, Index>)
      .def("log_softmax", &Builder::step<&GraphBuilder::log_softmax, Index>)
      .def("log_sum_exp", &Builder::step<&GraphBuilder::log_sum_exp, Index>)
      .def("lstm_output", &Builder::step<&GraphBuilder::lstm_output, Index>)
      .def("maxima", &Builder::maxima)
      .def("finish", &Builder::finish);
});

}  // namespace

LinearOperator sparse_step(std::span<const std::int64_t> rows,
                           std::span<const std::int64_t> columns, const Vector& entries,
                           Index row_count, Index column_count) {
  const auto count = static_cast<size_t>(entries.size());
  require(rows.size() == count && columns.size() == count, "a sparse step's lists differ");
  SparseRows<double> matrix;
  matrix.reset(column_count);
  size_t next = 0;
  while (matrix.rows() < row_count) {
    for (; next < count && rows[next] == matrix.rows(); ++next) {
      matrix.add(columns[next], entries[static_cast<Index>(next)]);
    }
    matrix.end_row();
  }
  require(next == count, "a sparse step's entries are out of order");
  return LinearOperator::sparse(std::move(matrix));
}

std::vector<Activation> activations_from(nb::handle names) {
  std::vector<Activation> activations;
  for (const std::string& each : strings_from(names)) {
    activations.push_back(Activation::named(each));
  }
  return activations;
}

}  // namespace kinkbound::python
