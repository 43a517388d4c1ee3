# Fills cordon.bash.in; see help.awk.

$0 == "# @COMMANDS@" {
    printf "    commands=("
    for (c = 1; c <= commands; c++)
        printf " %s", command[c]
    print " )"
    print "    case $1 in"
    for (c = 1; c <= commands; c++) {
        printf "    %s) arguments='%s' takes=(", command[c], completion(usage[c])
        for (o = 1; o <= options[c]; o++) {
            kind = value[c, o] ? completion(value[c, o], help[c, o]) : ""
            printf " [%s]='%s'", option[c, o], kind
            if (letter[c, o])
                printf " [%s]='%s'", letter[c, o], kind
        }
        print " ) ;;"
    }
    print "    esac"
    next
}

{ print }
