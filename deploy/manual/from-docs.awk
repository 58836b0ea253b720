# Prints the section of a Markdown page that starts at the line `heading`, made fit for a terminal: links become their
# text, and tables become lists of definitions. A table of flags is left out, since --help gives those.

/^```/ { in_code = !in_code }
!in_code && /^## / { inside = $0 == heading; found += inside; next }
!inside { next }

{
  gsub(/build\/bin\//, "")
  while (!in_code && match($0, /\[[^]]*\]\([^)]*\)/)) {
    text = substr($0, RSTART + 1, RLENGTH - 1)
    sub(/\]\(.*/, "", text)
    $0 = substr($0, 1, RSTART - 1) text substr($0, RSTART + RLENGTH)
  }
}

in_code || !/^\|/ { columns = 0; print; next }
/^\|-/ { next }

{
  gsub(/^\| *| *\|$/, "")
  is_head = columns == 0
  if (is_head) columns = split($0, titles, / *\| */)
  if (titles[1] == "Flag") next
  if (is_head) {
    printf "## %s\n", titles[1]
    next
  }
  split($0, cells, / *\| */)
  printf "\n%s\n:", cells[1]
  for (column = columns; column > 1; --column) {
    if (cells[column] == "") continue
    # A cell that is no sentence needs its column's title.
    if (cells[column] ~ /\.$/ || columns == 2) printf " %s", cells[column]
    else printf " %s: %s.", titles[column], cells[column]
  }
  print ""
}

END {
  if (!found) {
    print FILENAME " has no section " heading >"/dev/stderr"
    exit 1
  }
}
