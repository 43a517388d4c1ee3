# Fills cordon.zsh.in; see help.awk.

function quoted(text) {
    gsub(/'/, "'\"'\"'", text)
    return "'" text "'"
}

function escaped(text) {
    gsub(/\[|\]|:/, "\\\\&", text)
    return text
}

function action(kind) {
    if (kind == ":file")
        return "_files"
    if (kind == ":directory")
        return "_files -/"
    return kind == ":text" ? " " : "(" kind ")"
}

function print_option(c, o, spelling, joint,    argument) {
    if (value[c, o])
        argument = ":" escaped(value[c, o]) ":" action(completion(value[c, o], help[c, o]))
    spelling = (help[c, o] ~ /repeatable/ ? "*" : "") spelling (argument ? joint : "")
    print "        " quoted(spelling "[" escaped(help[c, o]) "]" argument)
}

$0 == "# @COMMANDS@" {
    for (c = 1; c <= commands; c++)
        print "    " quoted(command[c] ":" summary[c])
    next
}

$0 == "# @SPECIFICATIONS@" {
    for (c = 1; c <= commands; c++) {
        print command[c] ")\n    specifications=("
        for (o = 1; o <= options[c]; o++) {
            print_option(c, o, option[c, o], "=")
            if (letter[c, o])
                print_option(c, o, letter[c, o], "+")
        }
        kind = completion(usage[c])
        if (kind == ":command")
            print "        '*::command:_normal'"
        else if (usage[c])
            print "        " quoted((kind ~ /^:/ ? "*" : "1") ":argument:" action(kind))
        if (kind !~ /^:/)
            print "        '*:argument: '"
        print "    ) ;;"
    }
    next
}

{ print }
