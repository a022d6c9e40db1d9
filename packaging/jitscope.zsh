#compdef jitscope
# Commands and options come from --help, so they are never out of date.

local -a choices
local rest=${words[(i)--]}

if ((CURRENT == 2)); then
    choices=(${(f)"$($words[1] --help | sed -n 's/^  \([a-z]*\)   *\([A-Z].*\)/\1:\2/p')"})
    _describe command choices
elif ((rest < CURRENT)); then
    shift $rest words
    ((CURRENT -= rest))
    _normal
else
    case $words[CURRENT-1] in
    --format) compadd folded pprof firefox svg html ;;
    --unwind) compadd auto bpf dwarf fp ;;
    -s | --group-by) compadd function line activity origin tier module thread process class ;;
    --frames) compadd language own all ;;
    --activity) compadd program garbage compiler runtime kernel waiting ;;
    -M | --syntax) compadd intel att ;;
    -p | --pid) _pids ;;
    *)
        if [[ $PREFIX == -* ]]; then
            choices=(${(f)"$($words[1] $words[2] --help 2>/dev/null | grep '^ *-' | grep -o -- '--[a-z-]*')"})
            compadd -a choices
        else
            _files
        fi
        ;;
    esac
fi
