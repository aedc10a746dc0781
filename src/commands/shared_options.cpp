#include "commands/shared_options.hpp"

#include "base/require.hpp"
#include "commands/list_options.hpp"
#include "formats/finish.hpp"
#include "formats/read_model.hpp"
#include "formats/saving/save_model.hpp"
#include "model/curves.hpp"

namespace kinkbound::commands {
namespace {

const char* activation_help() {
  constexpr size_t kWidth = 60;
  static const std::string help = [] {
    std::string text = "Bare weights are a plain chain with this: " + activation_names();
    for (size_t end = kWidth; end < text.size(); end += kWidth + 1) {
      end = text.rfind(' ', end);
      text[end] = '\n';
    }
    return text;
  }();
  return help.c_str();
}

std::string head_from(const Arguments& call) {
  std::string head = call.text("head").value_or("");
  try {
    if (call.has("head") && head != "keep" && head != "drop") {
      Activation::named(head);
    }
  } catch (const InputError& error) {
    refuse("`head` must be keep, drop or an activation: {}", error.what());
  }
  return head;
}

GraphModel requested_model(const Call& call, std::string_view name, io::Purpose purpose,
                           bool two_layers) {
  const auto read = [&] {
    io::ModelRequest request = read_options_from(call);
    request.purpose = purpose;
    request.two_layers = two_layers;
    return io::read_request(call[name], request);
  };
  const auto given = call.objects.models.find(name);
  GraphModel model = given != call.objects.models.end() ? given->second : read();
  if (purpose != io::Purpose::audit) {  // whose data may name them
    name_after_lists(call, model);
  }
  return model;
}

}  // namespace

OptionGroup model_options() {
  return {"Reading the model",
          {{"head", "CHOICE",
            "keep (default) or drop a final softmax, sigmoid, tanh or ReLU;\n"
            "or an activation to add after bare weights"},
           {"normalize", "FILE",
            "A policy's normaliser, as a VecNormalize pickle or an npz\n"
            "with mean and std; or none, for normalised inputs"},
           {"state", "CHOICE",
            "For a recurrent model: any, for one step's slope in the\n"
            "observation in any state; or zero, to start from zeros"},
           {"steps", "N", "With `state` zero: unroll this many steps (default 1)"},
           {"strict", "", "Also refuse the guesses that are otherwise only listed"},
           {"activation", "NAME", activation_help()},
           {"layers", "FIRST,SECOND,...",
            "The layers in order, each as NAME[.T][+BIAS] (a tensor's name\n"
            "or prefix; .T for inputs x outputs), or by their numbers"},
           {"graph_output", "NAME", "Which tensor is the output, or several as a,b"},
           {"input_shape", "N,...", "The shape of one input, where the file leaves it open"},
           {"nnet_scaling", "", "Apply the means and ranges in an NNet file's header"},
           {"input_names", "A,B,...", "What to call the inputs (default: as in the file)"},
           {"output_names", "A,B,...", "What to call the outputs"}}};
}

ReadOptions read_options_from(const Arguments& call) {
  ReadOptions options;
  if (call.has("activation")) {
    options.activation = Activation::named(call["activation"]);
  }
  if (const std::vector<std::string> layers = call.list("layers"); call.has("layers")) {
    require(layers.size() >= 2, "`layers` needs two or more values with commas between, not '{}'",
            layers.empty() ? "" : layers[0]);
    options.layers = layers;
  }
  options.nnet_scaling = call.flag("nnet_scaling");
  options.head = head_from(call);
  options.graph_output = call.text("graph_output").value_or("");
  options.input_shape = call.integers("input_shape", 1);
  options.strict = call.flag("strict");
  options.normalize = call.has("normalize") ? call["normalize"] : "";
  require(!call.has("normalize") || !options.normalize.empty(),
          "`normalize` needs a file, or none");
  options.state = call.text("state").value_or("");
  options.steps = call.integer("steps", 1).value_or(0);
  options.input_names = call.list("input_names");
  options.output_names = call.list("output_names");
  return options;
}

GraphModel graph_from(const Call& call, std::string_view name, io::Purpose purpose) {
  return requested_model(call, name, purpose, false);
}

GraphModel two_layers_from(const Call& call, std::string_view name) {
  return requested_model(call, name, io::Purpose::bounds, true);
}

Model model_from(const Call& call, std::string_view name) {
  return io::two_layer_model(two_layers_from(call, name));
}

std::string model_out_from(const Call& call, std::initializer_list<std::string_view> inputs) {
  if (!call.has("out")) {
    return {};
  }
  io::model_format(call["out"]);
  call.require_writable("out", inputs);
  return call["out"];
}

bool wants_certificate(const Call& call) {
  if (call.if_text("certificate") == nullptr) {
    return call.flag("certificate");
  }
  call.require_writable("certificate", {"MODEL"});
  return true;
}

void keep_certificate(Call& call, std::string bytes) {
  if (const std::string* path = call.if_text("certificate")) {
    write_file_atomically(*path, bytes);
  }
  if (!bytes.empty()) {
    call.answer.certificate = std::move(bytes);
  }
}

Exit exit_for(std::optional<Verdict> verdict) {
  if (verdict == Verdict::undecided) {
    return Exit::undecided;
  }
  return verdict == Verdict::refuted ? Exit::refuted : Exit::answered;
}

}  // namespace kinkbound::commands
