// Options that several commands take. Each group is declared beside the function that reads it.
#pragma once

#include <string_view>

#include "commands/command.hpp"
#include "kinkbound/certify.hpp"
#include "kinkbound/io.hpp"
#include "lower/request.hpp"

namespace kinkbound::commands {

inline constexpr Option kModelArgument{"MODEL", "", "A file that holds a network"};
OptionGroup model_options();
ReadOptions read_options_from(const Arguments& call);
GraphModel graph_from(const Call& call, std::string_view name = "MODEL",
                      io::Purpose purpose = io::Purpose::bounds);
/// These two refuse all but two-layer networks.
GraphModel two_layers_from(const Call& call, std::string_view name = "MODEL");
Model model_from(const Call& call, std::string_view name = "MODEL");

/// The path under `out`, once it is known that a network can be saved there. Empty if not given.
std::string model_out_from(const Call& call, std::initializer_list<std::string_view> inputs);

inline constexpr Option kCertificateOption{"certificate", "FILE",
                                           "Save the proof, for 'kinkbound verify'"};
/// Also refuses a path that cannot be written. Python may ask for the proof and name no file.
bool wants_certificate(const Call& call);
/// Saves the bytes and adds them to the answer, as far as they are wanted.
void keep_certificate(Call& call, std::string bytes);

/// Exit::answered unless a claim was refuted or left undecided.
Exit exit_for(std::optional<Verdict> verdict);

constexpr std::int64_t kMegabyte = std::int64_t{1} << 20;

inline constexpr Option kThreadsOption{"threads", "N", "Threads (default: one for each core)"};

}  // namespace kinkbound::commands
