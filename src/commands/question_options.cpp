#include "commands/question_options.hpp"

#include <algorithm>
#include <filesystem>
#include <numeric>

#include "commands/list_options.hpp"
#include "lower/head.hpp"
#include "report/text.hpp"

namespace kinkbound::commands {
namespace {

constexpr const char* kDomainForms = "all, ball:R, sphere, box, box:LO,HI, model or FILE.vnnlib";

bool names_file(const std::string& text) {
  std::error_code ignored;
  return std::filesystem::exists(text, ignored);
}

Vector bounds_from(const Call& call, std::string_view name, const Entries& inputs) {
  require(call.has(name), "a box needs both `lower` and `upper`, and `{}` is missing", name);
  return repeated_list_from(call, name, inputs);
}

/// The inputs that are no part of a state.
Entries observed_inputs(const GraphModel& model) {
  Entries inputs = inputs_of(model);
  inputs.count -= model.state.limits.size();
  inputs.names = inputs.names.first(inputs.names.empty() ? 0 : inputs.count);
  return inputs;
}

Vector joined(const Vector& observed, const Vector& state) {
  return (Vector(observed.size() + state.size()) << observed, state).finished();
}

Domain with_any_state(const Domain& domain, const Vector& limits) {
  if (limits.size() == 0 || domain.kind() == Domain().kind()) {
    return domain;
  }
  require(domain.kind() == Domain::Kind::box, "`state` any takes a box as `domain`, or all");
  return Domain::box(joined(domain.lower(), -limits), joined(domain.upper(), limits));
}

struct BoxBounds {
  Vector lower;
  Vector upper;
  /// The options that gave them, for a message.
  std::string source;
};

BoxBounds model_box(const GraphModel* model) {
  require(
      model != nullptr && model->input_lower.size() == observed_inputs(*model).count,
      "`domain` model needs a file that bounds each input: an NNet file with a sound header, or "
      "a stable-baselines3 file whose observations are a Box, read with its normaliser "
      "(`normalize` FILE) if it had one. Give `lower` and `upper`");
  return {model->input_lower, model->input_upper, "`domain` model"};
}

/// Moved by `center`, and cut down to `clip`.
Domain placed_box(const Call& call, const Entries& inputs, BoxBounds box) {
  if (const Vector center = list_from(call, "center", inputs); center.size() > 0) {
    box = {box.lower + center, box.upper + center, box.source + " with `center`"};
  }
  if (call.has("clip")) {
    const std::vector<double> ends = call.numbers("clip");
    require(ends.size() == 2 && ends[0] <= ends[1], "`clip` needs two values, the lower first");
    box = {box.lower.cwiseMax(ends[0]), box.upper.cwiseMin(ends[1]), box.source + " with `clip`"};
  }
  for (Index k = 0; k < box.lower.size(); ++k) {
    require(std::isfinite(box.lower[k]) && std::isfinite(box.upper[k]),
            "{} leaves input {} unbounded: give `clip`, or `lower` and `upper`", box.source, k);
  }
  try {
    return Domain::box(std::move(box.lower), std::move(box.upper));
  } catch (const InputError& error) {
    refuse("{}: {}", box.source, error.what());
  }
}

Domain placed(const Call& call, const Domain& given, const Entries& inputs) {
  if (given.kind() == Domain::Kind::box) {
    Domain box;
    try {
      box = given.in_dimension(inputs.count);
    } catch (const InputError& error) {
      refuse("`domain`: {}", error.what());
    }
    return placed_box(call, inputs, {box.lower(), box.upper(), "`domain`"});
  }
  require(!call.has("clip"), "`clip` cuts down a box, and `domain` is none");
  if (!call.has("center")) {
    return given;
  }
  require(given.kind() == Domain::Kind::ball,
          "`center` moves a ball or a box: give `domain` ball:R or box:-E,E as well");
  return Domain::ball(given.radius(), list_from(call, "center", inputs));
}

std::vector<Domain> named_domains(const std::string& text) {
  if (text.starts_with("ball:")) {
    return {Domain::ball(to_number("`domain` ball:R", text.substr(text.find(':') + 1)))};
  }
  if (text == "all" || text == "sphere") {
    return {text == "all" ? Domain() : Domain::sphere()};
  }
  require(text.ends_with(".vnnlib") || names_file(text), "`domain` is '{}', but must be {}", text,
          kDomainForms);
  return read_vnnlib_union(text);
}

std::vector<Domain> read_domains(const Call& call, const Entries& inputs, const GraphModel* model) {
  const bool listed = call.has("lower") || call.has("upper");
  const std::string text = call.text("domain").value_or(listed ? "box" : "all");
  require(!listed || (text == "box" && call.objects.domains.empty()),
          "`lower` and `upper` go with `domain` box");
  if (text == "box") {
    return {placed_box(call, inputs,
                       {bounds_from(call, "lower", inputs), bounds_from(call, "upper", inputs),
                        "`lower` and `upper`"})};
  }
  if (text == "model") {
    return {placed_box(call, inputs, model_box(model))};
  }
  if (text.starts_with("box:")) {
    constexpr const char* kForm = "`domain` box:LO,HI";
    const std::string size = text.substr(text.find(':') + 1);
    const std::vector<Value> ends = split_at_commas(size);
    require(ends.size() == 2, "{} needs two values with a comma between them, not '{}'", kForm,
            size);
    return {placed_box(call, inputs,
                       {Vector::Constant(inputs.count, to_number(kForm, ends[0])),
                        Vector::Constant(inputs.count, to_number(kForm, ends[1])), "`domain`"})};
  }
  std::vector<Domain> domains =
      call.objects.domains.empty() ? named_domains(text) : call.objects.domains;
  for (Domain& domain : domains) {
    domain = placed(call, domain, inputs);
  }
  return domains;
}

Domain only_domain(const std::vector<Domain>& domains) {
  require(domains.size() == 1,
          "`domain` joins {} different input boxes, and only certify and verify take a union",
          domains.size());
  return domains[0];
}

template <typename Choice>
Choice choice_from(const Call& call, std::string_view option, const char* (*name_of)(Choice),
                   std::initializer_list<Choice> choices) {
  std::string names;
  for (const Choice choice : choices) {
    if (!call.has(option) || call.text(option) == name_of(choice)) {
      return choice;
    }
    names += fmt::format("{}{}", names.empty() ? "" : ", ", name_of(choice));
  }
  refuse("`{}` is '{}', but must be one of {}", option, call.text(option).value_or(""), names);
}

Vector scales_from(const Call& call, std::string_view name, const Entries& entries) {
  Vector scales = repeated_list_from(call, name, entries);
  for (const double scale : scales) {
    require(scale > 0, "`{}` holds {}, but a scale must be positive", name, scale);
  }
  return scales;
}

}  // namespace

OptionGroup domain_options() {
  return {"Where",
          {{"domain", "DOMAIN",
            "all (default), ball:R, sphere, box:LO,HI, FILE.vnnlib, box (with\n"
            "`lower` and `upper`), or model (the box that its file states)"},
           {"lower", "LIST", "The box's lower bounds: numbers, or a file of them"},
           {"upper", "LIST", "Its upper bounds"},
           {"center", "LIST", "Move the ball or the box to this point: numbers, or a file"},
           {"clip", "LO,HI", "Then cut the box down to these bounds"}}};
}

bool has_domain(const Call& call) {
  return !call.objects.domains.empty() ||
         std::ranges::any_of(domain_options().options,
                             [&](const Option& option) { return call.has(option.name); });
}

std::vector<Domain> domains_from(const Call& call, const GraphModel& model) {
  std::vector<Domain> domains = read_domains(call, observed_inputs(model), &model);
  for (Domain& domain : domains) {
    domain = with_any_state(domain, model.state.limits);
  }
  return domains;
}

Domain domain_from(const Call& call, const GraphModel& model) {
  return only_domain(domains_from(call, model));
}

Domain domain_from(const Call& call, const Dataset& data) {
  return only_domain(read_domains(call, {"input", data.inputs.cols(), data.input_names}, nullptr));
}

Norm norm_from(const Call& call, std::string_view option) {
  return choice_from(call, option, report::norm_name, {Norm::l2, Norm::linf, Norm::l1});
}

OptionGroup question_options() {
  return {"Which constant",
          {{"norm", "NORM", "2 (default), inf or 1, on both inputs and outputs"},
           {"metric", "METRIC", "On the sphere: chord (default) or geodesic"},
           {"output", "K", "Only output K, by name or from 0 (default: all together)"},
           {"margin", "I,J", "Output I minus output J"}}};
}

OptionGroup measure_options() {
  return {"Which constant",
          {{"input", "K,...",
            "Let only these inputs differ between the two points: names,\n"
            "numbers from 0, or ranges such as 0-14"},
           {"output_norm", "NORM", "Another norm for the outputs"},
           kInputScaleOption,
           kOutputScaleOption}};
}

Question question_from(const Call& call, const GraphModel& model) {
  Question question;
  question.norm = norm_from(call);
  question.metric =
      choice_from(call, "metric", report::metric_name, {Metric::chord, Metric::geodesic});
  if (const auto chosen = choices_from(call, "output", outputs_of(model)); !chosen.empty()) {
    require(chosen.size() == 1, "`output` takes one output, not {}", chosen.size());
    question.output = chosen[0];
  }
  if (call.has("margin")) {
    const std::vector<Index> outputs = choices_from(call, "margin", outputs_of(model));
    require(outputs.size() == 2, "`margin` needs two values with a comma between them, not {}",
            outputs.size());
    question.margin = {outputs[0], outputs[1]};
  }
  if (call.has("output_norm")) {
    question.output_norm = norm_from(call, "output_norm");
  }
  question.input_scale = scales_from(call, "input_scale", observed_inputs(model));
  question.output_scale = scales_from(call, "output_scale", outputs_of(model));
  question.inputs = choices_from(call, "input", observed_inputs(model));
  if (const Index state = model.state.limits.size(); state > 0) {
    if (question.inputs.empty()) {
      question.inputs.resize(observed_inputs(model).count);
      std::iota(question.inputs.begin(), question.inputs.end(), 0);
    }
    if (question.input_scale.size() > 0) {
      question.input_scale = joined(question.input_scale, Vector::Ones(state));
    }
  }
  return question;
}

std::optional<Guess> margin_guess(const Question& question, const Head& head) {
  const std::string name = io::head_name(head);
  if (!question.margin || !head.kept || head.chosen ||
      (name.find("sigmoid") == std::string::npos && name.find("softmax") == std::string::npos)) {
    return std::nullopt;
  }
  return Guess{"a margin after the final " + name,
               "give `head` keep for that of the probabilities, or `head` drop for that of the "
               "logits"};
}

}  // namespace kinkbound::commands
