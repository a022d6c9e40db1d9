# Turns a command's --help into its manual page. Variables: page, summary, version.
function escaped(text) {
    gsub(/\\/, "\\e", text)
    gsub(/-/, "\\-", text)
    return "\\&" text
}

function begin_section(title) {
    if (section != title)
        print ".SH " title
    section = title
}

BEGIN {
    print ".TH " toupper(page) " 1 \"\" \"jitscope " version "\""
    print ".SH NAME\n" page " \\- " summary "\n.ad l"
}

/^(Usage: |       )jitscope/ && section != "EXAMPLES" {
    begin_section("SYNOPSIS")
    print escaped(substr($0, 8)) "\n.br"
    next
}

/^Examples?:$/ { begin_section("EXAMPLES"); next }
/^$/ { is_break = 1; next }
section == "" { next }

section == "EXAMPLES" {
    sub(/^ +/, "")
    print ".PP\n" escaped($0)
    next
}

# An option or a subcommand, with two spaces or more before what it means.
/^  [-a-z]/ || /^      --/ {
    begin_section($1 ~ /^-/ ? "OPTIONS" : "COMMANDS")
    sub(/^ +/, "")
    split_at = match($0, /  +/)
    print ".TP\n.B " escaped(split_at ? substr($0, 1, split_at - 1) : $0)
    print escaped(split_at ? substr($0, split_at + RLENGTH) : "")
    next
}

/^ / {
    sub(/^ +/, "")
    print ($0 ~ /^[a-z]+  / ? ".br\n" : "") escaped($0)
    next
}

{
    begin_section(/:$/ || section == "OPTIONS" ? "OPTIONS" : "DESCRIPTION")
    print (is_break ? ".PP\n" : "") escaped($0)
    is_break = 0
}

END { print ".SH SEE ALSO\n.BR jitscope (1),\n.BR libjitscope (3),\nand the pages in share/doc/jitscope." }
