#include "report/json.hpp"

#include <cmath>

#include "base/require.hpp"
#include "lower/head.hpp"
#include "report/text.hpp"

namespace kinkbound::report {
namespace {

constexpr int kJsonSchema = 1;

bool all_finite(const Json& value) {
  if (value.is_structured()) {
    return std::all_of(value.begin(), value.end(), all_finite);
  }
  return !value.is_number_float() || std::isfinite(value.get<double>());
}

Json domain_json(const Domain& domain) {
  if (domain.kind() == Domain::Kind::ball) {
    return {
        {"kind", "ball"}, {"radius", domain.radius()}, {"center", vector_json(domain.center())}};
  }
  if (domain.kind() == Domain::Kind::box) {
    return {{"kind", "box"},
            {"lower", vector_json(domain.lower())},
            {"upper", vector_json(domain.upper())}};
  }
  return {{"kind", domain.kind() == Domain::Kind::sphere ? "sphere" : "all"}};
}

Json network_json(const Graph& graph) {
  if (const Network* network = graph.two_layer()) {
    return {{"inputs", graph.inputs()},
            {"width", network->width()},
            {"outputs", graph.outputs()},
            {"activation", activation_name(graph)},
            {"skip", network->skip.size() > 0}};
  }
  Json widths = Json::array();
  for (const UnitLevel& level : unit_levels(graph)) {
    widths.push_back(level.width);
  }
  return {{"inputs", graph.inputs()},   {"widths", widths},
          {"outputs", graph.outputs()}, {"activation", activation_name(graph)},
          {"depth", graph.depth()},     {"units", graph.units()}};
}

}  // namespace

std::string json_text(const Json& fields) {
  Json object = {{"schema", kJsonSchema}};
  for (const auto& field : fields.items()) {
    require(all_finite(field.value()), "the result's '{}' is beyond the range of float64",
            field.key());
    object[field.key()] = field.value();
  }
  return object.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + '\n';
}

Json vector_json(const Vector& vector) {
  return Json::array_t(vector.data(), vector.data() + vector.size());
}

Json model_fields(std::string_view file, const GraphModel& model) {
  Json fields = {
      {"file", file}, {"network", network_json(model.graph)}, {"assumptions", model.assumptions}};
  if (!model.head.steps.empty()) {
    fields["head"] = {{"name", io::head_name(model.head)}, {"kept", model.head.kept}};
  }
  for (const Guess& guess : model.guesses) {
    fields["guesses"].push_back({{"subject", guess.subject}, {"remedy", guess.remedy}});
    if (io::is_open(guess)) {
      fields["unstated"].push_back(guess.subject);
    }
  }
  if (const State& state = model.state; state.size > 0) {
    fields["state"] = {
        {"choice", state.choice}, {"size", state.size}, {"steps", std::max<Index>(state.steps, 1)}};
  }
  if (!model.measured_in.empty()) {
    fields["measured_in"] = model.measured_in;
  }
  if (!model.input_names.empty()) {
    fields["input_names"] = model.input_names;
  }
  if (!model.output_names.empty()) {
    fields["output_names"] = model.output_names;
  }
  return fields;
}

Json question_fields(const Question& question) {
  Json fields = {{"domain", domain_json(question.domain)}, {"norm", norm_name(question.norm)}};
  if (question.domain.kind() == Domain::Kind::sphere) {
    fields["metric"] = metric_name(question.metric);
  }
  if (question.output) {
    fields["output"] = *question.output;
  }
  if (question.margin) {
    fields["margin"] = *question.margin;
  }
  if (!question.inputs.empty()) {
    fields["input"] = question.inputs;
  }
  if (question.output_norm) {
    fields["output_norm"] = norm_name(*question.output_norm);
  }
  if (question.input_scale.size() > 0) {
    fields["input_scale"] = vector_json(question.input_scale);
  }
  if (question.output_scale.size() > 0) {
    fields["output_scale"] = vector_json(question.output_scale);
  }
  return fields;
}

}  // namespace kinkbound::report
