#include "report/floor.hpp"

#include <fmt/core.h>

#include "report/bounds.hpp"
#include "report/json.hpp"
#include "report/text.hpp"

namespace kinkbound::report {
namespace {

std::string law_inputs_text(const LawSetting& setting) {
  switch (setting.inputs) {
    case InputLaw::sphere:
      return "uniform on the unit sphere, where L is measured along chords";
    case InputLaw::gaussian:
      return "N(0, I/d); L is measured on the ball of radius 2";
    case InputLaw::concentrated:
      break;
  }
  return fmt::format(
      "of mean 0 with concentration constant {}, inside the ball of radius 2, where L is measured",
      setting.concentration);
}

std::string law_labels_text(const LawSetting& setting) {
  if (!setting.output_noise.empty()) {
    return "in [-1, 1], with the noise variance stated for each output";
  }
  return setting.noise ? fmt::format("in [-1, 1], with noise variance at least {}", *setting.noise)
                       : "fair signs, independent of the inputs";
}

std::string law_layers_text(const FloorOptions& options) {
  std::string layers;
  for (const HiddenLayer& layer : options.hidden) {
    layers += fmt::format("{} {}, ", layer.width, layer.activation.name());
  }
  std::string norms;
  for (const double norm : options.norms) {
    norms += fmt::format("{}{}", norms.empty() ? "" : ", ", norm);
  }
  return fmt::format("dense layers of {}with spectral norms at most {}", layers, norms);
}

std::string law_network_text(const FloorOptions& options, const FloorResult& result) {
  if (!options.hidden.empty()) {
    return law_layers_text(options);
  }
  const std::string kinks = fmt::format("kinks at most {}", result.kinks.value_or(0));
  if (!options.width) {
    return kinks + ", any weights";
  }
  std::string text = fmt::format("width {}, {}", *options.width, options.activation.name());
  if (options.positions > 1) {
    text += fmt::format(", at {} positions", options.positions);
  }
  return text + (result.kinks ? ", " + kinks : "") + ", any weights";
}

std::string floor_chance_text(const FloorOptions& options) {
  std::string text = chance_text(options.setting);
  if (options.measured) {
    text += options.hidden.empty() ? ", for all sizes and errors at once"
                                   : ", for all layers, norms and errors at once";
  } else if (options.max_width) {
    text += fmt::format(", for widths 1 to {} at once", *options.max_width);
  }
  return text;
}

std::string floor_proof_text(const FloorProof& proof) {
  const std::string reason = proof.test == "P"
                                 ? "it holds for every function, of any size"
                                 : fmt::format("exponent {:.7g} >= entropy {:.7g} + penalty {:.3g}",
                                               proof.exponent, proof.entropy, proof.penalty);
  return fmt::format("test {}: {} (unpublished derivation)", proof.test, reason);
}

Json paper_rate_json(const PaperRate& rate) {
  Json conditions = Json::array();
  for (const SideCondition& condition : rate.conditions) {
    conditions.push_back({{"text", condition.text}, {"met", condition.met}});
  }
  return {{"source", rate.source},
          {"formula", rate.formula},
          {"value", rate.value},
          {"conditions", conditions}};
}

}  // namespace

std::string chance_text(const LawSetting& setting) {
  return fmt::format("with probability at least 1 - {} over the data", setting.delta);
}

const char* input_law_name(InputLaw law) {
  if (law == InputLaw::concentrated) {
    return "concentrated";
  }
  return law == InputLaw::sphere ? "sphere" : "gaussian";
}

std::string floor_summary(const FloorResult& result) {
  if (result.failed_hypothesis) {
    return "none: " + result.failed_hypothesis->reason;
  }
  if (!result.floor) {
    return "no such network fits";
  }
  return *result.floor > 0 ? "L >= " + decimal_down(*result.floor)
                           : "L >= 0: the law rules nothing out at this size";
}

std::string any_function_lines(double floor, const LawSetting& setting) {
  return labelled_line("Floor", fmt::format("L >= {} for every function, by test P (unpublished "
                                            "derivation)",
                                            decimal_down(floor))) +
         labelled_line("Holds", chance_text(setting));
}

std::string floor_lines(const FloorOptions& options, const FloorResult& result) {
  if (result.any_function) {
    return labelled_line("Law", floor_summary(result)) +
           any_function_lines(*result.any_function, options.setting);
  }
  std::string text = labelled_line("Floor", floor_summary(result));
  if (!result.proof) {
    return text;
  }
  return text + labelled_line("Holds", floor_chance_text(options)) +
         labelled_line("Proof", floor_proof_text(*result.proof));
}

std::string law_setting_lines(const LawSetting& setting) {
  std::string error = setting.output_mse.empty() ? fmt::format("MSE at most {}", setting.mse)
                                                 : "MSE as stated for each output";
  if (setting.outputs > 1 && setting.output_mse.empty()) {
    error += fmt::format(", averaged over {} outputs", setting.outputs);
  }
  return labelled_line("Inputs", fmt::format("{} in R^{}, {}", setting.samples, setting.dim,
                                             law_inputs_text(setting))) +
         labelled_line("Labels", law_labels_text(setting)) + labelled_line("Fit", error);
}

std::string rate_lines(const FloorResult& result) {
  if (result.rates.empty()) {
    return "";
  }
  std::string text = labelled_line(
      "Rates", "not bounds: the paper's expressions, with unknown constants set to 1");
  for (const PaperRate& rate : result.rates) {
    text +=
        labelled_line("", fmt::format("{:<15} {:<9.4g} {}", rate.source, rate.value, rate.formula));
    for (const SideCondition& condition : rate.conditions) {
      if (!condition.met) {
        text += labelled_line("", fmt::format("{:<15} {:<9} {}", "", "not met:", condition.text));
      }
    }
  }
  return text;
}

Json floor_fields(const FloorResult& result) {
  Json fields = Json::object();
  if (result.failed_hypothesis) {
    fields["failed_hypothesis"] = {{"name", result.failed_hypothesis->name},
                                   {"reason", result.failed_hypothesis->reason}};
  } else {
    fields["floor"] = result.floor ? Json(*result.floor) : Json();
  }
  if (result.any_function) {
    fields["any_function"] = *result.any_function;
  }
  fields["fit_possible"] = result.fit_possible;
  if (result.kinks) {
    fields["kinks"] = *result.kinks;
  }
  if (result.proof) {
    fields["proof"] = {{"test", result.proof->test},
                       {"exponent", result.proof->exponent},
                       {"entropy", result.proof->entropy},
                       {"penalty", result.proof->penalty},
                       {"mse", result.proof->mse}};
  }
  Json rates = Json::array();
  for (const PaperRate& rate : result.rates) {
    rates.push_back(paper_rate_json(rate));
  }
  fields["rates"] = std::move(rates);
  return fields;
}

Json law_setting_fields(const LawSetting& setting) {
  Json fields = {{"samples", setting.samples},
                 {"dim", setting.dim},
                 {"inputs", input_law_name(setting.inputs)},
                 {"outputs", setting.outputs},
                 {"delta", setting.delta}};
  if (setting.inputs == InputLaw::concentrated) {
    fields["concentration"] = setting.concentration;
  }
  if (!setting.output_noise.empty()) {
    fields["output_noise"] = setting.output_noise;
  } else if (setting.noise) {
    fields["noise"] = *setting.noise;
  }
  if (setting.output_mse.empty()) {
    fields["mse"] = setting.mse;
  } else {
    fields["output_mse"] = setting.output_mse;
  }
  return fields;
}

Json law_layer_fields(const FloorOptions& options) {
  Json fields = Json::object();
  for (const HiddenLayer& layer : options.hidden) {
    fields["hidden"].push_back({{"width", layer.width}, {"activation", layer.activation.name()}});
    fields["norms"] = options.norms;
  }
  return fields;
}

std::string floor_text(const FloorOptions& options, const FloorResult& result) {
  const std::string rates = rate_lines(result);
  return law_setting_lines(options.setting) +
         labelled_line("Network", law_network_text(options, result)) + '\n' +
         floor_lines(options, result) + (rates.empty() ? "" : '\n' + rates);
}

std::string floor_json(const FloorOptions& options, const FloorResult& result) {
  Json fields = floor_fields(result);
  fields["setting"] = law_setting_fields(options.setting);
  if (options.width) {
    fields["width"] = *options.width;
    fields["activation"] = options.activation.name();
    fields["positions"] = options.positions;
  }
  if (options.max_width) {
    fields["max_width"] = *options.max_width;
  }
  fields.update(law_layer_fields(options));
  fields["measured"] = options.measured;
  return json_text(fields);
}

}  // namespace kinkbound::report
