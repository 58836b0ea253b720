// Shell completion. The scripts ask `tandem` itself, so they never fall behind its commands; where it has no answer,
// they offer files.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace tandem::client::cli {

/// As the first argument, followed by the words typed so far.
inline constexpr std::string_view completion_request = "__complete";

inline const std::map<std::string, std::string> completion_scripts = {
    {"bash", R"script(_tandem() { mapfile -t COMPREPLY < <(tandem __complete "${COMP_WORDS[@]:1:COMP_CWORD}"); }
complete -o default -F _tandem tandem
)script"},
    {"fish", R"script(function __tandem_complete
    set -l typing (commandline -ct)
    tandem __complete (commandline -opc)[2..] "$typing"
end
complete -c tandem -a '(__tandem_complete)'
)script"},
    {"zsh", R"script(_tandem() {
  local -a found=(${(f)"$(tandem __complete "${(@)words[2,CURRENT]}")"})
  if (($#found)); then compadd -a found; else _files; fi
}
compdef _tandem tandem
)script"},
};

}  // namespace tandem::client::cli
