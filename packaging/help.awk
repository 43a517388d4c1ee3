# Reads `cordon --help` and each command's, so that the manual page and the completions follow the
# program's own tables. A second script fills a template from these arrays:
#
#   command[c], summary[c], usage[c], examples[c]    for c from 1 to commands
#   option[c, o]                                     a long name, for o from 1 to options[c]
#   letter[c, o], value[c, o], help[c, o]            "-p", "NAME" and the text; the first two may be ""
#
# The variable CORDON of the environment names the program.

function read_commands(    source, line, words) {
    source = "\"$CORDON\" --help"
    while ((source | getline line) > 0)
        if (line ~ /^  [a-z-]+  /) {
            split(line, words, " ")
            command[++commands] = words[1]
            sub(/^ *[a-z-]+ */, "", line)
            summary[commands] = line
        }
    if (close(source) || !commands)
        fail(source)
}

function read_option(c, line,    o, words) {
    o = ++options[c]
    sub(/^ */, "", line)
    if (line !~ /^--/) {
        letter[c, o] = substr(line, 1, 2)
        line = substr(line, 5)
    }
    split(line, words, " ")
    option[c, o] = value[c, o] = words[1]
    sub(/=.*/, "", option[c, o])
    sub(/^[^=]*=?/, "", value[c, o])
    sub(/^[^ ]* */, "", line)
    help[c, o] = line
}

function read_command(c,    source, line, heading) {
    source = "\"$CORDON\" " command[c] " --help"
    while ((source | getline line) > 0)
        if (line !~ /^  /) {
            heading = line
        } else if (heading == "Usage:") {
            sub(/^[^]]*\] */, "", line)
            usage[c] = line
        } else if (heading == "Examples:") {
            examples[c] = examples[c] substr(line, 3) "\n"
        } else if (heading ~ /Options:$/) {
            read_option(c, line)
        }
    if (close(source) || !options[c] || !examples[c])
        fail(source)
}

function fail(source) {
    print "help.awk: cannot read " source >"/dev/stderr"
    exit 1
}

# What may stand for a placeholder: ":command", ":directory", ":file", ":text", or words between
# spaces. Words are listed as in "ssh|https", or as in "one, two or three" in the description.
function completion(placeholder, description) {
    if (match(placeholder, /^[a-z]+(\|[a-z]+)+/)) {
        placeholder = substr(placeholder, 1, RLENGTH)
        gsub(/\|/, " ", placeholder)
        return placeholder
    }
    if (placeholder ~ /COMMAND/)
        return ":command"
    if (placeholder ~ /FILE|PATH|TASK/)
        return ":file"
    if (placeholder ~ /DIR/)
        return ":directory"
    if (!match(description, /(^|: )[a-z][a-z0-9]*(, [a-z0-9]+)* or [a-z0-9]+($|[;,]| \()/))
        return ":text"
    description = substr(description, RSTART, RLENGTH)
    gsub(/^: |;$| \($|,| or/, "", description)
    return description
}

BEGIN {
    read_commands()
    for (c = 1; c <= commands; c++)
        read_command(c)
}
