// The table of ATen operators and the search for an input's shape, for the reader of live modules.
#include <nanobind/ndarray.h>

#include "base/require.hpp"
#include "formats/aten/input_shape.hpp"
#include "formats/aten/machine.hpp"
#include "python/call.hpp"
#include "python/graph.hpp"

namespace kinkbound::python {
namespace {

namespace aten = io::aten;
namespace shaped = io::shaped;

using PlaceArray = nb::ndarray<const std::int64_t, nb::c_contig, nb::device::cpu>;

/// nanobind would take a variant for something to convert.
struct Operand {
  aten::Value value;
};

io::Shape shape_from(nb::handle lengths) {
  io::Shape shape;
  for (const nb::handle length : lengths) {
    shape.push_back(nb::cast<Index>(length));
  }
  return shape;
}

// NOLINTNEXTLINE(misc-no-recursion): an operator's lists do not nest
aten::Value argument_from(nb::handle given) {
  if (given.is_none()) {
    return {};
  }
  if (nb::isinstance<Operand>(given)) {
    return nb::cast<const Operand&>(given).value;
  }
  if (nb::isinstance<nb::bool_>(given)) {
    return nb::cast<bool>(given);
  }
  if (nb::isinstance<nb::int_>(given)) {
    return nb::cast<Index>(given);
  }
  if (nb::isinstance<nb::float_>(given)) {
    return nb::cast<double>(given);
  }
  if (nb::isinstance<nb::str>(given)) {
    return string_from(given);
  }
  std::vector<aten::Value> items;
  for (const nb::handle item : given) {
    items.push_back(argument_from(item));
  }
  return aten::list_of(std::move(items));
}

/// Each recorded step is begun, has its sources opened, and is built.
class Lowering {
 public:
  explicit Lowering(Index inputs)
      : machine_(inputs, {.holds = shaped::Holding::between_marks, .works_out_constants = true}) {}

  [[nodiscard]] Operand input() const { return {aten::fresh(machine_.graph.input())}; }

  /// `type` counts booleans, integers and floats from 0.
  static Operand constant(nb::handle numbers, nb::handle shape, int type) {
    const io::Shape lengths = shape_from(shape);
    const Vector entries = vector_from(numbers);
    require(shaped::entry_count(lengths) == entries.size(), "the numbers do not fill the shape");
    return {aten::stored(shaped::Tensor::of(lengths, entries), static_cast<aten::Type>(type))};
  }

  void begin(nb::handle name, bool as_matrices) {
    machine_.graph.name(string_from(name));
    machine_.graph.begin(as_matrices);
  }
  Operand opened(const Operand& x, nb::handle shape) {
    return {
        aten::fresh(shaped::reshaped(machine_.graph.opened(x.value.tensor()), shape_from(shape)))};
  }
  Operand built(const Operand& x, nb::handle shape) {
    return {
        aten::fresh(shaped::reshaped(machine_.graph.built(x.value.tensor()), shape_from(shape)))};
  }

  /// Its first result.
  Operand call(nb::handle name, nb::handle positional, const nb::dict& keywords) {
    aten::Arguments arguments{argument_from(positional).items()};
    for (const auto& [keyword, value] : keywords) {
      arguments.keywords[string_from(keyword)] = argument_from(value);
    }
    const aten::Value result = machine_.call(string_from(name), std::move(arguments), "the module");
    return {result.is<aten::List>() ? result.items().at(0) : result};
  }

  /// The places count through the entries of one part after another.
  Operand select(nb::handle parts, const PlaceArray& places) {
    const aten::Value list = argument_from(parts);
    std::vector<shaped::Tensor> tensors;
    std::ranges::transform(list.items(), std::back_inserter(tensors), &aten::Value::tensor);
    const shaped::Places picked(places.data(), places.data() + places.size());
    return {aten::fresh(machine_.graph.select(tensors, {{std::ssize(picked)}, picked}))};
  }

  Operand sparse(const Operand& x, const PlaceArray& rows, const PlaceArray& columns,
                 nb::handle values, Index count) {
    const shaped::Tensor source = x.value.tensor();
    const LinearOperator step =
        sparse_step({rows.data(), rows.size()}, {columns.data(), columns.size()},
                    vector_from(values), count, shaped::entry_count(source.shape));
    return {aten::fresh(machine_.graph.apply(source, step, {count}))};
  }

  Operand activate(const Operand& x, nb::handle names) {
    return {aten::fresh(machine_.graph.activate(x.value.tensor(), activations_from(names)))};
  }

  GraphModel finish(const Operand& output) {
    return machine_.graph.finish(output.value.tensor(), false);
  }

 private:
  aten::Machine machine_;
};

nb::list to_shapes(const aten::Shapes& shapes) {
  nb::list all;
  for (const io::Shape& shape : shapes) {
    nb::list lengths;
    std::ranges::for_each(shape, [&](Index length) { lengths.append(length); });
    all.append(nb::tuple(lengths));
  }
  return all;
}

/// `read` takes a list of shapes, and returns None or the model, `uses_axes` and `returns_one_row`.
/// This returns None or (model, shapes), for the `given` shapes or else for one of the `sizes`.
nb::object read_with_shapes(const nb::callable& read, nb::handle given, nb::handle sizes) {
  const aten::ShapeReader reader = [&](const aten::Shapes& shapes) -> std::optional<aten::Reading> {
    const nb::object found = read(to_shapes(shapes));
    if (found.is_none()) {
      return std::nullopt;
    }
    return aten::Reading{nb::cast<GraphModel>(found[0]), shapes, true, nb::cast<bool>(found[1]),
                         nb::cast<bool>(found[2])};
  };
  aten::Shapes shapes;
  for (const nb::handle shape : given) {
    shapes.push_back(shape_from(shape));
  }
  const std::optional<aten::Reading> reading = shapes.empty()
                                                   ? aten::read_guessed(reader, shape_from(sizes))
                                                   : aten::read_given(reader, shapes);
  return reading ? nb::object(nb::make_tuple(reading->model, to_shapes(reading->shapes)))
                 : nb::none();
}

const Binding kAtenBinding([](nb::module_& module) {
  nb::class_<Operand>(module, "Operand");  // NOLINT(bugprone-unused-raii): it registers the class
  nb::class_<Lowering>(module, "Lowering")
      .def(nb::init<Index>())
      .def("input", &Lowering::input)
      .def_static("constant", &Lowering::constant)
      .def("begin", &Lowering::begin)
      .def("opened", &Lowering::opened)
      .def("built", &Lowering::built)
      .def("call", &Lowering::call)
      .def("select", &Lowering::select)
      .def("sparse", &Lowering::sparse)
      .def("activate", &Lowering::activate)
      .def("finish", &Lowering::finish);
  module.def("read_with_shapes", read_with_shapes);
});

}  // namespace
}  // namespace kinkbound::python
