# Completion of fleet for fish: fleet completion fish >~/.config/fish/completions/fleet.fish
function __fleet_complete
    set -l words (commandline -opc)
    set -l word (commandline -ct)
    set -l program $words[1]
    set -e words[1]
    for line in ($program __complete $words "$word" 2>/dev/null </dev/null)
        if test "$line" = :files
            set -l flag (string match -r -- '^--[^=]*=' "$word")
            printf "$flag%s\n" (__fish_complete_path (string replace -r -- '^--[^=]*=' '' "$word"))
        else
            printf '%s\n' $line
        end
    end
end
complete -c fleet -f -a '(__fleet_complete)'
