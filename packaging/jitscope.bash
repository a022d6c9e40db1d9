# Completion for bash. Commands and options come from --help, so they are never out of date.
# shellcheck shell=bash

_jitscope() {
    local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} choices index
    for ((index = 2; index < COMP_CWORD; index++)); do
        # What follows is another command. bash-completion, if it is loaded, knows how to go on.
        if [[ ${COMP_WORDS[index]} == -- ]]; then
            declare -F _command_offset >/dev/null && _command_offset $((index + 1))
            return
        fi
    done
    case $previous in
    --format) choices='folded pprof firefox svg html' ;;
    --unwind) choices='auto bpf dwarf fp' ;;
    -s | --group-by) choices='function line activity origin tier module thread process class' ;;
    --frames) choices='language own all' ;;
    --activity) choices='program garbage compiler runtime kernel waiting' ;;
    -M | --syntax) choices='intel att' ;;
    -p | --pid) choices=$(cd /proc && echo [0-9]*) ;;
    *)
        if ((COMP_CWORD == 1)); then
            choices=$("$1" --help | sed -n 's/^  \([a-z]*\)   *[A-Z].*/\1/p')
        elif [[ $word == -* ]]; then
            choices=$("$1" "${COMP_WORDS[1]}" --help 2>/dev/null | grep '^ *-' | grep -o -- '--[a-z-]*')
        fi
        ;;
    esac
    mapfile -t COMPREPLY < <(compgen -W "${choices-}" -- "$word")
}

complete -o bashdefault -o default -F _jitscope jitscope
