# Fills cordon.1.in; see help.awk. `@TABLE Heading@` stands for the table under that heading in the
# Markdown file that the variable REFERENCE of the environment names.

# `Code` becomes bold, and a link its text.
function roff(text) {
    gsub(/\\/, "\\e", text)
    gsub(/-/, "\\-", text)
    gsub(/'/, "\\(aq", text)
    gsub(/…/, "...", text)
    while (match(text, /\[[^]]*\]\([^)]*\)/))
        text = substr(text, 1, RSTART - 1) \
            substr(text, RSTART + 1, index(substr(text, RSTART), "]") - 2) \
            substr(text, RSTART + RLENGTH)
    while (sub(/`/, "\\fB", text))
        sub(/`/, "\\fR", text)
    return "\\&" text
}

$0 == "@COMMANDS@" {
    for (c = 1; c <= commands; c++) {
        print ".TP\n" roff("`cordon " command[c] "` [OPTION...] " usage[c])
        print roff(summary[c]) ".\n.IP\n.EX"
        count = split(examples[c], lines, "\n")
        for (i = 1; i < count; i++) {
            sub(/  +/, "  # ", lines[i])
            print roff(lines[i])
        }
        print ".EE"
    }
    next
}

# Each option once, with the commands that take it.
$0 == "@OPTIONS@" {
    for (c = 1; c <= commands; c++)
        for (o = 1; o <= options[c]; o++) {
            entry = ".TP\n" roff("`" (letter[c, o] ? letter[c, o] ", " : "") option[c, o] "` " \
                                 value[c, o]) "\n" roff(help[c, o]) "."
            if (!(entry in takers))
                order[++entries] = entry
            takers[entry] = takers[entry] (takers[entry] ? ", " : "") "`" command[c] "`"
        }
    for (i = 1; i <= entries; i++)
        print order[i] "\n.br\n" roff("For " takers[order[i]] ".")
    next
}

/^@TABLE .*@$/ {
    wanted = "## " substr($0, 8, length($0) - 8)
    rows = 0
    while ((getline line <ENVIRON["REFERENCE"]) > 0)
        if (line ~ /^#/) {
            heading = line
        } else if (heading == wanted && line ~ /^\| / && ++rows > 2) {
            split(line, cells, / *\| */)
            print ".TP\n" roff(cells[2]) "\n" roff(cells[3]) "."
        }
    if (close(ENVIRON["REFERENCE"]) || !rows)
        fail(wanted " in " ENVIRON["REFERENCE"])
    next
}

{
    sub(/@VERSION@/, ENVIRON["VERSION"])
    print
}
