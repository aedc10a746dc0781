// sample and construct.
#include "cli/requests.hpp"
#include "cli/shared_options.hpp"
#include "io/save_dataset.hpp"
#include "io/save_model.hpp"
#include "python/call.hpp"
#include "report/construct.hpp"
#include "report/sample.hpp"

namespace kinkbound::python {
namespace {

nb::dict call_sample(nb::handle python_call, nb::handle teacher) {
  Call call(python_call);
  const cli::Arguments& arguments = call.arguments();
  SampleOptions options = cli::sample_options_from(arguments);
  options.dim = cli::parse_integer("--dim", arguments["--dim"], 1);
  options.run = call.run_control();
  Model model;
  if (!teacher.is_none()) {
    model = model_from(teacher);
    options.teacher = model.network;
  }
  const std::optional<std::string> out = arguments.text("--out");
  if (out) {
    io::dataset_format(*out);
    cli::require_writable(arguments, "--out", {"MODEL"});
  }
  Dataset data;
  nb::dict answer = Call::answer([&] {
    data = sample(options);
    data.assumptions.insert(data.assumptions.begin(), model.assumptions.begin(),
                            model.assumptions.end());
    if (out) {
      save_dataset(data, *out);
    }
    const std::string name = out.value_or("<sample>");
    return Reports{report::sample_text(name, options, data),
                   report::sample_json(name, options, data)};
  });
  answer["data"] = to_dataset(std::move(data));
  return answer;
}

Construction built_from(const cli::Arguments& arguments, const Dataset& data,
                        const RunControl& run) {
  const std::string& kind = arguments["KIND"];
  if (kind == "caps") {
    return construct_caps(data, run);
  }
  if (kind == "matching") {
    MatchingOptions options = cli::matching_options_from(arguments);
    options.run = run;
    return construct_matching(data, options);
  }
  if (kind == "circle") {
    return construct_circle(cli::circle_options_from(arguments));
  }
  if (kind == "planted") {
    return construct_planted(cli::planted_options_from(arguments));
  }
  return construct_finite_difference(cli::finite_difference_options_from(arguments));
}

// `dataset` is given for caps and matching, and only then.
nb::dict call_construct(nb::handle python_call, nb::handle dataset) {
  Call call(python_call);
  const cli::Arguments& arguments = call.arguments();
  const RunControl run = call.run_control();
  const std::optional<std::string> out = arguments.text("--out");
  if (out) {
    io::model_format(*out);
    cli::require_writable(arguments, "--out", {"DATA", "--labels"});
  }
  const Dataset data = dataset.is_none() ? Dataset() : dataset_from(dataset);
  Construction built;
  nb::dict answer = Call::answer([&] {
    built = built_from(arguments, data, run);
    if (out) {
      save_model(built.network, *out);
    }
    const std::string name = out.value_or("<" + arguments["KIND"] + ">");
    return Reports{report::construct_text(out.value_or(""), built, data.assumptions),
                   report::construct_json(name, built, data.assumptions)};
  });
  answer["network"] = to_network(built.network);
  return answer;
}

const Binding kSourceBinding([](nb::module_& module) {
  module.def("sample", call_sample, nb::arg(), nb::arg().none());
  module.def("construct", call_construct, nb::arg(), nb::arg().none());
});

}  // namespace
}  // namespace kinkbound::python
