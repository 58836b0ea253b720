# Turns CLI11's --help into Markdown. The variable `command` holds the subcommand's words, if it is one.

function escaped(text) {
  gsub(/[][*_<>]/, "\\\\&", text)
  return text
}

function write_option() {
  if (term != "" && (command == "" || term !~ /--help/)) {
    printf "\n**%s**\n%s", escaped(term), meaning == "" ? "" : ": " escaped(meaning) "\n"
  }
  term = ""
}

# The description comes before the usage, and the footer after the lists.
/^Usage: / {
  usage = escaped(substr($0, 8))
  if (command == "") {
    printf "\n# SYNOPSIS\n\n%s\n\n# DESCRIPTION\n\n%s", usage, description
  } else {
    printf "\n## %s\n\n%s", usage, description
  }
  next
}
usage == "" { description = description escaped($0) "\n"; next }

/^[A-Z][A-Za-z ]*:$/ { list = $0; next }
/^$/ { write_option(); list = ""; print; next }
list == "" && command == "" { print escaped($0) }
list == "" || list == "Subcommands:" { next }

# A meaning starts in column 31, on the next line if its option is too long.
/^  [^ ]/ {
  write_option()
  fits = substr($0, 30, 1) == " "
  term = fits ? substr($0, 3, 28) : substr($0, 3)
  meaning = fits ? substr($0, 31) : ""
  sub(/ +$/, "", term)
  next
}
{
  # So what looked like a meaning was the end of the option.
  if (meaning != "") term = term " " meaning
  meaning = substr($0, 31)
}

END { write_option() }
